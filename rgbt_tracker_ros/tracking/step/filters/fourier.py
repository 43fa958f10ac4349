"""The feature grid and its Fourier domain, in real arithmetic: ONNX Runtime and TensorRT lack complex tensors.

A spectrum is an unnormalised `rfft2` as (..., 2, cells, cells // 2 + 1): the real part, then the imaginary part.
Features and filters have their channels just before that.
"""

import math

import torch
from torch import Tensor


class Grid:
    """Constants of a square grid of `cells`, on one device.

    offsets: each cell's distance from the grid's centre, in cells.
    scatters: histograms are summed by a scatter, which is quicker on a CPU than a product. CUDA would add in no fixed
        order, so that no run repeats, and TensorRT 8.6 would not add at all.
    """

    def __init__(self, cells: int, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        self.cells, self.device, self.dtype = cells, device, dtype
        self.scatters = torch.device(device).type == "cpu"
        self._half = half = cells // 2 + 1
        index = torch.arange(cells, dtype=torch.float64)
        lags = (index + cells // 2) % cells - cells // 2
        hann = torch.sin(math.pi * (index + 0.5) / cells) ** 2
        angles = 2 * math.pi * torch.stack(torch.meshgrid(lags, index[:half], indexing="ij")[::-1]) / cells
        # Columns that stand for their omitted mirror images count twice.
        parseval = (2 - ((index[:half] == 0) | (2 * index[:half] == cells)).double()) / cells**2

        turns = 2 * math.pi * torch.outer(index, index) / cells
        cos, sin = turns.cos(), turns.sin()
        along_x = torch.cat([cos[:, :half], -sin[:, :half]], 1)
        # From rows that alternate between the real and the imaginary part, which is how along_x leaves them.
        along_y = torch.cat([torch.stack([cos, sin], 2), torch.stack([-sin, cos], 2)]).flatten(1)
        back_x, back_y = (along_x * parseval.repeat(2)).T, along_y.T

        self.offsets = self.constant(index - (cells - 1) / 2)
        self.window = self.constant(torch.outer(hann, hann))
        self.parseval = self.constant(parseval)
        self.roughness = self.constant((2 - 2 * angles.cos()).sum(0))  # |l|^2 of L, the first differences
        self._forward = self.constant(along_y), self.constant(along_x)
        self._back = self.constant(back_y), self.constant(back_x)
        self._centred = self.constant(back_y.roll(2 * (cells // 2), 0)), self.constant(back_x.roll(cells // 2, 1))
        self._lags, self._cos = self.constant(lags), self.constant(cos)
        self._angles = self.constant(angles.flatten(1))
        self.real_unit = self.constant(torch.tensor([1.0, 0.0])[:, None, None])

    def constant(self, values: Tensor) -> Tensor:
        return values.to(self.device, self.dtype).contiguous()

    def spectrum(self, values: Tensor) -> Tensor:
        """Of (..., cells, cells)."""
        along_y, along_x = self._forward
        rows = (values @ along_x).reshape(-1, 2 * self.cells, self._half)
        return (along_y @ rows).reshape(*values.shape[:-2], 2, self.cells, self._half)

    def spatial(self, spectrum: Tensor, centred: bool = False) -> Tensor:
        """The inverse of `spectrum`. `centred` moves lag 0 to index cells // 2."""
        along_y, along_x = self._centred if centred else self._back
        rows = along_y @ spectrum.reshape(-1, 2 * self.cells, self._half)
        return rows.reshape(*spectrum.shape[:-3], self.cells, 2 * self._half) @ along_x

    def shifted(self, features: Tensor, displacement: Tensor) -> Tensor:
        """Spectra with what lay at `displacement` (..., 2), x and y in cells, moved to the centre."""
        phase = (displacement @ self._angles).reshape(*displacement.shape[:-1], 1, 1, self.cells, self._half)
        return features * phase.cos() + times_i(features) * phase.sin()

    def label(self, sigma: Tensor) -> Tensor:
        """The spectrum (..., 1, 2, cells, half) of a Gaussian of peak 1 at lag 0, for `sigma` (..., 1) in cells."""
        profile = torch.exp(-0.5 * (self._lags / sigma) ** 2) @ self._cos
        return (profile[..., :, None] * profile[..., None, : self._half])[..., None, None, :, :] * self.real_unit

    def response(self, filters: Tensor, features: Tensor) -> Tensor:
        """Correlation summed over channels: (..., cells, cells), with lag 0 at index cells // 2."""
        return self.spatial(inner(filters, features).squeeze(-4), centred=True)

    def energy(self, spectra: Tensor) -> Tensor:
        """(...): the sum of squares, over channels too, of the signals that have these spectra."""
        return (spectra * spectra * self.parseval).flatten(-4).sum(-1)


def times_i(spectra: Tensor) -> Tensor:
    real, imaginary = spectra.split(1, -3)
    return torch.cat([-imaginary, real], -3)


def product(spectra: Tensor, factor: Tensor) -> Tensor:
    """The complex product."""
    real, imaginary = factor.split(1, -3)
    return spectra * real + times_i(spectra) * imaginary


def real_inner(first: Tensor, second: Tensor) -> Tensor:
    """The real part of `inner`, as (..., 1, 1, cells, half)."""
    return (first * second).sum((-4, -3), keepdim=True)


def inner(first: Tensor, second: Tensor) -> Tensor:
    """first^H second over channels, at each frequency: a spectrum of one channel."""
    return torch.cat([real_inner(first, second), -real_inner(first, times_i(second))], -3)
