"""The target's colours or temperatures against those around it. They outlast changes of shape."""

import torch
from torch import Tensor
from torch.nn import functional

from rgbt_tracker_ros.tracking.normalisation import LIMIT
from rgbt_tracker_ros.tracking.step.filters.features import Crops
from rgbt_tracker_ros.tracking.step.filters.fourier import Grid
from rgbt_tracker_ros.tracking.step.sampling import cell_centres, outer

_COLOUR_LEVELS, _THERMAL_LEVELS = 10, 32
_ROWS, _COLUMNS = 25, 40  # of the 1,000 bins, as a table
_SURROUNDINGS = 2.5  # target sizes
_PRIOR_COUNT = 5e-4


def bin_indices(crops: Crops, exposure: Tensor, stride: int) -> Tensor:
    """(targets, cameras, cells * cells). Colours are binned as the camera gave them, and temperatures as normalised."""
    indices = []
    for place, (camera, crop) in enumerate(crops.items()):
        cells = functional.avg_pool2d(crop, stride).flatten(2)
        if camera == "rgb":
            level, spread = (exposure[:, place, :, None] * (_COLOUR_LEVELS / 256)).split(1, 1)
            red, green, blue = (cells * spread + level).floor().clamp(0, _COLOUR_LEVELS - 1).split(1, 1)
            indices.append(red + _COLOUR_LEVELS * (green + _COLOUR_LEVELS * blue))
        else:
            indices.append(((cells + LIMIT) * (_THERMAL_LEVELS / (2 * LIMIT))).floor().clamp(0, _THERMAL_LEVELS))
    return torch.cat(indices, 1).long()


def count(bins: Tensor, centre: Tensor, size: Tensor, grid: Grid) -> Tensor:
    """(targets, cameras, 2, bins): the histograms of a box and of what surrounds it."""
    distances = (2 * (cell_centres(grid.cells, centre) - centre[..., None]) / size[..., None]).abs()
    inside = outer((1 - distances * distances).relu())
    around = outer((distances < _SURROUNDINGS).to(size.dtype)) - outer((distances < 1).to(size.dtype))
    weights = torch.stack([inside, around], -3).flatten(-2)
    weights = weights / (weights.sum(-1, keepdim=True) + 1e-6)
    if grid.scatters:
        empty = weights.new_zeros(*weights.shape[:-1], _ROWS * _COLUMNS)
        return empty.scatter_add(-1, torch.stack([bins, bins], -2), weights)
    index = bins.to(size.dtype)
    row = ((index + 0.5) / _COLUMNS).floor()
    in_row = row[..., None, :] == torch.arange(_ROWS, device=size.device, dtype=size.dtype)[:, None]
    in_column = (index - _COLUMNS * row)[..., None] == torch.arange(_COLUMNS, device=size.device, dtype=size.dtype)
    by_row = (weights[..., None, :] * in_row.to(size.dtype)[..., None, :, :]).flatten(-3, -2)
    return (by_row @ in_column.to(size.dtype)).reshape(*weights.shape[:-1], -1)


def likelihood(histograms: Tensor, bins: Tensor, cells: int) -> Tensor:
    """(targets, cameras, cells, cells), 0 to 1: how much likelier each cell's bin is on the target than around it."""
    inside, around = (histograms + _PRIOR_COUNT).unbind(-2)
    return (inside / (inside + around)).gather(-1, bins).reshape(*bins.shape[:2], cells, cells)
