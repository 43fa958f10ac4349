"""GRAITR: the Tikhonov step of RAMCT, through the generalised SVD.

The data operator A and the difference operator L are both circulant, so the Fourier basis is their GSVD's and
every formula here is per frequency. A sample is a spectrum a of features; `power` is |a|^2.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from rgbt_tracker_ros.tracking.step.filters.fourier import Grid, inner, product, real_inner

_BRACKETS = 16


def generalised_singular_values(grid: Grid, power: Tensor) -> Tensor:
    """|a| / |l| at each frequency; infinite at frequency 0, where L has its null space."""
    return (power / grid.roughness).sqrt()


def gains(samples: Sequence[Tensor], damping: Tensor) -> list[Tensor]:
    """What `solve` needs of (d I + sum of a a^H)^-1, by Sherman-Morrison once for each sample."""
    found: list[Tensor] = []
    directions: list[Tensor] = []
    for sample in samples:
        direction = sample / damping
        for gain, earlier in zip(found, directions, strict=True):
            direction = direction - product(gain, inner(earlier, sample))
        directions.append(direction)
        found.append(direction / (1 + real_inner(sample, direction)))
    return found


def solve(samples: Sequence[Tensor], sample_gains: Sequence[Tensor], label: Tensor, prior: Tensor) -> Tensor:
    """The w of (d I + sum of a a^H) w = a y + d p. The first sample has the label y, and the others 0."""
    for index, (sample, gain) in enumerate(zip(samples, sample_gains, strict=True)):
        predicted = inner(sample, prior)
        prior = prior - product(gain, predicted if index else predicted - label)
    return prior


def residual_norms(
    grid: Grid, power: Tensor, predicted: Tensor, label: Tensor, weights: Tensor, coupling: float, ridge: float
) -> Tensor:
    """(..., lambdas): |A w - y| after a step from the previous filter, whose output is `predicted`."""
    pull = weights[:, None, None, None] * grid.roughness + coupling
    damping = pull + ridge
    return grid.energy(((predicted * pull - label * damping) / (damping + power)).unsqueeze(-4)).sqrt()


def candidate_weights(grid: Grid, middle: float) -> Tensor:
    """The lambdas that bracket the discrepancy equation's root."""
    exponent = math.log10(middle)
    return grid.constant(torch.logspace(exponent - 1, exponent + 1, _BRACKETS + 1, dtype=torch.float64))


def discrepancy_root(weights: Tensor, residuals: Tensor, goal: Tensor) -> Tensor:
    """(..., 1): the lambda whose residual is `goal`, by a secant step in its bracket, clamped to the ends."""
    lower, upper = residuals[..., :-1], residuals[..., 1:]
    crossed = ((goal - lower) / (upper - lower).clamp_min(1e-12)).clamp(0, 1)
    return weights[0] * (crossed * (weights[1:] / weights[:-1]).log()).sum(-1, keepdim=True).exp()
