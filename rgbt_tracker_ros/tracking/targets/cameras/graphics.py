"""Painting out a crosshair or a reading that the camera has burnt into its picture, before the filter learns it.

Drawn strokes are thin, white or black, run exactly along a row and a column, and lack the blur that a lens leaves.
"""

from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.targets.cameras.image_faults import window

_INK = 235  # Of the green channel, with room for JPEG's errors.
_LEAST_REACH, _MOST_REACH, _INTERVAL = 48, 160, 0.5  # pixels, and seconds between searches
_RUN = 7  # pixels of a straight stroke
_CLEAR, _FAINT = 25, 6  # Grey levels by which a stroke stands out: to be found, and then to be painted out.
_SHARPNESS = 6  # Beside a real line, the image keeps more than one part in so many of its contrast.
_THIN = np.ones((5, 5), np.uint8)
_ACROSS = _THIN[:, :1], _THIN[:1]
_STEPS, _MIDDLE = np.mgrid[-2:3, -2:3].reshape(2, -1), 12
_SHARP_SHARE = 0.35
_MIN_AREA = 5  # A smaller speck may be a far target.


class _Strokes(NamedTuple):
    """rows, columns: (pixels, 25), each pixel's neighbourhood. weights: theirs, which are 0 on the strokes."""

    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    black: bool


class BurntInGraphics:
    def __init__(self) -> None:
        self._strokes: _Strokes | None = None
        self._searched_at = -np.inf
        self._shape: tuple[int, ...] = ()

    def erased(self, image: np.ndarray, x: float, y: float, reach: float, time: float) -> np.ndarray:
        """The image, or a copy without the graphics within `reach` pixels of (x, y). Raw thermal data has none."""
        if image.dtype != np.uint8:
            return image
        if time - self._searched_at >= _INTERVAL or image.shape != self._shape:
            self._searched_at, self._shape = time, image.shape
            self._strokes = _find(image, window(image, x, y, min(max(reach, _LEAST_REACH), _MOST_REACH)))
        if not self._strokes:
            return image
        rows, columns, weights, black = self._strokes
        around, image = image[rows, columns], image.copy()
        inked = _light(around, black)[:, _MIDDLE] >= _INK  # A reading may have changed since the search.
        image[rows[inked, _MIDDLE], columns[inked, _MIDDLE]] = np.einsum("pn,pn...->p...", weights, around)[inked] + 0.5
        return image


def _light(image: np.ndarray, black: bool) -> np.ndarray:
    """One channel, in which the ink is white."""
    green = image if image.ndim == 2 else image[..., 1]
    return ~green if black else np.ascontiguousarray(green)


def _find(image: np.ndarray, area: tuple[slice, slice]) -> _Strokes | None:
    for black in (False, True):
        light = _light(image[area], black)
        inked = light >= _INK
        if not all(_has_run(inked, across) for across in _ACROSS):
            continue
        sharp = [_sharp(light, inked, across) for across in _ACROSS]
        if not all(map(_has_run, sharp, _ACROSS)):
            continue
        thin = inked & (cv2.morphologyEx(light, cv2.MORPH_TOPHAT, _THIN) > _FAINT)
        _, parts, stats, _ = cv2.connectedComponentsWithStats(thin.view(np.uint8))
        areas, sharp_areas = stats[:, cv2.CC_STAT_AREA], np.bincount(parts[sharp[0] | sharp[1]], minlength=len(stats))
        mask = ((areas >= _MIN_AREA) & (sharp_areas > _SHARP_SHARE * areas)).take(parts.astype(int)) & thin
        if mask.any():
            return _strokes(mask, area, black)
    return None


def _strokes(mask: np.ndarray, area: tuple[slice, slice], black: bool) -> _Strokes:
    rows, columns = (
        (places[:, None] + steps).clip(0, side - 1)
        for places, steps, side in zip(np.nonzero(mask), _STEPS, mask.shape, strict=True)
    )
    weights = np.exp(-(_STEPS**2).sum(0)) * ~mask[rows, columns] + 1e-12
    weights = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
    return _Strokes(rows + area[0].start, columns + area[1].start, weights, black)


def _has_run(mask: np.ndarray, across: np.ndarray) -> bool:
    run = np.ones((1, _RUN) if across.shape[1] == 1 else (_RUN, 1), np.uint8)
    return cv2.countNonZero(cv2.erode(mask.view(np.uint8), run, borderValue=(0,))) > 0


def _sharp(light: np.ndarray, inked: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Where the ink is a thin line with no blur, looking `across` it."""
    contrast = cv2.morphologyEx(light, cv2.MORPH_TOPHAT, across)
    shoulder = cv2.subtract(cv2.dilate(light * ~inked, across), cv2.erode(light, across))
    return inked & (contrast > _CLEAR) & (shoulder < contrast // _SHARPNESS)
