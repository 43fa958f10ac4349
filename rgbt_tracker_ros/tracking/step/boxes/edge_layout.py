"""Evidence of size, from how the target's edges line up with their remembered layout.

A layout is a small grid of oriented edge strengths. Its derivatives by size and position come from the same pooling,
so one Gauss-Newton step measures them all, with no stack of rescaled crops. It is finer than the box network's cells.
"""

import torch
from torch import Tensor

from rgbt_tracker_ros.tracking.step.filters.features import voting_matrix
from rgbt_tracker_ros.tracking.step.sampling import cell_centres, resample, tents

_PATCH, _CONTEXT = 40, 1.5  # The patch's side in pixels, and in target sizes.
_CELLS, _SPAN = 8, 1.2  # The layout's, in cells and in target sizes.
_BINS = 8
_PRIOR = (20.0, 140.0, 10.0, 10.0)  # Holds the step's scale, shape, x and y to 0.
_MAX_STEP = 0.1
_SWEEPS = 3


class EdgeLayouts:
    """A layout is (rows, 5, length): a unit vector, then its derivatives by log scale, log shape, x and y."""

    def __init__(self, device: torch.device) -> None:
        small = 1e-2
        by_size = (_pooling(1 + small, 0) - _pooling(1 - small, 0)) / (2 * small)
        by_position = (_pooling(1, small) - _pooling(1, -small)) / (2 * small)
        self._pooling = torch.cat([_pooling(1, 0), by_size, by_position]).to(device)
        # From the nine products of those three, rows by columns, to the five that are wanted.
        self._mixing = torch.zeros(5, 9)
        self._mixing[[0, 1, 1, 2, 2, 3, 4], [0, 1, 3, 1, 3, 2, 6]] = torch.tensor([1.0, 1, 1, 1, -1, 1, 1])
        self._mixing = self._mixing.to(device)

        after, before = (torch.eye(_PATCH).roll(step, 1) for step in (1, -1))
        inner = torch.tensor([0.0, *[1.0] * (_PATCH - 2), 0.0])[:, None]
        self._smooth = ((after + before + 2 * torch.eye(_PATCH)) * inner).to(device)
        self._slope = ((after - before) * inner).to(device)
        self._voting = voting_matrix(_BINS).to(device)
        taper = torch.hann_window(_CELLS + 2, periodic=False)[1:-1].sqrt()
        self._window = torch.outer(taper, taper).flatten().repeat(_BINS).to(device)
        self._prior = torch.diag(torch.tensor(_PRIOR)).to(device)
        self._identity = torch.eye(4, device=device)

    def describe(self, grey: Tensor, centre: Tensor, size: Tensor) -> Tensor:
        """The layouts of boxes (rows, 2) in crops (rows, 1, S, S)."""
        places = centre[..., None] + size[..., None] * (_CONTEXT * cell_centres(_PATCH, size))
        patch = resample(grey, tents(places, int(grey.shape[-1])))
        along_x, along_y = self._smooth @ patch @ self._slope.T, self._slope @ patch @ self._smooth.T
        gradients = torch.cat([along_x, along_y, (along_x * along_x + along_y * along_y).sqrt()], 1)
        votes = (self._voting @ gradients.flatten(2)).relu().reshape(-1, _BINS, _PATCH, _PATCH)
        pooled = (self._pooling @ (votes @ self._pooling.T)).reshape(-1, _BINS, 3, _CELLS, 3, _CELLS)
        pooled = self._mixing @ pooled.permute(0, 2, 4, 1, 3, 5).reshape(-1, 9, _BINS * _CELLS**2)
        strengths, slopes = pooled.split([1, 4], 1)
        # The square root keeps one strong edge from deciding alone.
        root = (strengths + (0.1 * strengths.mean(2, keepdim=True) + 1e-6)).sqrt()
        layout = torch.cat([2 * root, slopes / root], 1)
        layout = (layout - layout.mean(2, keepdim=True)) * self._window
        vector, slopes = (layout / (_length(layout[:, :1]) + 1e-3)).split([1, 4], 1)
        return torch.cat([vector, slopes - (slopes @ vector.transpose(1, 2)) * vector], 1)

    def align(self, layout: Tensor, remembered: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """For each of the `remembered` (rows, count, 5, length): the change of log scale and shape, and the cosine.

        They are (rows, count, 2) and (rows, count, 1). `variance` (rows, 1, length) is how much each edge wavers.
        """
        vector, slopes = layout[:, None].split([1, 4], 2)
        known, known_slopes = remembered.split([1, 4], 2)
        known = known / (_length(known) + 1e-6)
        cosine = known @ vector.transpose(2, 3)
        errors, slopes = known * cosine - vector, slopes + known_slopes
        # Edges that waver (limbs, passing background) or that disagree now (an occluder) count less.
        squares = errors * errors
        wavering = 0.25 + variance * (0.75 / (variance.mean(2, keepdim=True) + 1e-12))
        outlying = 1 + squares / (2 * squares.mean(3, keepdim=True) + 1e-12)
        weighted = slopes / (wavering[:, None] * outlying * (4.4 - 4 * cosine * cosine))
        matrix, right = weighted @ slopes.transpose(2, 3) + self._prior, weighted @ (2 * errors).transpose(2, 3)
        # The matrix is nearly diagonal, so a few Jacobi sweeps solve it.
        diagonal = (matrix * self._identity).sum(3, keepdim=True)
        step = right / diagonal
        for _ in range(_SWEEPS - 1):
            step = step + (right - matrix @ step) / diagonal
        return step[:, :, :2, 0].clamp(-_MAX_STEP, _MAX_STEP), cosine[..., 0]


def _length(vectors: Tensor) -> Tensor:
    return (vectors * vectors).sum(-1, keepdim=True).sqrt()


def _pooling(scale: float, shift: float) -> Tensor:
    """(cells, patch): Gaussian weights, for a box that is `scale` times as large and `shift` sizes along."""
    centres = cell_centres(_CELLS, torch.zeros(()))[:, None] * _SPAN * scale + shift
    gaps = (cell_centres(_PATCH, centres) * _CONTEXT - centres) / (_SPAN * scale / _CELLS)
    return (-2 * gaps * gaps).softmax(1)
