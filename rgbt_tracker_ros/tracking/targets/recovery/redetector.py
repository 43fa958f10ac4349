"""Finding a missing target again, at the cost of one more row of the step a frame."""

import math
from itertools import cycle

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.targets.appearance import Appearance
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images
from rgbt_tracker_ros.tracking.targets.candidate import Candidate
from rgbt_tracker_ros.tracking.targets.recovery import distractors
from rgbt_tracker_ros.tracking.targets.recovery.tile_search import TileSearch

_WORTH_FOLLOWING = 0.4
_MIN_GAIN = 0.01
_WANDERING = 9.0  # Target sizes that a missing target may well cover in a second.
_REMOTE_PENALTY, _MAX_REMOTENESS = 0.03, 1.3
_CHANCE_CONFIDENCE = 0.5
# Places around the last box, nearest first, in target sizes. The step finds a target within a size of each.
_SWEEP = sorted(
    ((x, y) for x in range(-4, 5, 2) for y in range(-4, 5, 2)), key=lambda at: math.hypot(at[0], 1.2 * at[1])
)
_ZOOMS = (1.8, 0.55)
_TEMPLATE_TURN = 2


class Redetector:
    """From one loss until the target is found. A place must convince on two frames in a row."""

    def __init__(
        self, appearance: Appearance, before: distractors.DistractorModel, last_seen: Box, bounds: Box
    ) -> None:
        self._appearance, self._before, self._last_seen = appearance, before, last_seen
        self._search = TileSearch(last_seen, bounds)
        # A place that may hold the target, and its score. It is followed for as long as it gets likelier.
        self._lead: Box | None = None
        self._lead_score = 0.0
        side = math.sqrt(last_seen.area)
        around = [last_seen.moved(x * side, y * side) for x, y in _SWEEP]
        zoomed = [last_seen.resized(zoom * last_seen.width, zoom * last_seen.height) for zoom in _ZOOMS]
        self._sweep = cycle(zoomed + [box for box in around if box.intersection(bounds)])
        self._turn = 0

    def propose(self, images: Images) -> Box:
        """The place to check on this frame."""
        if self._lead:
            return self._lead
        # Template matching covers the whole image, and the step knows a changed target better.
        self._turn += 1
        if self._turn % _TEMPLATE_TURN:
            return next(self._sweep)
        templates = {name: self._appearance.cameras[name].template for name in images}
        return self._search.propose([(template, images[name]) for name, template in templates.items() if template])

    def confirms(
        self, candidate: Candidate | None, expected: Box, nearby: float, seconds: float, settings: CommonSettings
    ) -> bool:
        """Whether what was found at the proposed place is the target, which has been missing for `seconds`.

        `nearby` is the score of what is still being followed at the `expected` place, or 0.
        """
        earlier, self._lead, self._lead_score = self._lead_score, None, 0.0
        if candidate is None or candidate.confidence < _WORTH_FOLLOWING:
            return False
        score = self._before.score(candidate) - self._penalty(candidate.box, expected, nearby, seconds)
        if min(score, earlier) >= settings.found_above:
            return True
        if score >= min(settings.found_above, max(earlier + _MIN_GAIN, _WORTH_FOLLOWING)):
            self._lead, self._lead_score = candidate.box, score
        return False

    def _penalty(self, box: Box, expected: Box, nearby: float, seconds: float) -> float:
        """A leap needs more proof the longer it is, and the likelier it is that the target never left."""
        side = math.sqrt(expected.area)
        distance, from_last_seen = (math.dist(box.centre, each.centre) / side for each in (expected, self._last_seen))
        reach = min(1 + _WANDERING * seconds, distractors.REACH)
        remoteness = min(min(distance, from_last_seen) / reach, _MAX_REMOTENESS)
        return _REMOTE_PENALTY * remoteness**2 + (max(nearby - _CHANCE_CONFIDENCE, 0) if distance > 0.5 else 0)
