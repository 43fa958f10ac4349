"""Resting the box network while the filter alone can follow the target."""

from collections.abc import Callable, Set
from dataclasses import replace

from rgbt_tracker_ros.tracking.box import POINT_AREA
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.targets.candidate import Candidate

# A steady target is clearly seen and hardly changes size; then it keeps this share of its peak, and hardly leaps.
_CLARITY, _GROWTH, _PEAK, _SHIFT = 0.7, 0.03, 0.8, 0.03


class Steadiness:
    def __init__(self) -> None:
        self.frames_unlearnt = 0
        self._last: Candidate | None = None  # The network's answer, while the filter may follow on from it.

    def follow(self, cameras: Set[str], locate: Callable[[], Candidate], settings: CommonSettings) -> Candidate | None:
        """This frame's answer by `locate`, or None if the network must run."""
        last, self._last = self._last, None
        self.frames_unlearnt += 1
        if not last or self.frames_unlearnt >= settings.network_interval or cameras != last.cameras.keys():
            return None
        quick = locate()
        if quick.peak > _PEAK * last.peak and quick.shift < _SHIFT:
            self._last = last
            return replace(last, box=quick.box, response=quick.response, learnt={})
        return None

    def learnt(self, candidate: Candidate, settings: CommonSettings) -> None:
        self.frames_unlearnt = 0
        steady = candidate.clarity > _CLARITY and candidate.growth < _GROWTH
        # A point is so noisy that the filter needs every frame.
        if steady and candidate.box.area > POINT_AREA and settings.size_search == "network":
            self._last = candidate
