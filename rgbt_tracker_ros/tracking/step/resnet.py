"""The first stages of ResNet-18, for pretrained features."""

import torch
from torch import Tensor, nn


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            self.downsample = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))

    def forward(self, features: Tensor) -> Tensor:
        inner = self.bn1(self.conv1(features)).relu_()
        return (self.bn2(self.conv2(inner)) + self.downsample(features)).relu_()


class ResNet18(nn.Module):
    """The stem, layer1 and layer2, under the names that published weights use."""

    stride = 8
    channels = 128

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(_Block(64, 64, 1), _Block(64, 64, 1))
        self.layer2 = nn.Sequential(_Block(64, 128, 2), _Block(128, 128, 1))

    def forward(self, crops: Tensor) -> Tensor:
        """Features (N, 128, S / 8, S / 8) of conditioned crops (N, 3 or 1, S, S). Cell i is centred on pixel 8 i."""
        stem = self.bn1(self.conv1(crops.expand(-1, 3, -1, -1))).relu_()
        return self.layer2(self.layer1(torch.nn.functional.max_pool2d(stem, 3, 2, 1)))
