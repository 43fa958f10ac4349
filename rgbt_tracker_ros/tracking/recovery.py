"""Finding a missing target again, at the cost of one more look a frame."""

import math
from collections import deque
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
SUSPECT = 0.1  # A sighting whose belief is this far under its confidence is a look-alike.
# Frames: of the loss that are remembered, that may still show the target going, and that may show it back.
_HISTORY, _LEAVING, _RECENT = 300, 4, 10
_STANDING_OUT = 0.12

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
        self._last_seen, self._frames = motion.centre, 0
        self._beliefs: deque[float] = deque(maxlen=_HISTORY)  # The best of each frame.

    def bar(self, settings: CommonSettings) -> float:
        """The belief that makes a place the target.

        A target often returns changed. Where nothing has come close for a while, standing out is proof enough.
        """
        earlier = list(self._beliefs)[:-_RECENT]
        if len(earlier) < _RECENT:
            return settings.found_above
        return min(max(max(earlier) + _STANDING_OUT, settings.uncertain_below), settings.found_above)

    def step(
        self, shots: Mapping[str, Shot], look: Look, nearby: float, followed: bool, settings: CommonSettings
    ) -> Sighting | None:
        """Check one place, and return its sighting if that is the target.

        `look` takes a centre and a size. `nearby` is the belief in the expected place, which may still be `followed`.
        """
        self._frames += 1
        self._beliefs.append(nearby if self._frames > _LEAVING else 0.0)
        lead, self._lead = self._lead, None
        if lead is None:
            cameras = [(self._appearance.views[camera], shot) for camera, shot in shots.items()]
            lead = _Lead(self._search.propose(cameras), self._motion.size)
        sighting = look(lead.centre, lead.size)
        if sighting is None or sighting.confidence < _WORTH_FOLLOWING:
            return None
        checked, bar = self._before.belief(sighting), self.bar(settings)
        belief = checked - self._penalty(sighting, nearby if followed else 0.0)
        self._beliefs[-1] = max(self._beliefs[-1], belief)
        if min(belief, lead.belief) >= bar:
            return sighting
        # Fitting the size of a look-alike would only disguise it.
        if checked > sighting.confidence - SUSPECT and belief >= min(
            bar, max(lead.belief + _MIN_GAIN, _WORTH_FOLLOWING)
        ):
            size = sighting.size
            if settings.size_search != "off":
                size = size * np.exp(self._appearance.measure_size(sighting, boldness=_SIZE_BOLDNESS)[:2])
            self._lead = _Lead(sighting.centre, size, belief)
        return None

    def _penalty(self, sighting: Sighting, nearby: float) -> float:
        """A leap needs more proof the longer it is, and the likelier it is that the target never left."""
        gaps = np.linalg.norm(sighting.centre - (self._motion.centre, self._last_seen), axis=1)
        distance, from_last_seen = (gaps / math.sqrt(self._motion.size.prod())).tolist()
        remoteness = min(
            min(distance, from_last_seen) / min(1 + _WANDERING * self._frames, surroundings.REACH), _MAX_REMOTENESS
        )
        return _REMOTE_PENALTY * remoteness**2 + (max(nearby - _CHANCE_CONFIDENCE, 0) if distance > 0.5 else 0)
