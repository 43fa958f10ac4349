"""What the step says that a box holds, and how alike two such descriptions are."""

import math
from functools import cached_property

import numpy as np

_POINTS, _KEYS, _EDGES, _LEVELS = 16, 32, 512, 10
_BINS = _LEVELS**3
_ENDS = np.cumsum([_POINTS * _KEYS, _EDGES, _BINS])
_RED, _GREEN, _BLUE = (np.arange(_BINS) // _LEVELS**place % _LEVELS + 1.0 for place in range(3))
# Each bin's brightness and its two hues. A thermal bin's number is its warmth.
_TONES = {
    "rgb": np.log([_RED + _GREEN + _BLUE, _RED / _GREEN, _BLUE / _GREEN], dtype=np.float32),
    "thermal": np.outer([1 / 8, 0, 0], np.arange(_BINS)).astype(np.float32),
}


class Description:
    """`values` are the step's: keys at 16 points, a layout of edges, and histograms in and around the box."""

    def __init__(self, values: np.ndarray, camera: str) -> None:
        self._camera, self._keys, self._edges = camera, values[: _ENDS[0]], values[_ENDS[0] : _ENDS[1]]
        self._inside, self._around = values[_ENDS[1] : _ENDS[2]], values[_ENDS[2] :]

    @property
    def distinctness(self) -> float:
        """0 where the box holds the same colours or temperatures as its surroundings, and 1 where they share none."""
        return 1 - float(np.sqrt(self._inside * self._around).sum())

    def likeness(self, past: "Description") -> list[float]:
        """Of the keys in place and wherever they lie, of the edges, and of the target's histogram; then two gaps."""
        (own, (light, *hue)), (past_own, (past_light, *past_hue)) = self._foreground, past._foreground
        cosines = past._keys.reshape(_POINTS, _KEYS) @ self._keys.reshape(_POINTS, _KEYS).T
        products = self._keys @ past._keys / _POINTS, cosines.max(1).sum() / _POINTS, self._edges @ past._edges
        gaps = abs(light - past_light), math.dist(hue, past_hue)
        return [*products, own @ past_own, *(math.log(0.05 + gap) for gap in gaps)]

    @cached_property
    def _foreground(self) -> tuple[np.ndarray, list[float]]:
        """The root of the histogram of what is commoner in the box than around it, and its mean tones."""
        own = np.maximum(self._inside - self._around, 0)
        own /= own.sum() + 1e-9
        return np.sqrt(own), (_TONES[self._camera] @ own).tolist()
