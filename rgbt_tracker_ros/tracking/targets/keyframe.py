"""A moment at which the tracker was sure of the target. Whatever else was in view then is not the target."""

import math
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.cameras.camera_image import Images
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.targets.matching import CONTEXT, Patch, TemplateMatcher, cut_patch, summit

_PIXELS = 150
_REACH = 0.5  # Target sizes within which a match is at a place.
_NEIGHBOURHOOD = 2.5  # Target sizes around the target in which rivals are sought.
_HEADING_TIME = 2.0  # Seconds after which a hidden target is no longer taken to keep its course.


class Matches(NamedTuple):
    """How well a patch matches the keyframe's target, the best of its neighbours, and what was at the patch's place."""

    target: float = 0.0
    rival: float = 0.0
    place: float = 0.0


class Keyframe:
    """A coarse picture around the target. `offset` is always the camera motion's, and `time` by the gate's clock.

    box: over the background, so less the offset. velocity: pixels a second. templates: the target in each camera.
    """

    def __init__(self, images: Images, box: Box, offset: Pair, time: float) -> None:
        self._matcher, self.box = TemplateMatcher(box), box.moved(-offset[0], -offset[1])
        self.time, self.velocity = time, (0.0, 0.0)
        self.templates = {name: cut_patch(image, box) for name, image in images.items()}
        self._tiles = {
            name: self._matcher.tile(image, box.centre, _PIXELS, self.templates[name].contrast)
            for name, image in images.items()
        }

    def lead_to(self, later: "Keyframe") -> None:
        (x, y), (own_x, own_y), seconds = later.box.centre, self.box.centre, later.time - self.time
        self.velocity = (x - own_x) / seconds, (y - own_y) / seconds

    def heading(self, offset: Pair, time: float) -> Box:
        """Where the target is in the image, if it has kept its course."""
        seconds = _HEADING_TIME * math.tanh((time - self.time) / _HEADING_TIME)
        return self.box.moved(offset[0] + seconds * self.velocity[0], offset[1] + seconds * self.velocity[1])

    def matches(self, camera: str, patch: Patch, box: Box, offset: Pair, thorough: bool) -> Matches:
        """For the patch of a present `box`. Rivals are sought in all of the picture if `thorough`."""
        unit = self._matcher.side / CONTEXT
        reach = ((_PIXELS - self._matcher.side) / 2 - 2) / unit if thorough else _NEIGHBOURHOOD
        scores = self._scores(camera, patch, (0.0, 0.0), reach)
        if scores is None:
            return Matches()
        rim = round((reach - _REACH) * unit)
        target = summit(scores[rim - 1 : 1 - rim, rim - 1 : 1 - rim])[0]
        scores[rim:-rim, rim:-rim] = 0
        x, y = ((np.subtract(box.centre, offset) - self.box.centre) / (self._matcher.step * unit)).tolist()
        there = self._scores(camera, patch, (x, y), _REACH) if max(abs(x), abs(y)) > 1 else None
        return Matches(target, summit(scores)[0], 0.0 if there is None else summit(there)[0])

    def _scores(self, camera: str, patch: Patch, gap: Pair, reach: float) -> np.ndarray | None:
        """Around a place that is `gap` target sizes from the target. None outside the picture."""
        if camera not in self._tiles:
            return None
        tile, unit = self._tiles[camera], self._matcher.side / CONTEXT
        column, row = (round((len(tile.variance) - 1) / 2 + each * unit) for each in gap)
        reach = math.ceil(reach * unit)
        if min(row, column) < reach or max(row, column) + reach >= len(tile.variance):
            return None
        part = tile.part(slice(row - reach, row + reach + 1), slice(column - reach, column + reach + 1))
        return self._matcher.scores(part, patch)
