"""First guesses of the homography: every scale, roll and shift is tried on small pictures."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from rgbt_tracker_ros.rig.alignment.edges import coverage, edge_field, scaling, shrunk, size_of, warped

MAX_VIEW_RATIO = 3.5  # between the widths of the two fields of view
MAX_ROLL = 12.0  # degrees

_PIXELS = 72  # across the narrower view
_SCALE_STEP = 1.06
_ROLL_STEP = 4.0
_MIN_OVERLAP = 0.6  # of the narrower view


def first_guesses(rgb: Sequence[np.ndarray], thermal: Sequence[np.ndarray], count: int) -> list[np.ndarray]:
    """The `count` best similarities from thermal to RGB pixels, for grey pictures of the same moments.

    One more guess follows them: that both cameras have the same view.
    """
    ratios = _SCALE_STEP ** np.arange(round(math.log(MAX_VIEW_RATIO, _SCALE_STEP)) + 1)
    found = [(score, np.linalg.inv(matrix)) for score, matrix in _placements(rgb, thermal, ratios[1:])][::-1]
    found += _placements(thermal, rgb, ratios)
    scores = np.pad([score for score, _ in found], 1, constant_values=-np.inf)
    peaks = [guess for index, guess in enumerate(found) if guess[0] >= scores[index : index + 3].max()]
    (width, height), (thermal_width, thermal_height) = size_of(rgb[0]), size_of(thermal[0])
    zoom = width / thermal_width
    same_view = np.array([[zoom, 0, 0], [0, zoom, (height - zoom * thermal_height) / 2], [0, 0, 1]])
    return [matrix for _, matrix in sorted(peaks, key=lambda guess: -guess[0])[:count]] + [same_view]


class _View:
    """The edges of one camera's pictures as complex fields, on a grid `width` across and turned by `roll` degrees."""

    def __init__(self, images: list[np.ndarray], width: float, roll: float = 0.0) -> None:
        zoom = width / images[0].shape[1]
        self.size = (round(width), max(round(len(images[0]) * zoom), 2))
        turn = np.vstack([cv2.getRotationMatrix2D((self.size[0] / 2, self.size[1] / 2), roll, 1), (0, 0, 1)])
        self.to_grid = turn @ scaling(zoom, zoom)
        small, to_small = _all_shrunk(images, width)
        to_grid = self.to_grid @ np.linalg.inv(to_small)
        cover = coverage(size_of(small[0]), to_grid, self.size)
        self.area = float(cover.sum())
        fields = [edge_field(warped(image, to_grid, self.size)) * cover for image in small]
        self._fields = [cv2.merge(list(field)) for field in (*fields, (cover, np.zeros_like(cover)))]
        self._spectra: list[np.ndarray] = []

    def spectra(self, shape: tuple[int, int]) -> list[np.ndarray]:
        """Of each picture's edges, and last of the part of the grid that they cover."""
        if not self._spectra or self._spectra[0].shape[:2] != shape:
            padding = (0, shape[0] - self.size[1], 0, shape[1] - self.size[0])
            self._spectra = [cv2.dft(cv2.copyMakeBorder(f, *padding, cv2.BORDER_CONSTANT)) for f in self._fields]
        return self._spectra


def _all_shrunk(images: Sequence[np.ndarray], width: float) -> tuple[list[np.ndarray], np.ndarray]:
    results = [shrunk(image, width / image.shape[1]) for image in images]
    return [image for image, _ in results], results[0][1]


def _placements(
    narrow: Sequence[np.ndarray], wide: Sequence[np.ndarray], ratios: np.ndarray
) -> Iterator[tuple[float, np.ndarray]]:
    """For each ratio of the views' widths, the score and the matrix of the narrow one's best place in the wide one."""
    narrow, to_narrow = _all_shrunk(narrow, _PIXELS)
    wide, to_wide = _all_shrunk(wide, 1.25 * _PIXELS * MAX_VIEW_RATIO)
    turned = [_View(narrow, _PIXELS, roll) for roll in np.arange(-MAX_ROLL, MAX_ROLL + 1, _ROLL_STEP)]
    for ratio in ratios:
        outer = _View(wide, _PIXELS * ratio)
        score, matrix = max((_best_shift(inner, outer) for inner in turned), key=lambda entry: entry[0])
        yield score, np.linalg.inv(to_wide) @ matrix @ to_narrow


def _best_shift(inner: _View, outer: _View) -> tuple[float, np.ndarray]:
    # Padding by half of the inner view is enough: places that wrap around overlap too little to count.
    # Rounding it up lets the inner view's spectra serve several ratios.
    margin = np.array(inner.size) // 2
    columns, rows = (32 * np.ceil((np.maximum(inner.size, outer.size) + margin) / 32)).astype(int).tolist()
    spectra = zip(outer.spectra((rows, columns)), inner.spectra((rows, columns)), strict=True)
    *products, covers = (cv2.mulSpectrums(first, second, 0, conjB=True) for first, second in spectra)
    agreement, overlap = (cv2.idft(s, flags=cv2.DFT_SCALE)[..., 0] for s in (sum(products[1:], products[0]), covers))
    enough = overlap >= _MIN_OVERLAP * min(inner.area, outer.area)
    scores = np.where(enough, agreement / np.sqrt(np.maximum(overlap, 1)), -np.inf)
    row, column = divmod(int(scores.argmax()), columns)
    x, y = (np.array([column, row]) + margin) % (columns, rows) - margin
    shift = np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])
    return float(scores[row, column]), np.linalg.inv(outer.to_grid) @ shift @ inner.to_grid
