"""GRAITR: the Tikhonov step of RAMCT, through the generalised SVD.

The data operator A and the difference operator L are both circulant, so the Fourier basis is their GSVD's and
every formula here is per frequency. `features` is a, (channels, cells, cells // 2 + 1); `power` is |a|^2.
"""

import math

import torch
from torch import Tensor

from rgbt_tracker_ros.tracking.fourier import Grid, inner

_BRACKETS = 16


def generalised_singular_values(grid: Grid, power: Tensor) -> Tensor:
    """|a| / |l| at each frequency; infinite at frequency 0, where L has its null space."""
    return (power / grid.roughness).sqrt()


def solve(features: Tensor, label: Tensor, prior: Tensor, gain: Tensor) -> Tensor:
    """The w of (a a^H + d I) w = a y + d p, by Sherman-Morrison. `prior` is p and `gain` is 1 / (d + |a|^2)."""
    return torch.addcmul(prior, features, (label - inner(features, prior)) * gain)


def sample_gains(samples: Tensor, damping: Tensor) -> Tensor:
    """(S^H S + d I)^-1 for `samples` S (count, channels, ...), as (..., count, count)."""
    gram = torch.einsum("icyx,jcyx->yxij", samples.conj(), samples)
    identity = torch.eye(len(samples), device=samples.device)
    return torch.linalg.inv_ex(gram + damping[..., None, None] * identity).inverse


def solve_samples(samples: Tensor, labels: Tensor, prior: Tensor, gains: Tensor) -> Tensor:
    """`solve` for several samples with `labels` (count, ...), by Woodbury. `gains` is from `sample_gains`."""
    weights = torch.einsum("yxij,jyx->iyx", gains, labels - inner(samples, prior))
    return prior + (samples * weights[:, None]).sum(0)


def residual_norms(
    grid: Grid, power: Tensor, predicted: Tensor, label: Tensor, weights: Tensor, coupling: float, ridge: float
) -> Tensor:
    """|A w - y| after a step from the previous filter, whose output is `predicted`, for each lambda in `weights`."""
    pull = weights[:, None, None] * grid.roughness + coupling
    damping = pull + ridge
    residual = torch.view_as_real(predicted * pull - label * damping).square().sum(-1)
    return (residual / (damping + power).square() * grid.parseval).sum((1, 2)).sqrt()


def candidate_weights(grid: Grid, middle: float) -> Tensor:
    """The lambdas that bracket the discrepancy equation's root."""
    exponent = math.log10(middle)
    return torch.logspace(exponent - 1, exponent + 1, _BRACKETS + 1, device=grid.device, dtype=grid.dtype)


def discrepancy_root(weights: Tensor, residuals: Tensor, goal: Tensor) -> Tensor:
    """The lambda whose residual is `goal`: a secant step in its bracket, clamped to the ends, with no branching."""
    crossed = ((goal - residuals[:-1]) / residuals.diff().clamp_min(1e-12)).clamp(0, 1)
    return weights[0] * (crossed * weights.log().diff()).sum().exp()
