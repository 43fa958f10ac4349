"""MobileNetV4-Conv-Small up to stride 16, with its batch normalisation folded into the convolutions.

Its early convolutions are dense, which a CPU runs near its peak. The modules have timm's names.
"""

from collections import OrderedDict

import torch
from torch import Tensor, nn


def in_float32(like: Tensor) -> torch.autocast:
    """Training may convolve in 16 bits, which places and spectra would not bear."""
    return torch.autocast("cuda" if like.is_cuda else "cpu", enabled=False)


class _StridedDepthwise(nn.Conv2d):
    """On a CPU, its gradient takes 30 times as long in 16 bits."""

    def forward(self, features: Tensor) -> Tensor:
        with in_float32(features):
            return super().forward(features.float())


def _layer(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1, relu: bool = True
) -> nn.Module:
    kind = _StridedDepthwise if stride > 1 and groups > 1 else nn.Conv2d
    parts: dict[str, nn.Module] = {"conv": kind(inputs, outputs, kernel, stride, kernel // 2, groups=groups)}
    return nn.Sequential(OrderedDict(parts | ({"relu": nn.ReLU(inplace=True)} if relu else {})))


class Bottleneck(nn.Sequential):
    """`first` and `middle` are the kernels of the depthwise convolutions around the expansion, or 0 for none."""

    def __init__(self, inputs: int, expanded: int, first: int, middle: int, stride: int = 1) -> None:
        super().__init__()
        self._residual = stride == 1
        if first:
            self.dw_start = _layer(inputs, inputs, first, groups=inputs, relu=False)
        self.pw_exp = _layer(inputs, expanded)
        if middle:
            self.dw_mid = _layer(expanded, expanded, middle, stride, expanded)
        self.pw_proj = _layer(expanded, Backbone.channels[-1], relu=False)

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features) if self._residual else super().forward(features)


class Backbone(nn.Module):
    channels = (64, 96)

    def __init__(self) -> None:
        super().__init__()
        self.stem = _layer(3, 32, 3, 2)
        self.blocks = nn.ModuleList(
            [
                nn.Sequential(_layer(32, 32, 3, 2), _layer(32, 32)),
                nn.Sequential(_layer(32, 96, 3, 2), _layer(96, 64)),
                nn.Sequential(
                    Bottleneck(64, 192, 5, 5, 2),
                    *(Bottleneck(96, 192, 0, 3) for _ in range(4)),
                    Bottleneck(96, 384, 3, 0),
                ),
            ]
        )

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Features at strides 8 and 16 of crops (rows, 3, S, S). Cell i is centred on pixel i times its stride."""
        fine = self.blocks[1](self.blocks[0](self.stem(crops)))
        return fine, self.blocks[2](fine)
