"""The target's colours or temperatures against those around it. They outlast changes of shape."""

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.contrast import LIMIT
from rgbt_tracker_ros.tracking.region import Region

_THERMAL_BINS = 32
_COLOUR_BITS = 4
_INNER_SHARE = 0.8  # of the box: its corners are background
# A mask with less of the box than this is more likely a poor estimate than a thin target.
_MIN_MASK_SHARE = 0.3


def bin_indices(raw: np.ndarray, conditioned: np.ndarray, cells: int) -> np.ndarray:
    """The histogram bin of each half cell, (2 * cells, 2 * cells)."""
    side = (2 * cells, 2 * cells)
    if raw.ndim == 2:
        return ((cv2.resize(conditioned, side) + LIMIT) * ((_THERMAL_BINS - 0.5) / (2 * LIMIT))).astype(np.intp)
    levels = np.right_shift(cv2.resize(raw, side), 8 - _COLOUR_BITS).astype(np.float32)
    return (levels @ np.array([1 << 2 * _COLOUR_BITS, 1 << _COLOUR_BITS, 1], np.float32)).astype(np.intp)


class Histograms:
    def __init__(self, region: Region, colour: bool) -> None:
        self._region = region
        self._counts = np.zeros((2, 1 << 3 * _COLOUR_BITS if colour else _THERMAL_BINS), np.float32)
        self._likelihoods = self._counts[0].copy()
        offsets = (np.arange(2 * region.cells) + 0.5) / 2 - region.cells / 2
        x, y = abs(2 * offsets / region.target[0]), abs(2 * offsets[:, None] / region.target[1])
        inside = np.maximum(1 - x**2 - y**2, 0)
        around = (np.maximum(x, y) > 1) & (np.maximum(x, y) < 2.5)
        self._areas = []
        for weights in (inside, around):
            places = np.flatnonzero(weights)
            self._areas.append((places, weights.ravel()[places] / weights.sum()))
        self._centre_prior = cv2.resize(inside, region.box_mask.shape).clip(0.5, 0.9).astype(np.float32)

    def learn(self, bins: np.ndarray, displacement: np.ndarray, rate: float) -> None:
        shift = round(2 * displacement[1]) * len(bins) + round(2 * displacement[0])
        for counts, (places, weights) in zip(self._counts, self._areas, strict=True):
            counts += rate * (np.bincount(bins.take(places + shift, mode="clip"), weights, len(counts)) - counts)
        self._likelihoods = self._counts[0] / (self._counts[0] + self._counts[1] + 1e-4)

    def response(self, bins: np.ndarray) -> np.ndarray:
        """(cells, cells), laid out as a filter's response: how target-like the pixels in a box there are."""
        width, height = (2 * max(round(side * _INNER_SHARE), 1) for side in self._region.target.tolist())
        return cv2.blur(self._likelihoods.take(bins), (width, height))[::2, ::2]

    def mask(self, bins: np.ndarray, displacement: np.ndarray) -> np.ndarray:
        """(cells, cells), 1 on the target and its outline, centred; the whole box where that is implausible."""
        box, (x, y) = self._region.box_mask, (2 * displacement).tolist()
        matrix = np.array([[2, 0, x + 0.5], [0, 2, y + 0.5]])
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        likelihood = cv2.warpAffine(self._likelihoods.take(bins), matrix, box.shape, flags=flags)
        target = (likelihood + self._centre_prior > 1) * box
        if cv2.countNonZero(target) < _MIN_MASK_SHARE * cv2.countNonZero(box):
            return box
        return cv2.dilate(target, np.ones((3, 3), np.uint8)) * box
