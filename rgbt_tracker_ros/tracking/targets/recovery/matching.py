"""Coarse template matching, which is cheap enough to cover many target sizes in one frame."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.tracking import crop
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage

CONTEXT = 1.5  # A patch's side, in target sizes.
_PATCH = 28
_TEMPLATE = 14
_MIN_TEMPLATE = 7
# In units of the target's contrast.
_MAX_VALUE = 30.0
_NOISE_VARIANCE = 0.05


class Patch(NamedTuple):
    """pixels: grey, with a mean of 0 and a deviation of 1. contrast: their deviation in the image."""

    pixels: np.ndarray
    contrast: float


def cut_patch(image: CameraImage, box: Box) -> Patch:
    pixels = _centred(image.sample(box.centre, (CONTEXT * box.width, CONTEXT * box.height), _PATCH), 2)
    mean, deviation = (float(each[0, 0]) for each in cv2.meanStdDev(pixels))
    return Patch((pixels - mean) / np.float32(deviation or 1), deviation)


def _centred(pixels: np.ndarray, step: int) -> np.ndarray:
    """Grey float32, less the median of every `step`th pixel. What is not finite becomes 0."""
    grey = crop.grey(pixels).astype(np.float32)
    finite = np.isfinite(grey)
    sample = np.sort(grey[::step, ::step][finite[::step, ::step]])
    return np.where(finite, grey - (sample[len(sample) // 2] if len(sample) else 0), np.float32(0))


class TemplateMatcher:
    """Matches patches of a target of that size against tiles. `step` is the pixels (x, y) in one of a tile's."""

    def __init__(self, target: Box) -> None:
        size = np.maximum((target.width, target.height), 4.0)
        # The template is never enlarged much: that would only add tiles.
        self.side = round(min(max(math.sqrt(size.prod()), _MIN_TEMPLATE), _TEMPLATE))
        self.step = size * CONTEXT / self.side
        # The patch's rim is background, which will have changed.
        self._profile = cv2.getGaussianKernel(self.side, self.side / 4, cv2.CV_32F)

    def tile(self, image: CameraImage, centre: Pair, pixels: int) -> np.ndarray:
        width, height = (self.step * pixels).tolist()
        return image.sample(centre, (width, height), pixels)

    def places(self, centre: Pair, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The x of each column and the y of each row of the scores of a tile at `centre`."""
        offsets = np.arange(len(scores)) - (len(scores) - 1) / 2
        return centre[0] + offsets * self.step[0], centre[1] + offsets * self.step[1]

    def scores(self, tile: np.ndarray, patch: Patch) -> np.ndarray:
        """Correlation, up to 1. It is lowered where the contrast differs, so that faint noise does not match."""
        image, side = (_centred(tile, 8) / np.float32(patch.contrast or 1)).clip(-_MAX_VALUE, _MAX_VALUE), self.side
        weights = self._profile @ self._profile.T
        template = cv2.resize(patch.pixels, (side, side), interpolation=cv2.INTER_AREA) / (patch.pixels.std() + 1e-6)
        template -= (template * weights).sum()
        wanted = float((template**2 * weights).sum()) + _NOISE_VARIANCE
        covariance = cv2.matchTemplate(image, template * weights, cv2.TM_CCORR)
        valid = slice(side // 2, side // 2 + len(covariance))
        mean, square = (cv2.sepFilter2D(each, -1, self._profile, self._profile) for each in (image, image * image))
        variance = (square - mean * mean)[valid, valid].clip(0) + _NOISE_VARIANCE
        deviations = np.sqrt(variance * wanted)
        return covariance / deviations * np.sqrt(2 * deviations / (variance + wanted))
