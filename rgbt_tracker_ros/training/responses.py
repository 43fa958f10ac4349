"""Differentiable correlation filters, on batches.

Responses and labels are (N, cells, cells) with lag 0 at index 0. Shifts and sizes are shares of the crop.
"""

import math

import torch
from torch import Tensor

_LABEL_WIDTH = 0.1  # Sigma, in target sizes.
_PAPER_RIDGE = 1e-4
_COUPLING = 1.0
_MASK_ITERATIONS = 2
# A training crop is the middle of the tracker's search region, where its Hann window is flatter.
_WINDOW_POWER = 1.2


def labels(cells: int, shifts: Tensor, sizes: Tensor) -> Tensor:
    """Gaussians of peak 1 at `shifts` (N, 2), for targets of `sizes` (N, 2)."""
    lags = (torch.arange(cells, device=shifts.device) / cells - shifts[..., None] + 0.5) % 1 - 0.5
    sigmas = _LABEL_WIDTH * sizes.prod(1).sqrt()
    return _outer(torch.exp(-0.5 * (lags / sigmas[:, None, None]) ** 2))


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


def ridge_spectra(features: Tensor) -> Tensor:
    """The paper's input to its filter: windowed features (..., channels, cells, cells) at their own scale."""
    return torch.fft.rfft2(features * _window(features, 2))


def ridge_response(template: Tensor, search: Tensor, label: Tensor) -> Tensor:
    """The paper's eq. 1 to 3: the response on `search` of the filter that gives `label` on `template`."""
    power = torch.linalg.vecdot(template, template, dim=1).real
    match = torch.linalg.vecdot(template, search, dim=1)
    return torch.fft.irfft2(match * torch.fft.rfft2(label) / (power + _PAPER_RIDGE), label.shape[1:])


def masked_spectra(features: Tensor) -> Tensor:
    """The tracker's input to its filter: zero mean, a window, and unit total energy."""
    features = features.contiguous()
    features = (features - features.mean((-2, -1), keepdim=True)) * _window(features, _WINDOW_POWER)
    return torch.fft.rfft2(features * (features.square().sum((-3, -2, -1), keepdim=True) + 1e-4).rsqrt())


def masked_response(template: Tensor, search: Tensor, sizes: Tensor) -> Tensor:
    """The response on `search` of a filter confined to the target in the middle of `template`, by unrolled ADMM."""
    cells = template.shape[-2]
    shape = (cells, cells)
    offsets = torch.arange(cells, device=sizes.device) - (cells - 1) / 2
    mask = _outer((offsets.abs() <= sizes[..., None] * cells / 2 + 0.5).to(sizes.dtype))[:, None]
    label = torch.fft.rfft2(labels(cells, torch.zeros_like(sizes), sizes)).real
    gain = 1 / (torch.linalg.vecdot(template, template, dim=1).real + _COUPLING)

    free = torch.fft.irfft2(template * (label * gain)[:, None], shape)
    for _ in range(_MASK_ITERATIONS - 1):
        multiplier = free * (1 - mask)
        prior = torch.fft.rfft2(free * mask - multiplier)
        error = label - torch.linalg.vecdot(template, prior, dim=1)
        free = torch.fft.irfft2(prior + template * (error * gain)[:, None], shape) + multiplier
    return torch.fft.irfft2(torch.linalg.vecdot(torch.fft.rfft2(free * mask), search, dim=1), shape)


def _window(features: Tensor, power: float) -> Tensor:
    cells = features.shape[-1]
    profile = torch.sin(math.pi * (torch.arange(cells, device=features.device) + 0.5) / cells) ** power
    return profile[:, None] * profile


def _outer(profiles: Tensor) -> Tensor:
    """(N, 2, cells) profiles along x and y as (N, cells, cells)."""
    return profiles[:, 1, :, None] * profiles[:, 0, None, :]
