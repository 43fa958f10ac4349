"""A coarse look of what a box holds, cheap enough for every detection. It outlasts a restart of the visual track."""

import math

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images

_PIXELS, _GRID = 24, (2, 6)  # Columns and rows: a walker's clothes change from top to bottom.
_INNER = np.s_[4:20, 7:17]  # of a crop of 1.5 sizes; a box's sides are mostly background
_DARK = 24.0  # Grey levels under which a colour is mostly noise.
_RATE, _FIRST_GAP, _LEAST_GAP = 0.15, 0.2, 0.05

Look = dict[str, np.ndarray]


def look_of(images: Images, box: Box) -> Look:
    """For each camera, cells of log colours, or of temperatures against the surroundings."""
    look = {}
    for name, image in images.items():
        crop = np.nan_to_num(image.sample(box.centre, (1.5 * box.width, 1.5 * box.height), _PIXELS).astype(np.float32))
        cells = cv2.resize(crop[_INNER], _GRID, interpolation=cv2.INTER_AREA)
        if name == "rgb":
            logs = np.log(cells + _DARK)
            look[name] = (3 * logs - 2.3 * logs.mean(2, keepdims=True)).ravel()  # Hue counts for more than light.
        else:
            mean, deviation = (float(each[0, 0]) for each in cv2.meanStdDev(crop))
            look[name] = (cells.ravel() - mean) / (2 * deviation + 1e-6)
    return look


class Signature:
    """A running mean of looks, and how far they usually lie from it."""

    def __init__(self, look: Look) -> None:
        self._mean, self._usual_gap, self._count = dict(look), dict.fromkeys(look, _FIRST_GAP), 1

    def strangeness(self, look: Look) -> float:
        """The look's distance from the mean, in usual ones. It is 1 without a camera in common."""
        ratios = [gap / (self._usual_gap[name] + _LEAST_GAP) for name, gap in self._gaps(look).items()]
        return math.hypot(*ratios) / math.sqrt(len(ratios)) if ratios else 1.0

    def learn(self, look: Look) -> None:
        self._count += 1
        rate = max(_RATE, 1 / self._count)
        for name, gap in self._gaps(look).items():
            self._usual_gap[name] += rate * (gap - self._usual_gap[name])
            self._mean[name] = self._mean[name] + rate * (look[name] - self._mean[name])
        self._mean, self._usual_gap = look | self._mean, dict.fromkeys(look, _FIRST_GAP) | self._usual_gap

    def _gaps(self, look: Look) -> dict[str, float]:
        shared = look.keys() & self._mean.keys()
        return {name: cv2.norm(look[name], self._mean[name]) / math.sqrt(len(look[name])) for name in shared}
