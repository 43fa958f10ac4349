"""The search region: how the target lies on the feature grid, and where a response peaks."""

import math

import numpy as np

from rgbt_tracker_ros.tracking.settings import CommonSettings

# A target of a few pixels can move many times its size between frames.
_MIN_SIDE = 48.0
# However thin the box, the target covers enough cells to be learnt.
_MAX_ASPECT = 3.0
# A cell's features reach past it, so a mask as large as the box would learn background.
_MASK_SHARE = 0.9
_PRIOR_WIDTH = 1.5  # Sigma of the motion prior, in target sizes.


class Region:
    """Fixed for one target: the region stretches with the box, so the target always covers the same cells.

    padding: the region's (width, height) in target sizes.
    target: the target's (width, height) in cells.
    """

    def __init__(self, size: np.ndarray, settings: CommonSettings) -> None:
        self.cells = cells = settings.cells
        side = math.sqrt(size.prod())
        self.padding = settings.search_scale * ((side / size) ** settings.squareness).clip(
            _MAX_ASPECT**-0.5, _MAX_ASPECT**0.5
        )
        self.padding *= min(max(1.0, _MIN_SIDE / (side * settings.search_scale)), 3.0)
        self.target = cells / self.padding
        target_side = math.sqrt(self.target.prod())
        self.sigma = max(settings.label_width * target_side, 0.5)

        offsets = np.arange(cells) - (cells - 1) / 2
        reach = np.maximum(_MASK_SHARE * self.target / 2 + 0.3, 1.5)
        inside_x, inside_y = (np.clip(half - abs(offsets) + 0.5, 0, 1) > 0.5 for half in reach)
        self.box_mask = np.outer(inside_y, inside_x).astype(np.float32)
        lags = np.arange(cells) - cells // 2
        profile = np.exp(-0.5 * (lags / (_PRIOR_WIDTH * target_side)) ** 2)
        self.motion_prior = np.outer(profile, profile).astype(np.float32)

    def cell_size(self, size: np.ndarray) -> np.ndarray:
        """Pixels in a cell, along x and y, for a target of `size` pixels."""
        return size / self.target


def find_peak(scores: np.ndarray, response: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """The displacement (x, y) in cells, to a fraction of one, and the (row, column) of the best of `scores`.

    The fraction comes from `response`, so that a prior chooses among peaks without moving them.
    """
    cells = len(scores)
    row, column = divmod(int(scores.argmax()), cells)
    if scores[row, column] <= 0:
        row = column = cells // 2
    top = float(response[row, column])
    x = _vertex(float(response[row, column - 1]), top, float(response[row, (column + 1) % cells]))
    y = _vertex(float(response[row - 1, column]), top, float(response[(row + 1) % cells, column]))
    return np.array([column - cells // 2 + x, row - cells // 2 + y]), (row, column)


def _vertex(before: float, top: float, after: float) -> float:
    """Where a Gaussian through three samples peaks. A parabola would pull toward the middle sample."""
    floor = 0.05 * abs(top) + 1e-9
    before, top, after = (math.log(max(value, floor)) for value in (before, top, after))
    bend = 2 * top - before - after
    return min(max((after - before) / (2 * bend), -1.0), 1.0) if bend > 1e-6 else 0.0
