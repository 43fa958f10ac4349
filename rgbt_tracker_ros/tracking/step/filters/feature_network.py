"""The small CNNs that turn crops into features, and the ways to fuse them."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rgbt_tracker_ros.schema import Settings, setting

_NOISE_ENERGY = 0.03


@dataclass(frozen=True)
class Architecture(Settings):
    """The shape of a `FeatureNetwork`. Weights files record it."""

    backbone: str = setting("strided", "dcfnet is the paper's CNN, at stride 1", choices=("strided", "dcfnet"))
    width: int = setting(8, "Channels of the hidden layer", 4, 256)
    channels: int = setting(8, "Feature channels of each camera", 1, 256)
    fusion: str = setting("concatenate", "How features are fused", choices=("concatenate", "average", "dff"))
    shared: bool = setting(False, "One CNN serves both cameras")


def build_backbone(architecture: Architecture, inputs: int) -> nn.Sequential:
    """A CNN from (N, inputs, S, S) to (N, channels, S / stride, S / stride), centred on its cells."""
    width, channels = architecture.width, architecture.channels
    if architecture.backbone == "dcfnet":
        return nn.Sequential(
            nn.Conv2d(inputs, width, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, channels, 3, padding=1),
            nn.LocalResponseNorm(5, alpha=1e-4, beta=0.75, k=1.0),
        )
    # A cell sees 10 pixels, a third of the target. Deeper nets see the background too, and drift on to it.
    return nn.Sequential(
        nn.Conv2d(inputs, width, 4, stride=2, padding=1),
        nn.ReLU(inplace=True),
        nn.Conv2d(width, channels, 4, stride=2, padding=1),
        BlockNorm(),
    )


class BlockNorm(nn.Module):
    """Divides each cell by the contrast of its 3 x 3 block, so that a bright neighbour does not outshine the target."""

    def forward(self, features: Tensor) -> Tensor:
        features = features.contiguous()  # Summing over so few channels is slow while they are innermost.
        energy = nn.functional.avg_pool2d(features.square().sum(1, keepdim=True), 3, 1, 1)
        return features * (energy + _NOISE_ENERGY).rsqrt()


class FeatureNetwork(nn.Module):
    """One CNN for each camera."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.stride = 1 if architecture.backbone == "dcfnet" else 4
        self.rgb = build_backbone(architecture, 3)
        self.thermal = None if architecture.shared else build_backbone(architecture, 1)
        channels = architecture.channels
        self.gate = nn.Linear(channels, 2 * channels) if architecture.fusion == "dff" else None

    def forward(self, camera: str, crops: Tensor) -> Tensor:
        """Features (N, channels, cells, cells) of conditioned crops (N, 3 or 1, S, S), S = cells * stride."""
        if camera == "thermal" and self.thermal is not None:
            return self.thermal(crops)
        return self.rgb(crops.expand(-1, 3, -1, -1))

    def fuse(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        """Both cameras' features as one tensor: (N, 2 * channels, ...) if concatenated, else (N, channels, ...)."""
        if self.architecture.fusion == "concatenate":
            return torch.cat([rgb, thermal], 1)
        if self.gate is None:
            return (rgb + thermal) / 2
        shares = self.gate((rgb + thermal).mean((2, 3))).unflatten(1, (2, -1)).softmax(1)[..., None, None]
        return shares[:, 0] * rgb + shares[:, 1] * thermal
