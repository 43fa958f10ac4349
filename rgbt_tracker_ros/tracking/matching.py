"""Coarse template matching, which is cheap enough to cover many target sizes in one frame."""

import math

import cv2
import numpy as np

from rgbt_tracker_ros.tracking import crop
from rgbt_tracker_ros.tracking.size import CONTEXT
from rgbt_tracker_ros.tracking.view import Shot

_TEMPLATE = 14
_MIN_TEMPLATE = 7
# In units of the target's contrast.
_MAX_VALUE = 30.0
_NOISE_VARIANCE = 0.05


class Matcher:
    """Matches patches of a target of `size` pixels against tiles. `step` is the pixels (x, y) in one of a tile's."""

    def __init__(self, size: np.ndarray) -> None:
        # The template is never enlarged much: that would only add tiles.
        self.side = round(min(max(math.sqrt(size.prod()), _MIN_TEMPLATE), _TEMPLATE))
        self.step = size * CONTEXT / self.side
        # The patch's rim is background, which will have changed.
        self._profile = cv2.getGaussianKernel(self.side, self.side / 4, cv2.CV_32F)

    def tile(self, shot: Shot, centre: np.ndarray, pixels: int) -> np.ndarray:
        return shot.sample(centre, self.step * pixels, pixels)

    def places(self, centre: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The x of each column and the y of each row of the scores of a tile at `centre`."""
        offsets = np.arange(len(scores)) - (len(scores) - 1) / 2
        return centre[0] + offsets * self.step[0], centre[1] + offsets * self.step[1]

    def scores(self, tile: np.ndarray, patch: np.ndarray, contrast: float) -> np.ndarray:
        """Correlation, up to 1, with a patch whose deviation in the image was `contrast`.

        It is lowered where the contrast differs, so that faint noise does not match.
        """
        image, side = crop.grey(tile).astype(np.float32), self.side
        sample = image[::8, ::8][np.isfinite(image[::8, ::8])]
        image -= np.median(sample) if len(sample) else 0
        image = cv2.patchNaNs(image / np.float32(contrast or 1), 0).clip(-_MAX_VALUE, _MAX_VALUE)
        weights = self._profile @ self._profile.T
        template = cv2.resize(patch, (side, side), interpolation=cv2.INTER_AREA) / (patch.std() + 1e-6)
        template -= (template * weights).sum()
        wanted = float((template**2 * weights).sum()) + _NOISE_VARIANCE
        covariance = cv2.matchTemplate(image, template * weights, cv2.TM_CCORR)
        valid = slice(side // 2, side // 2 + len(covariance))
        mean, square = (cv2.sepFilter2D(each, -1, self._profile, self._profile) for each in (image, image * image))
        variance = (square - mean * mean)[valid, valid].clip(0) + _NOISE_VARIANCE
        deviations = np.sqrt(variance * wanted)
        return covariance / deviations * np.sqrt(2 * deviations / (variance + wanted))
