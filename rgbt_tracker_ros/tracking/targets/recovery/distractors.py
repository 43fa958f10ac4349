"""Telling look-alikes and scenery from the target: whatever was in view beside the target is not the target."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images
from rgbt_tracker_ros.tracking.targets.recovery.matching import CONTEXT, Patch, TemplateMatcher, summit

_PIXELS = 150
_REACH = 0.5  # Target sizes within which a match is at a place.
_NEIGHBOURHOOD = 2.5  # Target sizes around the target in which rivals are sought.


class Matches(NamedTuple):
    """How well a patch matches the picture's target, the best of its neighbours, and what was at the patch's place."""

    target: float = 0.0
    rival: float = 0.0
    place: float = 0.0


class DistractorModel:
    """A coarse picture of a moment when the target was surely in `box`. `offset` is always the scenery's."""

    def __init__(self, images: Images, templates: Mapping[str, Patch], box: Box, offset: Pair) -> None:
        self._matcher, self._box = TemplateMatcher(box), box.moved(-offset[0], -offset[1])
        self._tiles = {
            camera: self._matcher.tile(image, box.centre, _PIXELS, templates[camera].contrast)
            for camera, image in images.items()
        }

    def distance(self, box: Box, offset: Pair) -> float:
        """From where the target was, in its widths or heights."""
        return max(map(abs, self._gap(box, offset)))

    def matches(self, camera: str, patch: Patch, box: Box, offset: Pair, thorough: bool) -> Matches:
        """Rivals are sought in all of the picture if `thorough`."""
        unit = self._matcher.side / CONTEXT
        reach = ((_PIXELS - self._matcher.side) / 2 - 2) / unit if thorough else _NEIGHBOURHOOD
        scores = self._scores(camera, patch, (0.0, 0.0), reach)
        if scores is None:
            return Matches()
        rim = round((reach - _REACH) * unit)
        target = summit(scores[rim - 1 : 1 - rim, rim - 1 : 1 - rim])[0]
        scores[rim:-rim, rim:-rim] = 0
        return Matches(target, summit(scores)[0], self.place_match(camera, patch, box, offset))

    def place_match(self, camera: str, patch: Patch, box: Box, offset: Pair) -> float:
        """0 where the target itself was, and outside the picture."""
        gap = self._gap(box, offset)
        scores = self._scores(camera, patch, gap, _REACH) if max(map(abs, gap)) > 1 else None
        return 0.0 if scores is None else summit(scores)[0]

    def _gap(self, box: Box, offset: Pair) -> Pair:
        (x, y), (then_x, then_y) = box.centre, self._box.centre
        width, height = (self._matcher.step * (self._matcher.side / CONTEXT)).tolist()
        return (x - offset[0] - then_x) / width, (y - offset[1] - then_y) / height

    def _scores(self, camera: str, patch: Patch, gap: Pair, reach: float) -> np.ndarray | None:
        if camera not in self._tiles:
            return None
        tile, unit = self._tiles[camera], self._matcher.side / CONTEXT
        column, row = (round((len(tile.variance) - 1) / 2 + each * unit) for each in gap)
        reach = math.ceil(reach * unit)
        if min(row, column) < reach or max(row, column) + reach >= len(tile.variance):
            return None
        part = tile.part(slice(row - reach, row + reach + 1), slice(column - reach, column + reach + 1))
        return self._matcher.scores(part, patch)
