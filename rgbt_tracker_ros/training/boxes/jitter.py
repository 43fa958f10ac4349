"""Hiding the last box from the network's cells while they train.

A crop is cut to the last box, which is nearly always right, so the cells would learn to repeat it. Their least bias
would then add up from frame to frame. In a field that is moved and zoomed, they must find where the target ends.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rgbt_tracker_ros.tracking.step.boxes.box_network import FIELD
from rgbt_tracker_ros.tracking.step.boxes.field import Field
from rgbt_tracker_ros.tracking.step.sampling import cell_centres

_SHIFT, _SCALE, _SHAPE, _MAX_ZOOM = 0.09, 0.14, 0.17, 0.5  # Deviations in target sizes and of log size; a limit.
_SHARPENING = (-0.3, 1.7)


class JitteredField(Field):
    def __init__(self, randoms: Sequence[np.random.Generator], size: Tensor) -> None:
        """One generator for each row. `size` (rows, 2) is the last box's."""
        noise = size.new_tensor(np.array([random.normal(size=5) for random in randoms]))
        self._sharpening = size.new_tensor([random.uniform(*_SHARPENING) for random in randoms])[:, None, None, None]
        self._shift = _SHIFT * noise[:, :2] * size
        self._zoom = (_SCALE * noise[:, 2:3] + _SHAPE * noise[:, 3:]).clamp(-_MAX_ZOOM, _MAX_ZOOM).exp()

    def image(self, crops: Tensor) -> Tensor:
        """Sharpened at random. Resampling blurs by an amount that tells the zoom, and the cells would read it."""
        cut = super().image(crops)
        channels, taps = cut.shape[1], cut.new_tensor([0.25, 0.5, 0.25])
        padded = functional.pad(cut, (1, 1, 1, 1), "replicate")
        blurred = functional.conv2d(padded, torch.outer(taps, taps).expand(channels, 1, 3, 3), groups=channels)
        return (cut + self._sharpening * (cut - blurred)).contiguous(memory_format=torch.channels_last)

    def pixels_across(self, resolution: Tensor) -> Tensor:
        return resolution * self._zoom[:, None]

    def cut(self, maps: Tensor, side: int, moves: bool = True) -> Tensor:
        places = 2 * (FIELD * cell_centres(side, maps) * self._zoom[..., None] + moves * self._shift[..., None])
        grid = torch.stack(torch.broadcast_tensors(places[:, 0, None, :], places[:, 1, :, None]), -1)
        cut = functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)
        return cut.contiguous(memory_format=torch.channels_last)

    def to_crop(self, boxes: Tensor) -> Tensor:
        return torch.cat([boxes[:, :2] * self._zoom + self._shift, boxes[:, 2:] + self._zoom.log()], 1)

    def from_crop(self, centre: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
        return (centre - self._shift) / self._zoom, size / self._zoom
