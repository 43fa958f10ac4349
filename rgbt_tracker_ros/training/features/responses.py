"""Differentiable correlation filters, on batches.

Responses and labels are (N, cells, cells) with lag 0 at index 0. Shifts and sizes are shares of the crop.
"""

import math

import torch
from torch import Tensor

_LABEL_WIDTH = 0.1  # Sigma, in target sizes.
PAPER_RIDGE = 1e-4
NORMALISED_RIDGE = 1.0
# A training crop is the middle of the tracker's search region, where its Hann window is flatter.
_WINDOW_POWER = 1.2


def labels(cells: int, shifts: Tensor, sizes: Tensor) -> Tensor:
    """Gaussians of peak 1 at `shifts` (N, 2), for targets of `sizes` (N, 2)."""
    lags = (torch.arange(cells, device=shifts.device) / cells - shifts[..., None] + 0.5) % 1 - 0.5
    sigmas = _LABEL_WIDTH * sizes.prod(1).sqrt()
    across, down = torch.exp(-0.5 * (lags / sigmas[:, None, None]) ** 2).unbind(1)
    return down[:, :, None] * across[:, None, :]


def peaks(responses: Tensor) -> Tensor:
    """(N, 2) shifts of the highest points, refined by a parabola."""
    count, cells = responses.shape[:2]
    index, rows = responses.flatten(1).argmax(1), torch.arange(count, device=responses.device)
    x, y = index % cells, index // cells
    top = responses[rows, y, x, None]
    before = torch.stack([responses[rows, y, x - 1], responses[rows, y - 1, x]], 1)
    after = torch.stack([responses[rows, y, (x + 1) % cells], responses[rows, (y + 1) % cells, x]], 1)
    places = torch.stack([x, y], 1) + (after - before) / (2 * (2 * top - before - after)).clamp_min(1e-12)
    return (places / cells + 0.5) % 1 - 0.5


def paper_spectra(features: Tensor) -> Tensor:
    """The paper's input to its filter: windowed features (..., channels, cells, cells) at their own scale."""
    return torch.fft.rfft2(features * _window(features, 2))


def normalised_spectra(features: Tensor) -> Tensor:
    """The tracker's input to its filter: zero mean, a window, and unit total energy."""
    features = (features - features.mean((-2, -1), keepdim=True)) * _window(features, _WINDOW_POWER)
    return torch.fft.rfft2(features * (features.square().sum((-3, -2, -1), keepdim=True) + 1e-4).rsqrt())


def respond(template: Tensor, search: Tensor, label: Tensor, ridge: float) -> Tensor:
    """Eq. 1 to 3: the response on the spectrum `search` of the filter that gives `label` on `template`."""
    power = torch.linalg.vecdot(template, template, dim=1).real
    match = torch.linalg.vecdot(template, search, dim=1)
    return torch.fft.irfft2(match * torch.fft.rfft2(label) / (power + ridge), label.shape[1:])


def _window(features: Tensor, power: float) -> Tensor:
    cells = features.shape[-1]
    profile = torch.sin(math.pi * (torch.arange(cells, device=features.device) + 0.5) / cells) ** power
    return profile[:, None] * profile
