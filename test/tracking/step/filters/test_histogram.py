import numpy as np
import pytest
import torch

from rgbt_tracker_ros.tracking.step.filters import histogram
from rgbt_tracker_ros.tracking.step.filters.fourier import Grid


@pytest.mark.parametrize("scatters", [True, False])
def test_counts_are_those_of_bincount(scatters):
    cells, size = 32, np.array([0.3, 0.2])
    bins = np.random.default_rng(0).permutation(cells * cells)[None, None] % 1000
    grid = Grid(cells, torch.device("cpu"))
    grid.scatters = scatters
    counted = histogram.count(torch.tensor(bins), torch.zeros(1, 1, 2), torch.tensor(size).float()[None, None], grid)
    x, y = abs(2 * ((np.arange(cells) + 0.5) / cells - 0.5) / size[:, None])
    inside = np.outer((1 - y * y).clip(0), (1 - x * x).clip(0))
    around = np.outer(y < 2.5, x < 2.5) & ~np.outer(y < 1, x < 1)
    expected = [np.bincount(bins.ravel(), each.ravel() / each.sum(), 1000) for each in (inside, around)]
    np.testing.assert_allclose(counted[0, 0], expected, atol=1e-7)
