"""Bringing crops of any camera, bit depth or unit to one scale."""

import cv2
import numpy as np

LIMIT = 5.0
_SAMPLES_PER_SIDE = 24
_TAIL = 0.01
_GAIN_RATE = 0.2
# A change of spread beyond this factor is a new scene or exposure, and is followed at once.
_GAIN_JUMP = 2.0
# Grey levels. Keeps the noise of a dark colour image from being stretched to full contrast.
_MIN_COLOUR_SPREAD = 2.0


class ContrastNormaliser:
    """One camera's level and gain, set around the target.

    The level follows each crop, so a shutter correction has no effect; the gain changes slowly.
    Both come from quantiles, so a few dead or hot pixels move neither.
    """

    def __init__(self) -> None:
        self.level = self.spread = 0.0

    def apply(self, crop: np.ndarray) -> np.ndarray:
        """A crop from `crop.sample` as float32 of the same shape: mean about 0, spread about 1, within +-LIMIT."""
        values = _sorted_samples(crop)
        if not len(values):
            return np.zeros(crop.shape, np.float32)
        tail = int(_TAIL * len(values))
        kept = values[tail : len(values) - tail]
        level = float(kept.sum(dtype=np.float64)) / len(kept)
        # The relative floor hides float32 rounding in a flat crop.
        floor = _MIN_COLOUR_SPREAD if crop.ndim == 3 else max(1e-5 * abs(level), 1e-12)
        spread = max((float(kept[-1]) - float(kept[0])) / 4, floor)
        if self.spread / _GAIN_JUMP < spread < self.spread * _GAIN_JUMP:
            spread = self.spread + _GAIN_RATE * (spread - self.spread)
        self.level, self.spread = level, spread

        scaled = crop.astype(np.float32)
        scaled -= level
        if crop.ndim == 2:
            cv2.patchNaNs(scaled, 0)
        np.clip(scaled, -LIMIT * spread, LIMIT * spread, out=scaled)
        scaled *= 1 / spread
        return scaled


def _sorted_samples(crop: np.ndarray) -> np.ndarray:
    """Finite values, half from the whole crop and half from its middle, so that a small target counts."""
    side = len(crop)
    step, quarter = max(side // _SAMPLES_PER_SIDE, 2), side // 4
    middle = slice(quarter, side - quarter, (step + 1) // 2)
    values = np.concatenate([crop[step // 2 :: step, step // 2 :: step], crop[middle, middle]], None, dtype=np.float32)
    values.sort()
    return values if np.isfinite(values[0]) and np.isfinite(values[-1]) else values[np.isfinite(values)]


def as_picture(image: np.ndarray) -> np.ndarray:
    """Either camera's image as (H, W, 3) uint8, for a model that was trained on photographs."""
    if image.ndim == 3:
        return np.ascontiguousarray(image)
    if image.dtype != np.uint8:
        finite = image[np.isfinite(image)]
        low, high = np.percentile(finite, (0.1, 99.9)).tolist() if finite.size else (0.0, 1.0)
        image = (
            (np.nan_to_num(image.astype(np.float32) - low) * (255 / (high - low or 1))).clip(0, 255).astype(np.uint8)
        )
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
