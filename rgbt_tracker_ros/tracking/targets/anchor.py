"""What was known of the target when the tracker was last sure of it. A track that drifts cannot spoil that."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.runner import RuntimeState
from rgbt_tracker_ros.tracking.targets.confidence.description import Description
from rgbt_tracker_ros.tracking.targets.recovery.distractors import DistractorModel
from rgbt_tracker_ros.tracking.targets.recovery.matching import Patch

# Seconds. A drift is noticed late, so a moment counts only once the tracker has stayed sure for this long after it.
_PROBATION = 0.35
_HEADING_TIME = 2.0  # Seconds after which a hidden target is no longer taken to keep its course.
_ELSEWHERE = 1.5  # target sizes


@dataclass
class Anchor:
    """box: over the scenery, so less its offset. velocity: pixels a second. time: by the frame gate's clock.

    state: the step's. descriptions, templates: of the target in each camera.
    """

    box: Box
    time: float
    state: RuntimeState
    descriptions: Mapping[str, Description]
    templates: Mapping[str, Patch]
    picture: DistractorModel
    velocity: Pair = (0.0, 0.0)

    def place(self, offset: Pair) -> Box:
        """Where the target is in the image, if it has stood still."""
        return self.box.moved(*offset)

    def heading(self, offset: Pair, time: float) -> Box:
        """Where it is if it has kept its course."""
        seconds = _HEADING_TIME * math.tanh((time - self.time) / _HEADING_TIME)
        return self.place(offset).moved(seconds * self.velocity[0], seconds * self.velocity[1])


class Anchors:
    """first: the given box's. latest: the last that has passed its probation.

    elsewhere: a picture from when the target was in another place, which shows the scenery that is behind it now.
    """

    def __init__(self, first: Anchor) -> None:
        self.first = self.latest = first
        self.elsewhere = self._next_elsewhere = first.picture
        self._pending: Anchor | None = None

    def wants(self, time: float) -> bool:
        """Whether a moment at this time, of which the tracker is sure, is worth adding."""
        return self._pending is None or time - self._pending.time >= _PROBATION

    def add(self, anchor: Anchor) -> None:
        passed, self._pending = self._pending, anchor
        if passed:
            (x, y), (last_x, last_y), seconds = anchor.box.centre, passed.box.centre, anchor.time - passed.time
            passed.velocity = (x - last_x) / seconds, (y - last_y) / seconds
            self.latest = passed
            if self._next_elsewhere.distance(passed.box, (0.0, 0.0)) > _ELSEWHERE:
                self.elsewhere, self._next_elsewhere = self._next_elsewhere, passed.picture

    def doubt(self) -> None:
        self._pending = None
