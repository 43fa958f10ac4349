"""The box from the filters alone: the fused response's peak, at the size that was searched."""

import torch

from rgbt_tracker_ros.tracking.step.estimate import Estimate, shares
from rgbt_tracker_ros.tracking.step.filters.correlation import Correlation
from rgbt_tracker_ros.tracking.step.sampling import cell_centres, find_peak, outer, resample, response_lags
from rgbt_tracker_ros.tracking.step.state import Controls

_PRIOR_WIDTH = 1.5  # Sigma of the motion prior, in target sizes.
_INNER_SHARE = 0.8  # of the box: its corners are background
_NEAR = 0.25  # Sigma, in target sizes, of where a camera's own peak may lie from the fused one.


def estimate(seen: Correlation, controls: Controls, colour_weights: list[float]) -> Estimate:
    """`colour_weights` has each camera's weight of its histogram beside its response."""
    response, size = seen.response, controls.size
    cells = int(response.shape[-1])
    lags = response_lags(cells, size)
    scores = response
    if any(colour_weights):
        gaps = (lags[:, None] - cell_centres(cells, size)) / size[..., None, None]
        inside = (gaps.abs() < _INNER_SHARE / 2).to(size.dtype) + 1e-6
        votes = resample(seen.likelihood.unsqueeze(2), inside / inside.sum(-1, keepdim=True)).unbind(1)
        scores = scores + torch.cat([weight * vote for weight, vote in zip(colour_weights, votes, strict=True)], 1)

    weight = shares(response.flatten(2).amax(2, keepdim=True).clamp(0, 1.2), controls.trust)
    scores = (weight[..., None] * scores).sum(1, keepdim=True)
    prior = outer(torch.exp(-0.5 * (lags / (_PRIOR_WIDTH * size[:, :1, :, None])) ** 2))
    fused, _ = find_peak(scores * prior, scores)
    near = outer(torch.exp(-0.5 * ((lags - fused[..., None]) / (_NEAR * size[..., None])) ** 2))
    centre, peak = find_peak(response * near, response)
    confidence = peak.clamp(0, 1)
    return Estimate(
        torch.cat([centre, size.log()], -1),
        confidence,
        torch.ones_like(peak),
        peak,
        peak,
        shares(confidence, controls.trust),
    )
