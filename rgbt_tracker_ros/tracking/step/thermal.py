"""How much more the filter leads in a thermal camera.

Warm things look alike to the box network, which has seen few real ones: in a crowd it passes to a neighbour, and it
takes the warmest part for the whole. There the filter chooses the place and the edges give the size, unless the
network sees the whole target grow or shrink. `thermal` is (rows, 1): 1 for such a camera, and 0 for a colour one.
"""

import torch
from torch import Tensor
from torch.nn import functional

from rgbt_tracker_ros.tracking.step.box_network import cell_places
from rgbt_tracker_ros.tracking.step.sampling import outer

_PRIOR_WIDTH = 0.375  # Sigma of the motion prior, as a share of the crop.
_SCALE_GAIN, _SHAPE_GAIN = 1.8, 1.3  # Over 1, as the edges' step is damped and a steady target skips frames.
_SMALL_AREA = 900.0  # Pixels under which a target's edges are mostly blur and noise.
_DEAD_BAND = 0.03  # Of log size: the network's changes count beyond this.
_PROPOSAL_BAND, _PROPOSAL_GAIN = 0.07, 1.0
_USUAL_COSINE = 0.88
_UNCLEAR, _CLEAR = 0.62, 0.8
_VETO = 3.0  # The confidence is at most this many times the network's.


def choices(scores: Tensor, response: Tensor, thermal: Tensor) -> Tensor:
    """(rows, 144): how good a choice each cell is, by its `scores` and the filter's `response` (rows, 1, 12, 12)."""
    prior = outer(torch.exp(-0.5 * (cell_places(scores) / _PRIOR_WIDTH) ** 2).expand(2, -1))
    # A usual peak counts as much as a usual score does in the other camera.
    return scores + thermal * ((0.6 * prior * response).flatten(1).relu() - 0.99 * scores)


def box(
    decided: Tensor, proposed: Tensor, prior: Tensor, edge_step: Tensor, trend: Tensor, pixels: Tensor, thermal: Tensor
) -> Tensor:
    """(rows, 4), from the network's last box, its cells' proposal, and the filter's box.

    edge_step: (rows, 2), of log scale and log shape. trend: (rows, 1), the running mean of the former.
    pixels: (rows, 2), the target's size in the camera's own.
    """
    fineness = 2 / (2 + (_SMALL_AREA / (pixels[:, :1] * pixels[:, 1:])) ** 2)
    scale, shape = fineness * (_SCALE_GAIN * edge_step[:, :1] + trend), fineness * _SHAPE_GAIN * edge_step[:, 1:]
    scale = scale + _agreed((decided - prior)[:, 2:] - scale, _DEAD_BAND)
    # The network holds a small target near its first size, so a zoom on one shows only in the proposal.
    scale = scale + _PROPOSAL_GAIN * _agreed((proposed - prior)[:, 2:] - scale, _PROPOSAL_BAND).relu()
    own = prior + functional.pad(torch.cat([scale + shape, scale - shape], 1), (2, 0))
    return decided + thermal * (own - decided)


def verdicts(decided: Tensor, peak: Tensor, cosine: Tensor, thermal: Tensor) -> Tensor:
    """(rows, 2): confidence and clarity, from the network's, the filter's `peak` and the edges' `cosine`."""
    likeness = (peak.clamp(0, 1.2) * (cosine / _USUAL_COSINE).clamp(0, 1.2)).sqrt().clamp_max(1)
    confidence = torch.minimum(likeness, _VETO * decided[:, :1])
    clarity = ((confidence - _UNCLEAR) / (_CLEAR - _UNCLEAR)).clamp(0, 1)
    return decided + thermal * (torch.cat([confidence, clarity], 1) - decided)


def _agreed(changes: Tensor, band: float) -> Tensor:
    """(rows, 1): how far both of `changes` (rows, 2) pass `band`, the same way.

    A neighbour widens the network's box and cold legs lower it, but a zoom changes both sides.
    """
    return (changes.amin(1, keepdim=True) - band).relu() - (-changes.amax(1, keepdim=True) - band).relu()
