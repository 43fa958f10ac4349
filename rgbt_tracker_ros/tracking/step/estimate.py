"""What the step finds in the crops, and how the cameras are weighed."""

from typing import NamedTuple

import torch
from torch import Tensor


class Estimate(NamedTuple):
    """Each camera's answer, as (targets, cameras, width).

    box: x, y, log width and log height, in shares of the crop and from its centre.
    confidence: 0 to 1, that the box is on the target.
    clarity: 0 to 1, that the view of it is clear enough to learn from.
    score: the box network's prediction of the IoU; without one, the filter's peak over its usual level.
    peak: the filter's peak there, over its usual level.
    weight: the camera's share of the fused answer.
    """

    box: Tensor
    confidence: Tensor
    clarity: Tensor
    score: Tensor
    peak: Tensor
    weight: Tensor


def shares(merit: Tensor, trust: Tensor) -> Tensor:
    """Weights (targets, cameras, 1) that sum to 1 over the cameras."""
    if merit.shape[1] == 1:
        return torch.ones_like(trust)
    weights = (merit * merit + 1e-6) * (trust + 1e-9)
    return weights / weights.sum(1, keepdim=True)


def fuse(values: Tensor, weights: Tensor) -> Tensor:
    """(targets, 1, width) of `values` (targets, cameras, width)."""
    return values if values.shape[1] == 1 else weights.transpose(1, 2) @ values
