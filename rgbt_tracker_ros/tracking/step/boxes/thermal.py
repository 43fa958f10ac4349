"""How much more the filter leads in a thermal camera.

Warm things look alike to the box network, which has seen few real ones: in a crowd it passes to a neighbour, and it
takes the warmest part for the whole. There the filter chooses the place and the edges give the size, unless the
network sees the whole target grow or shrink. `thermal` is (rows, 1): 1 for such a camera, and 0 for a colour one.
"""

import torch
from torch import Tensor
from torch.nn import functional

from rgbt_tracker_ros.tracking.step.boxes.box_network import cell_places
from rgbt_tracker_ros.tracking.step.sampling import outer

_PRIOR_WIDTH = 0.375  # Sigma of the motion prior, as a share of the crop.
# Over 1, as the edges' step is damped and a steady target skips frames.
_SCALE_GAIN, _SHAPE_GAIN, _MOMENTUM = 1.8, 1.3, 2.5
# Areas in pixels. Under the first, a target's edges are mostly blur and noise; under the second, it is a point.
_SMALL, _POINT = 900.0, 64.0
_STEP_NOISE, _TREND_NOISE, _ZOOM_GAIN = 0.008, 0.002, 2.0
_DEAD_BAND = 0.03  # Of log size: the network's changes count beyond this.
_USUAL_COSINE = 0.88
_UNCLEAR, _CLEAR = 0.62, 0.8
_VOUCHING, _VOUCHED = 0.75, 0.7  # The network's clarity from which it lifts the confidence, and by how much at most.
_VETO = 3.0  # The confidence is at most this many times the network's.


def choices(scores: Tensor, response: Tensor, thermal: Tensor) -> Tensor:
    """(rows, 144): how good a choice each cell is, by its `scores` and the filter's `response` (rows, 1, 12, 12)."""
    prior = outer(torch.exp(-0.5 * (cell_places(scores) / _PRIOR_WIDTH) ** 2).expand(2, -1))
    # A usual peak counts as much as a usual score does in the other camera.
    return scores + thermal * ((0.6 * prior * response).flatten(1).relu() - 0.99 * scores)


def box(decided: Tensor, prior: Tensor, edge_step: Tensor, trend: Tensor, pixels: Tensor, thermal: Tensor) -> Tensor:
    """(rows, 4), from the network's box and the filter's.

    edge_step: (rows, 2), of log scale and log shape. trend: (rows, 1), the running mean of the former.
    pixels: (rows, 2), the target's size in the camera's own.
    """
    (scale, shape), area = edge_step.split(1, 1), pixels[:, :1] * pixels[:, 1:]
    fineness = 2 / (2 + (_SMALL / area) ** 2)
    # Noise comes and goes, but a zoom lasts, so there even a small target's edges count.
    lasting = _agreed(torch.cat([scale / _STEP_NOISE, trend / _TREND_NOISE], 1), 1).abs().clamp_max(1) * (area > _POINT)
    scale = (fineness + _ZOOM_GAIN * (1 - fineness) * lasting) * (_SCALE_GAIN * scale + _MOMENTUM * trend)
    # A neighbour widens the network's box and cold legs lower it, but a zoom changes both sides.
    scale = scale + _agreed((decided - prior)[:, 2:] - scale, _DEAD_BAND)
    shape = fineness * _SHAPE_GAIN * shape
    own = prior + functional.pad(torch.cat([scale + shape, scale - shape], 1), (2, 0))
    return decided + thermal * (own - decided)


def verdicts(decided: Tensor, peak: Tensor, cosine: Tensor, thermal: Tensor) -> Tensor:
    """(rows, 2): confidence and clarity, from the network's, the filter's `peak` and the edges' `cosine`."""
    likeness = (peak.clamp(0, 1.2) * (cosine / _USUAL_COSINE).clamp(0, 1.2)).sqrt().clamp_max(1)
    # A stride makes the target less like itself too, and the network can tell that from an occluder.
    vouched = ((decided[:, 1:] - _VOUCHING) / (1 - _VOUCHING)).relu()
    confidence = torch.minimum(likeness + _VOUCHED * vouched * (1 - likeness), _VETO * decided[:, :1])
    clarity = ((torch.minimum(likeness, confidence) - _UNCLEAR) / (_CLEAR - _UNCLEAR)).clamp(0, 1)
    return decided + thermal * (torch.cat([confidence, clarity], 1) - decided)


def _agreed(changes: Tensor, band: float) -> Tensor:
    """(rows, 1): how far both of `changes` (rows, 2) pass `band`, the same way."""
    return (changes.amin(1, keepdim=True) - band).relu() - (-changes.amax(1, keepdim=True) - band).relu()
