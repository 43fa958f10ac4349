"""From conditioned crops to windowed features of unit total energy, (channels, cells, cells)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from rgbt_tracker_ros.tracking.fourier import Grid

HOG_BINS = 8
_HOG_NOISE, _HOG_CLIP = 0.02, 0.5


@dataclass(frozen=True)
class FeatureGroup:
    """Channels that are normalised together. `extract` maps crops (1, 3 or 1, S, S) to (1, channels, cells, cells)."""

    extract: Callable[..., Tensor]
    channels: int
    share: float = 1.0


def normalised(grid: Grid, groups: Sequence[FeatureGroup], crops: Sequence[Tensor]) -> Tensor:
    """Each group with zero mean and a Hann window, scaled to its share of the energy."""
    total = sum(group.share for group in groups)
    parts = []
    for group in groups:
        features = group.extract(*crops)[0].contiguous()
        features = (features - features.mean((1, 2), keepdim=True)).mul_(grid.window)
        # The floor keeps a flat crop at 0 instead of stretching its rounding errors.
        parts.append(features.mul_(math.sqrt(group.share / total) / torch.linalg.vector_norm(features).clamp_min(0.01)))
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def intensity(stride: int) -> Callable[[Tensor], Tensor]:
    return lambda crop: functional.avg_pool2d(crop, stride)


class Hog:
    """Signed histograms of oriented gradients, with local contrast normalisation."""

    def __init__(self, grid: Grid, stride: int) -> None:
        # Gradients are taken at twice the grid's resolution, which is as fine as a cell can tell.
        pixels, fine = grid.cells * stride, 2 * grid.cells
        place = (torch.arange(pixels) + 0.5) * fine / pixels
        centres = torch.arange(fine)[:, None] + 0.5
        smooth = _tents(place, centres, 1.0)
        slope = _tents(place, centres + 0.5, 1.0) - _tents(place, centres - 0.5, 1.0)
        self._smooth, self._slope = smooth.to(grid.device), slope.to(grid.device)
        self._pool = _tents(centres.T[0] / 2, torch.arange(grid.cells)[:, None] + 0.5, 1.0).to(grid.device)
        cells = torch.arange(grid.cells)
        self._block = _tents(cells, cells[:, None], 2.0).to(grid.device)
        angles = torch.arange(HOG_BINS) * 2 * math.pi / HOG_BINS
        self._directions = torch.stack([angles.cos(), angles.sin()], 1).to(grid.device)

    def __call__(self, crop: Tensor) -> Tensor:
        image = crop[0, 0]
        along_x, along_y = self._smooth @ image @ self._slope.T, self._slope @ image @ self._smooth.T
        along = (self._directions @ torch.stack([along_x, along_y]).flatten(1)).view(-1, *along_x.shape)
        # A gradient votes for the two directions within one bin of its own.
        votes = along.sub_(torch.hypot(along_x, along_y), alpha=math.cos(2 * math.pi / HOG_BINS)).relu_()
        histograms = self._pool @ (votes @ self._pool.T)
        energy = self._block @ histograms.square().sum(0) @ self._block.T
        return (histograms * (energy + _HOG_NOISE**2).rsqrt()).clamp_max_(_HOG_CLIP)[None]


def _tents(places: Tensor, centres: Tensor, reach: float) -> Tensor:
    """Rows of triangular weights that sum to 1."""
    weights = (1 - (places - centres).abs() / reach).clamp_min(0)
    return weights / weights.sum(1, keepdim=True)


def resnet_cells(resnet: torch.nn.Module, grid: Grid) -> Callable[[Tensor], Tensor]:
    """ResNet features resampled to the grid."""
    return lambda crop: functional.interpolate(resnet(crop), (grid.cells, grid.cells), mode="bilinear")
