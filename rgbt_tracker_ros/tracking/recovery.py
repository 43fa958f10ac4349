"""Finding a missing target again, at the cost of one more look a frame."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.tracking import surroundings
from rgbt_tracker_ros.tracking.appearance import Appearance
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.motion import Motion
from rgbt_tracker_ros.tracking.search import Search
from rgbt_tracker_ros.tracking.settings import CommonSettings
from rgbt_tracker_ros.tracking.sighting import Sighting
from rgbt_tracker_ros.tracking.view import Shot

_WORTH_FOLLOWING = 0.55
_MIN_GAIN = 0.01
_SIZE_BOLDNESS = 10.0  # The target may have grown or shrunk unseen.
_WANDERING = 0.3  # Target sizes that a missing target may well cover in a frame.
_REMOTE_PENALTY, _MAX_REMOTENESS = 0.1, 1.3
_CHANCE_CONFIDENCE = 0.5

Look = Callable[[np.ndarray, np.ndarray], Sighting | None]


class _Lead(NamedTuple):
    """A place that may hold the target. It is followed, at its own size, for as long as it gets likelier."""

    centre: np.ndarray
    size: np.ndarray
    belief: float = 0.0


class Recovery:
    """From one loss until the target is found. A place must convince on two frames in a row."""

    def __init__(self, appearance: Appearance, before: surroundings.Surroundings, motion: Motion, bounds: Box) -> None:
        self._appearance, self._before, self._motion = appearance, before, motion
        self._search = Search(motion.centre, motion.size, bounds)
        self._lead: _Lead | None = None
        self._frames = 0

    def step(self, shots: Mapping[str, Shot], look: Look, nearby: float, settings: CommonSettings) -> Sighting | None:
        """Check one place, and return its sighting if that is the target.

        `look` takes a centre and a size. `nearby` is the confidence of what is still followed at the expected place.
        """
        self._frames += 1
        lead, self._lead = self._lead, None
        if lead is None:
            cameras = [(self._appearance.views[camera], shot) for camera, shot in shots.items()]
            lead = _Lead(self._search.propose(cameras), self._motion.size)
        sighting = look(lead.centre, lead.size)
        if sighting is None or sighting.confidence < _WORTH_FOLLOWING:
            return None
        belief = self._before.belief(sighting) - self._penalty(sighting, nearby)
        if min(belief, lead.belief) >= settings.found_above:
            return sighting
        if belief >= min(settings.found_above, max(lead.belief + _MIN_GAIN, _WORTH_FOLLOWING)):
            size = sighting.size
            if settings.size_search != "off":
                size = size * np.exp(self._appearance.measure_size(sighting, boldness=_SIZE_BOLDNESS)[:2])
            self._lead = _Lead(sighting.centre, size, belief)
        return None

    def _penalty(self, sighting: Sighting, nearby: float) -> float:
        """A leap needs more proof the longer it is, and the likelier it is that the target never left."""
        distance = float(np.linalg.norm(sighting.centre - self._motion.centre)) / math.sqrt(self._motion.size.prod())
        remoteness = min(distance / min(1 + _WANDERING * self._frames, surroundings.REACH), _MAX_REMOTENESS)
        return _REMOTE_PENALTY * remoteness**2 + (max(nearby - _CHANCE_CONFIDENCE, 0) if distance > 0.5 else 0)
