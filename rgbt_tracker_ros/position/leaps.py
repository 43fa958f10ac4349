"""Telling a target that goes away from one whose range only reads so, as when a hedge hides its legs."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.position.filter import FIRST_SPEED, Position, Sighting

_RECENT = 1.0  # seconds
_NOISE = 0.15  # of a range
_LEAST_WIDENING, _MOST_WIDENING = 1.3, 1.6  # A stride or a turn may explain the first, but seldom the second.


class _Believed(NamedTuple):
    """width: the target's, in metres."""

    time: float
    position: Position
    width: float


class LeapCheck:
    """A range has leapt if it grew faster than the target can have moved, and the box did not narrow to match.

    It is judged against the last second of ranges that were believed, so waiting does not make a wrong one right.
    """

    def __init__(self) -> None:
        self._recent: deque[_Believed] = deque()
        self._doubted_at = math.inf

    def believe(self, time: float, position: Position, width: float) -> None:
        self._recent.append(_Believed(time, position, width))
        self._doubted_at = math.inf
        while time - self._recent[0].time > _RECENT:
            self._recent.popleft()

    def has_leapt(self, time: float, sighting: Sighting, metres: float, width: float, acceleration: float) -> bool:
        """`width` is what the box spans at a range of `metres`."""
        for then in self._recent:
            seconds = min(min(time, self._doubted_at) - then.time, _RECENT)
            expected = math.dist(then.position.place + seconds * then.position.velocity, sighting.origin)
            farthest = (1 + _NOISE) * expected + FIRST_SPEED * acceleration * seconds
            if metres > farthest and width / then.width > np.clip(
                math.sqrt(metres / expected), _LEAST_WIDENING, _MOST_WIDENING
            ):
                self._doubted_at = min(self._doubted_at, time)
                return True
        return False
