"""How fast the ray to a target turns, which a gimbal needs beside the ray itself."""

import math

import numpy as np

_SMOOTHING, _LONGEST_GAP = 0.12, 0.5  # seconds


class BearingRate:
    def __init__(self) -> None:
        self._last: tuple[int, float, np.ndarray] | None = None
        self._rate: np.ndarray | None = None

    def update(self, target_id: int, time: float, ray: np.ndarray) -> np.ndarray | None:
        """(3,): the ray's angular velocity in the optical frame, in rad/s. None on a target's first frame."""
        last, self._last = self._last, (target_id, time, ray)
        if not last or last[0] != target_id or not 0 < (interval := time - last[1]) < _LONGEST_GAP:
            self._rate = None
            return None
        measured = np.cross(last[2], ray) / interval
        rate = measured if self._rate is None else self._rate
        self._rate = rate + (1 - math.exp(-interval / _SMOOTHING)) * (measured - rate)
        return self._rate
