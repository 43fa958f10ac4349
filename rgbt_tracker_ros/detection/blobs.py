"""Patches of an image that stand out from all that surrounds them, at any size."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box

_RING = 1 - np.pad(np.ones((5, 5), np.uint8), 1)
_LEAST_PEAK = 2.0  # deviations of the noise
_COARSEST = 12  # pixels across the pyramid's last level
_LEVELS = 0.35, 0.6  # Of the way from the surroundings' warmth to the peak's. The second parts it from a neighbour.
_REACHES, _MOST_PIXELS = (6, 12, 24), 64  # Of the crop in which a blob is outlined: in a level's pixels, and its own.
_GAP, _BAND = np.ones((5, 5), np.uint8), np.ones((15, 15), np.uint8)


class Seed(NamedTuple):
    """x, y: in pixels. step: the pixels in one of its level of the pyramid. strength: in deviations of the noise."""

    strength: float
    x: float
    y: float
    step: int


class Blob(NamedTuple):
    """contrast: its warmth over its surroundings' median. clutter, rival: that of their warmer parts, and warmest.

    inside, beside: the rows and the columns of pixels of it, and of its surroundings.
    """

    box: Box
    contrast: float
    clutter: float
    rival: float
    inside: tuple[np.ndarray, ...]
    beside: tuple[np.ndarray, ...]


def noise_of(image: np.ndarray) -> float:
    """The deviation of a pixel from its neighbour. Flat parts, as of a clipped sky, do not bring it to 0."""
    step = len(image) // 48 + 1
    gaps = np.sort(abs(image[::step, 1::step] - image[::step, :-1:step]), None)
    return max(float(gaps[: int(0.9 * len(gaps))].mean()) * 1.5, 1e-9) if len(gaps) > 1 else math.inf


def seeds(image: np.ndarray, noise: float, most: int) -> list[Seed]:
    """At each scale, the `most` peaks that are highest above everything on a ring around them."""
    found, level, step = [], cv2.GaussianBlur(image, (3, 3), 0.7), 1
    while min(level.shape) >= _COARSEST:
        height = level - cv2.dilate(level, _RING)
        rows, columns = np.divmod(np.flatnonzero(height > _LEAST_PEAK * noise / math.sqrt(2 * step)), level.shape[1])
        strengths = height[rows, columns] / noise
        taken: list[Seed] = []
        for index in np.argsort(-strengths)[: 10 * most].tolist():
            seed = Seed(float(strengths[index]), (columns[index] + 0.5) * step, (rows[index] + 0.5) * step, step)
            if len(taken) < most and all(max(abs(seed.x - x), abs(seed.y - y)) > 3 * step for _, x, y, _ in taken):
                taken.append(seed)
        found += taken
        level, step = cv2.resize(level, None, None, 0.5, 0.5, cv2.INTER_AREA), 2 * step
    return found


def outline(image: np.ndarray, seed: Seed, sign: int = 1) -> Blob | None:
    """The warm blob at a seed, or with a `sign` of -1 the cold one. None if it runs on into the scenery."""
    for reach in (each * seed.step for each in _REACHES):
        left, top = max(int(seed.x - reach), 0), max(int(seed.y - reach), 0)
        crop = image[top : int(seed.y + reach) + 1, left : int(seed.x + reach) + 1]
        at_border = np.array(
            [top == 0, top + len(crop) == len(image), left == 0, left + crop.shape[1] == image.shape[1]]
        )
        step = math.ceil(2 * reach / _MOST_PIXELS)
        crop = sign * (cv2.resize(crop, None, None, 1 / step, 1 / step, cv2.INTER_AREA) if step > 1 else crop)
        row, column, near = int((seed.y - top) / step), int((seed.x - left) / step), max(seed.step // step, 1)
        core = np.s_[max(row - near, 0) : row + near + 1, max(column - near, 0) : column + near + 1]
        around, peak = quantile(crop[::2, ::2], 0.4), quantile(crop[core], 0.9)
        if not peak > around:
            return None
        for level in _LEVELS if reach == _REACHES[-1] * seed.step else _LEVELS[:1]:
            _, parts = cv2.connectedComponents((crop > around + level * (peak - around)).view(np.uint8))
            mask = parts == parts[core].flat[crop[core].argmax()]
            touches = np.array([side.any() for side in (mask[0], mask[-1], mask[:, 0], mask[:, -1])])
            # The image's border may cut a thing on one side.
            if touches.sum() < 2 and not (touches & ~at_border).any():
                return _measured(crop, mask.view(np.uint8), left, top, step)
    return None


def _measured(crop: np.ndarray, mask: np.ndarray, left: int, top: int, step: int) -> Blob | None:
    band = cv2.dilate(mask, _BAND) > cv2.dilate(mask, _GAP)
    if band.sum() < 8:
        return None
    around = crop[band]
    level, clutter, rival = (quantile(around, share) for share in (0.5, 0.9, 0.97))
    x, y, width, height = (step * each for each in cv2.boundingRect(mask))
    inside, beside = (np.argwhere(each).T * step + [[top], [left]] for each in (mask, band))
    contrast = quantile(crop[mask > 0], 0.8) - level
    return Blob(
        Box(left + x, top + y, width, height), contrast, clutter - level, rival - level, tuple(inside), tuple(beside)
    )


def quantile(values: np.ndarray, share: float) -> float:
    return float(np.sort(values, None)[int(share * values.size)])
