"""Noticing what makes a recording poor to train on."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from rgbt_tracker_ros.training.examples.frame_windows import HOW_TO_ALIGN, Picture
from rgbt_tracker_ros.training.examples.mining import edges, small_greys

_SIZE = (320, 240)  # Edges are compared at this size.
_REACH = 48  # The largest offset that is looked for, at that size.
_TOLERANCE = 3.0
_CLEAR_PEAK = 6.0  # In standard deviations of the correlation over all offsets.
_WEAK_PEAK = 4.5
_MOVING_LEVELS = 12
_MOVING_SHARE = 0.0005


class Inspection:
    """Evidence of motion and of alignment, gathered over a recording's windows."""

    def __init__(self, both_cameras: bool) -> None:
        self._both_cameras = both_cameras
        self._correlation = np.zeros(_SIZE[::-1])
        self._moving = 0.0
        self._scale = np.ones(2)

    def add(self, window: Sequence[Picture]) -> None:
        first, last = small_greys(window[0].image), small_greys(window[-1].image)
        for before, after in zip(first, last, strict=True):
            change = cv2.blur(after.astype(np.float32) - before, (5, 5))
            self._moving = max(self._moving, float(np.mean(np.abs(change - change.mean()) > _MOVING_LEVELS)))
        if self._both_cameras:
            self._scale = np.array(window[0].heat.shape[::-1]) / _SIZE
            for rgb, thermal in (first, last):
                self._correlation += np.fft.irfft2(_edge_spectrum(thermal) * _edge_spectrum(rgb).conj())

    def warnings(self) -> list[str]:
        """Each doubt, with its remedy. Raises ValueError if the cameras are clearly out of line."""
        found = []
        if self._moving < _MOVING_SHARE:
            found.append("nothing moves in it, so it teaches little. Record moving targets, or move the rig")
        if self._both_cameras:
            near = np.roll(self._correlation, (_REACH, _REACH), (0, 1))[: 2 * _REACH + 1, : 2 * _REACH + 1]
            near = (near - near.mean()) / max(near.std(), 1e-12)
            offset = np.array(np.unravel_index(near.argmax(), near.shape)[::-1]) - _REACH
            apart = math.hypot(*offset) > _TOLERANCE
            if apart and near.max() > max(_CLEAR_PEAK, 2 * near[_REACH, _REACH]):
                x, y = offset * self._scale
                raise ValueError(
                    f"its cameras are not aligned: thermal is off by ({x:.0f}, {y:.0f}) px. {HOW_TO_ALIGN}"
                )
            if apart or near.max() < _WEAK_PEAK:
                found.append(
                    f"its cameras' edges do not match, so one is blind or they are not aligned. {HOW_TO_ALIGN}"
                )
        return found


def _edge_spectrum(grey: np.ndarray) -> np.ndarray:
    strength = np.sqrt(edges(cv2.resize(grey, _SIZE, interpolation=cv2.INTER_AREA)))
    strength -= cv2.blur(strength, (9, 9))
    # The image's border is an edge that both cameras always share.
    return np.fft.rfft2(strength * np.sqrt(cv2.createHanningWindow(_SIZE, cv2.CV_32F).clip(0)))
