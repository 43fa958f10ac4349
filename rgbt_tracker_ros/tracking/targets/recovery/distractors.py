"""Telling look-alikes from the target: whatever was in view beside the target is not the target."""

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images
from rgbt_tracker_ros.tracking.targets.candidate import Candidate
from rgbt_tracker_ros.tracking.targets.recovery.matching import CONTEXT, TemplateMatcher, cut_patch

_PIXELS = 150
REACH = 8.0  # Target sizes that the picture covers, at least, each way.
_OWN_REACH = 0.4  # Target sizes within which a match is the target's own.
_CHANCE_MATCH = 0.55  # Anything matches somewhere in a busy picture this well.
_SUSPICION = 0.9
_SAME_THING = 0.88  # Better than this, a match at the same place is no chance.


class DistractorModel:
    """A coarse picture of a moment when the target was surely in `box`."""

    def __init__(self, images: Images, box: Box) -> None:
        self._matcher, self._centre = TemplateMatcher(box), box.centre
        self._tiles = {camera: self._matcher.tile(image, box.centre, _PIXELS) for camera, image in images.items()}

    def score(self, candidate: Candidate) -> float:
        """Its confidence, lowered where it matches something else in the picture better than the target."""
        box = candidate.box
        matches = [
            (seen.weight, self._matcher.scores(self._tiles[camera], cut_patch(seen.image, box)))
            for camera, seen in candidate.cameras.items()
            if camera in self._tiles and seen.weight > 0
        ]
        if not matches:
            return candidate.confidence
        scores = np.average([match for _, match in matches], 0, [share for share, _ in matches])
        reach = _OWN_REACH * self._matcher.side / CONTEXT
        first, last = round(len(scores) / 2 - reach), round(len(scores) / 2 + reach)
        own = scores[first - 1 : last + 1, first - 1 : last + 1]
        target = _summit(own)
        rival = _summit(scores)
        centre, size = np.array(box.centre), np.array([box.width, box.height])
        if abs((centre - self._centre) / size).max() > 1:
            # Twins can be told apart only by place: one of them was here already.
            xs, ys = self._matcher.places(self._centre, scores)
            columns, rows = abs(np.array([xs, ys]) - centre[:, None]) < size[:, None] / 2
            if scores[rows][:, columns].max(initial=0) > _SAME_THING:
                rival = 1.05
        # A lead counts for more between two close matches than between two poor ones.
        suspicion = _SUSPICION * max(rival - max(target, _CHANCE_MATCH), 0.0) / (1.1 - rival)
        return candidate.confidence - suspicion


def _summit(scores: np.ndarray) -> float:
    """The highest score inside the rim, between pixels: the target lies on the grid, and its rivals do not."""
    row, column = np.add(np.unravel_index(scores[1:-1, 1:-1].argmax(), np.subtract(scores.shape, 2)), 1)
    top = summit = float(scores[row, column])
    for before, after in (scores[row, [column - 1, column + 1]], scores[[row - 1, row + 1], column]):
        if max(before, after) < top:
            summit += float((after - before) ** 2 / (8 * (2 * top - before - after)))
    return min(summit, 1.0)
