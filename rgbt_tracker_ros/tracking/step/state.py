"""What goes into the step beside the crops."""

from typing import NamedTuple

import torch
from torch import Tensor

# All that is learnt of the targets, by name. Each tensor is (targets, cameras, ...); a joint filter's has one camera.
State = dict[str, Tensor]

_WIDTHS = (2, 2, 4, 2, 2, 1, 1, 1, 1)


class Controls(NamedTuple):
    """Each is (targets, cameras, width). They travel as one tensor, in this order.

    size: the target's last width and height, as shares of the crop.
    resolution: the camera's own pixels across the crop's width and height.
    bounds: the image's left, top, right and bottom, as shares of the crop from its centre.
    growth: the log of the width's and the height's change since the first box, limited to about 1.
    exposure: the level and the spread that the crop was normalised by.
    trust: 0 to 1, the camera's say and its share of the learning rates. 0 is for one that is absent.
    doubt: 1 for a place that is tried while searching, else 0.
    rate: the filter's learning rate.
    least_gate: the share of each learning rate that applies however low the confidence.
    """

    size: Tensor
    resolution: Tensor
    bounds: Tensor
    growth: Tensor
    exposure: Tensor
    trust: Tensor
    doubt: Tensor
    rate: Tensor
    least_gate: Tensor

    @classmethod
    def unpack(cls, packed: Tensor) -> "Controls":
        return cls(*torch.split(packed, list(_WIDTHS), -1))
