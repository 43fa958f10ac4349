"""How much more the filter leads in a thermal camera.

Warm things look alike to the box network, which has seen few real ones: in a crowd it passes to a neighbour, and it
takes the warmest part for the whole. There the filter chooses the place and the measured changes give the size, unless
the network sees the whole target grow or shrink. `thermal` is (rows, 1): 1 for such a camera, and 0 for a colour one.
`ruled` is that, less the say of a network that has learnt the rig's own video.
"""

import torch
from torch import Tensor

from rgbt_tracker_ros.tracking.box import POINT_AREA
from rgbt_tracker_ros.tracking.step.boxes.box_network import cell_places
from rgbt_tracker_ros.tracking.step.sampling import blend, outer

_PRIOR_WIDTH = 0.375  # Sigma of the motion prior, as a share of the crop.
# Over 1, as the edges' step is damped and a steady target skips frames.
_SCALE_GAIN, _SHAPE_GAIN, _MOMENTUM = 1.8, 1.3, 1.5
_ANCHOR = 0.3  # The first edges' share. Without it, the steps' errors add up in a long run.
_SMALL = 900.0  # Pixels. Under this area, a target's edges are mostly blur and noise.
_CHANCE, _PROOF = 0.04, 0.1  # The shares of a frame's change that a growth explains by chance, and when it is real.
_BLURRED_SHARE = 1 / 3  # Blur hides the growth of a small target, but leaves this much.
_DEAD_BAND = 0.03  # Of log size: the network's changes count beyond this.
_COLLAPSE, _SHRINK_SHARE = 0.3, 0.2  # A shrinking by less may be to the warmest part, and counts by this share.
_USUAL_COSINE = 0.88
_UNCLEAR, _CLEAR = 0.62, 0.8
_VOUCHING, _VOUCHED = 0.75, 0.7  # The network's clarity from which it lifts the confidence, and by how much at most.
_VETO = 3.0  # The confidence is at most this many times the network's.


def filter_leads(area: Tensor, ruled: Tensor) -> Tensor:
    """(rows, 1): the filter's share of the place. The network is better with points, which its scenes draw well."""
    return ruled * (area > POINT_AREA)


def choices(scores: Tensor, response: Tensor, leads: Tensor) -> Tensor:
    """(rows, 144): how good a choice each cell is, by its `scores` and the filter's `response` (rows, 1, 12, 12)."""
    prior = outer(torch.exp(-0.5 * (cell_places(scores) / _PRIOR_WIDTH) ** 2).expand(2, -1))
    # A usual peak counts as much as a usual score does in the other camera.
    return scores + leads * ((0.6 * prior * response).flatten(1).relu() - 0.99 * scores)


def step(
    decided: Tensor, edges: Tensor, trend: Tensor, growth: Tensor, area: Tensor, leads: Tensor, ruled: Tensor
) -> Tensor:
    """(rows, 4): the step from the filter's box, in place of the one that the network `decided`.

    edges: (rows, 2, 2), the steps of log scale and log shape by the first and the recent ones.
    trend: (rows, 1), the running mean of the recent ones' scale.
    growth: (rows, 2, 2), see `Growth.measure`. area: (rows, 1), the target's, in the camera's own pixels.
    leads: see `filter_leads`.
    """
    (shift, sides), (scale, shape) = decided.split(2, 1), (_ANCHOR * edges[:, 0] + edges[:, 1]).split(1, 1)
    own, around = growth[..., 0].split(1, 1)
    proven, proven_around = ((growth[..., 1] - _CHANCE) / (_PROOF - _CHANCE)).clamp(0, 1).split(1, 1)
    scale = blend(_SCALE_GAIN * scale + _MOMENTUM * trend, own, proven)
    # A small target follows the camera's zoom, which its surroundings show.
    zoom = proven_around * _agreed(torch.cat([around, own / _BLURRED_SHARE], 1), 0, 0)
    fineness = 2 / (2 + (_SMALL / area) ** 2)
    scale, shape = blend(zoom, scale, fineness), fineness * _SHAPE_GAIN * shape
    # A neighbour widens the network's box and cold legs lower it, but a zoom changes both sides.
    wary, trusting = (_agreed(sides - scale, _DEAD_BAND, down) for down in (_COLLAPSE, _DEAD_BAND))
    scale = scale + blend(wary, trusting, _SHRINK_SHARE * fineness)
    sides = blend(sides, torch.cat([scale + shape, scale - shape], 1), ruled)
    return torch.cat([shift * (1 - leads), sides], 1)


def verdicts(decided: Tensor, peak: Tensor, cosine: Tensor, thermal: Tensor) -> Tensor:
    """(rows, 2): confidence and clarity, from the network's, the filter's `peak` and the edges' `cosine`."""
    likeness = (peak.clamp(0, 1.2) * (cosine / _USUAL_COSINE).clamp(0, 1.2)).sqrt().clamp_max(1)
    # A stride makes the target less like itself too, and the network can tell that from an occluder.
    vouched = ((decided[:, 1:] - _VOUCHING) / (1 - _VOUCHING)).relu()
    confidence = torch.minimum(likeness + _VOUCHED * vouched * (1 - likeness), _VETO * decided[:, :1])
    clarity = ((torch.minimum(likeness, confidence) - _UNCLEAR) / (_CLEAR - _UNCLEAR)).clamp(0, 1)
    return blend(decided, torch.cat([confidence, clarity], 1), thermal)


def _agreed(changes: Tensor, up: float, down: float) -> Tensor:
    """(rows, 1): how far both of `changes` (rows, 2) are above `up`, or below minus `down`."""
    return (changes.amin(1, keepdim=True) - up).relu() - (-changes.amax(1, keepdim=True) - down).relu()
