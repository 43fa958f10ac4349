"""The correlation filter of the RGB-T paper (eq. 1, 2 and 4)."""

import torch
from torch import Tensor

from rgbt_tracker_ros.tracking.step.filters.fourier import Grid, real_inner
from rgbt_tracker_ros.tracking.step.sampling import blend
from rgbt_tracker_ros.tracking.step.state import State


class RidgeFilter:
    """Ridge regression at each frequency, on running averages of its numerator and denominator."""

    def __init__(self, grid: Grid, weight: float) -> None:
        self._grid, self._weight = grid, weight

    def start(self, features: Tensor, label: Tensor, target: Tensor, mask: Tensor) -> State:
        state = {"template": features, "power": real_inner(features, features)}
        return state | self.solve(state, label, target, mask)

    def learn(self, state: State, features: Tensor, rate: Tensor) -> State:
        power = blend(state["power"], real_inner(features, features), rate)
        return {"template": blend(state["template"], features, rate), "power": power}

    def solve(self, state: State, label: Tensor, target: Tensor, mask: Tensor) -> State:
        real_label = torch.narrow(label, -3, 0, 1)
        return {"filter": state["template"] * (real_label / (state["power"] + self._weight))}
