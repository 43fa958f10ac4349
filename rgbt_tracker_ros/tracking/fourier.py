"""The feature grid and its Fourier domain.

Features and filters are centred on the grid. Spectra are unnormalised `rfft2`s, (..., cells, cells // 2 + 1).
"""

import math

import torch
from torch import Tensor


class Grid:
    """Constants of a square grid of `cells`, on one device."""

    def __init__(self, cells: int, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        self.cells, self.device, self.dtype = cells, device, dtype
        index = torch.arange(cells, device=device, dtype=dtype)
        self.offsets = index - (cells - 1) / 2
        hann = torch.sin(math.pi * (index + 0.5) / cells) ** 2
        self.window = hann[:, None] * hann
        self._lags = (index + cells // 2) % cells - cells // 2
        angles = 2 * math.pi * self._lags / cells
        along_y, along_x = torch.meshgrid(angles, angles[: cells // 2 + 1].abs(), indexing="ij")
        self._angles = torch.stack([along_x, along_y], -1)
        self._ones = torch.ones_like(along_x)
        # |l|^2 of L, the first differences along both axes.
        self.roughness = (2 - 2 * self._angles.cos()).sum(-1)
        # Columns that stand for their omitted mirror images count twice.
        column = index[: cells // 2 + 1]
        self.parseval = (2 - ((column == 0) | (2 * column == cells)).to(dtype)) / cells**2
        self._centring = self.shift(torch.full((2,), -(cells // 2), device=device, dtype=dtype))

    def zeros(self, *leading: int) -> Tensor:
        """A spectrum of zeros."""
        return self._centring.new_zeros(*leading, *self._centring.shape)

    def shift(self, displacement: Tensor) -> Tensor:
        """The factor that moves what lies at `displacement` (x, y in cells) back to the centre."""
        return torch.polar(self._ones, self._angles @ displacement)

    def label(self, sigma: float) -> Tensor:
        """The real spectrum of a Gaussian of peak 1 at lag 0."""
        profile = torch.exp(-0.5 * (self._lags / sigma) ** 2)
        return torch.fft.rfft2(profile[:, None] * profile).real

    def spatial(self, spectrum: Tensor) -> Tensor:
        return torch.fft.irfft2(spectrum, (self.cells, self.cells))

    def response(self, filters: Tensor, features: Tensor) -> Tensor:
        """Correlation summed over channels: (cells, cells), with lag 0 at index cells // 2."""
        return self.spatial(inner(filters, features) * self._centring)

    def energy(self, spectrum: Tensor) -> Tensor:
        """The sum of squares of the signal that has this spectrum."""
        return torch.vdot(spectrum.flatten(), (spectrum * self.parseval).flatten()).real


def inner(first: Tensor, second: Tensor) -> Tensor:
    """first^H second over channels, at each frequency."""
    return torch.linalg.vecdot(first, second, dim=-3)


def blend_(average: Tensor, sample: Tensor, rate: Tensor) -> None:
    """Move a complex running average in place; as pairs of reals, which is several times faster."""
    torch.view_as_real(average).lerp_(torch.view_as_real(sample), rate)
