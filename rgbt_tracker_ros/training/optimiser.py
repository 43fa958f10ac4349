"""SOAP: Adam in the eigenbasis of each layer's gradient covariance (Vyas et al., 2024)."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_MEMORY = 0.98
_REFRESH_STEPS = 20
_SIDES = ("rows", "columns")


class Soap(torch.optim.Optimizer):
    """Neighbouring pixels and colours are so correlated that Adam alone learns a small CNN's filters slowly."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    update = _update(self.state[parameter], parameter.grad.reshape(len(parameter), -1))
                    parameter.mul_(1 - group["lr"] * group["weight_decay"])
                    parameter.sub_(update.view(parameter.shape), alpha=group["lr"])


def _update(state: dict[str, Tensor], gradient: Tensor) -> Tensor:
    factors = gradient, gradient.T
    if not state:
        state.update(step=torch.zeros(()), mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        for side, factor in zip(_SIDES, factors, strict=True):
            state[f"{side}_covariance"] = factor.new_zeros(len(factor), len(factor))
            state[f"{side}_basis"] = torch.linalg.eigh((factor @ factor.T).double())[1].flip(1).float().contiguous()
    step = int(state["step"].add_(1))
    for axis, (side, factor) in enumerate(zip(_SIDES, factors, strict=True)):
        covariance, basis = state[f"{side}_covariance"].addmm_(factor, factor.T, beta=_MEMORY), state[f"{side}_basis"]
        if 1 < step < 6 or step % _REFRESH_STEPS == 0:
            # One power iteration, with the directions kept in the order of their eigenvalues.
            turned = covariance @ basis
            order = (basis * turned).sum(0).argsort(descending=True)
            state["square"] = state["square"].index_select(axis, order)
            basis.copy_(torch.linalg.qr(turned[:, order])[0])

    rows, columns = state["rows_basis"], state["columns_basis"]
    mean = state["mean"].lerp_(gradient, 1 - _MOMENTUM) / (1 - _MOMENTUM**step)
    square = state["square"].lerp_((rows.T @ gradient @ columns).square(), 1 - _MEMORY) / (1 - _MEMORY**step)
    # When the basis turns, old momentum can land on a direction that has no variance yet.
    return rows @ ((rows.T @ mean @ columns) / (square.sqrt() + 1e-8)).clamp_(-1, 1) @ columns.T
