"""The correlation filter of the RGB-T paper (eq. 1, 2 and 4)."""

import torch
from torch import Tensor

from rgbt_tracker_ros.tracking.fourier import Grid, blend_, inner


class RidgeFilter:
    """Ridge regression at each frequency, on running averages of its numerator and denominator."""

    def __init__(self, grid: Grid, channels: int, weight: float) -> None:
        self._grid, self._weight = grid, weight
        self.features = grid.zeros(channels)
        self._power = torch.zeros_like(grid.roughness)
        self._label = torch.zeros_like(grid.roughness)
        self.spectrum = grid.zeros(channels)
        self.figures = grid.window.new_zeros(0)

    def start(self, features: Tensor, label: Tensor, target: tuple[float, float], mask: Tensor) -> None:
        self._label.copy_(label)
        self.learn(features, mask.new_ones(()))
        self.refit(mask)

    def learn(self, features: Tensor, rate: Tensor) -> None:
        blend_(self.features, features, rate)
        self._power.lerp_(inner(features, features).real, rate)

    def refit(self, mask: Tensor) -> None:
        torch.mul(self.features, self._label / (self._power + self._weight), out=self.spectrum)
