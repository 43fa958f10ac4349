"""MobileNetV3-Small up to stride 16, with its batch normalisation folded into the convolutions."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class BlockShape(NamedTuple):
    """squeezed: channels of the squeeze-and-excite gate, or 0 for none."""

    inputs: int
    expanded: int
    outputs: int
    kernel: int
    stride: int
    squeezed: int
    hard_swish: bool


STAGES = (
    (BlockShape(16, 16, 16, 3, 2, 8, False),),
    (BlockShape(16, 72, 24, 3, 2, 0, False), BlockShape(24, 88, 24, 3, 1, 0, False)),
    (
        BlockShape(24, 96, 40, 5, 2, 24, True),
        BlockShape(40, 240, 40, 5, 1, 64, True),
        BlockShape(40, 240, 40, 5, 1, 64, True),
    ),
    (BlockShape(40, 120, 48, 5, 1, 32, True), BlockShape(48, 144, 48, 5, 1, 40, True)),
)


class InvertedResidual(nn.Module):
    def __init__(self, shape: BlockShape) -> None:
        super().__init__()
        inputs, expanded, outputs, kernel, stride, squeezed, hard_swish = shape
        self._activation = functional.hardswish if hard_swish else functional.relu
        self._residual = stride == 1 and inputs == outputs
        self.expand = nn.Conv2d(inputs, expanded, 1) if expanded != inputs else None
        self.depthwise = nn.Conv2d(expanded, expanded, kernel, stride, kernel // 2, groups=expanded)
        self.gate = None
        if squeezed:
            reduce, restore = nn.Conv2d(expanded, squeezed, 1), nn.Conv2d(squeezed, expanded, 1)
            self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), reduce, nn.ReLU(), restore, nn.Hardsigmoid())
        self.project = nn.Conv2d(expanded, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        inner = features if self.expand is None else self._activation(self.expand(features))
        inner = self._activation(self.depthwise(inner))
        inner = self.project(inner if self.gate is None else inner * self.gate(inner))
        return features + inner if self._residual else inner


class Trunk(nn.Module):
    channels = (16, 24, 48)

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 16, 3, 2, 1)
        self.stages = nn.ModuleList(nn.Sequential(*map(InvertedResidual, stage)) for stage in STAGES)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Features at strides 4, 8 and 16 of conditioned crops (N, 3 or 1, S, S)."""
        weight = self.stem.weight if crops.shape[1] == 3 else self.stem.weight.sum(1, keepdim=True)
        stem = functional.conv2d(crops, weight, self.stem.bias, 2, 1).contiguous(memory_format=torch.channels_last)
        fine = self.stages[0](functional.hardswish(stem))
        middle = self.stages[1](fine)
        return fine, middle, self.stages[3](self.stages[2](middle))
