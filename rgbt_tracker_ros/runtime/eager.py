"""The step in torch, one operator at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from rgbt_tracker_ros.tracking.runner import Function, Row
from rgbt_tracker_ros.tracking.step.step import Step


class TorchRunner:
    name = "torch"

    def __init__(self, step: Step) -> None:
        self.step, self.pixels, self.joint = step, step.pixels, step.joint

    def run(self, function: Function, rows: Sequence[Row]) -> list[Row]:
        inputs = {name: np.concatenate([row.arrays[name] for row in rows]) for name in rows[0].arrays}
        with torch.no_grad(), _without_tf32():
            state = {name: torch.cat([row.state[name] for row in rows]) for name in rows[0].state}
            outputs, changes = self._run_batch(function, Row(inputs, state))
        return [
            Row(*({name: values[row : row + 1] for name, values in part.items()} for part in (outputs, changes)))
            for row in range(len(rows))
        ]

    def _run_batch(self, function: Function, batch: Row) -> Row:
        tensors = {name: torch.from_numpy(array).to(self.step.device) for name, array in batch.arrays.items()}
        outputs, changes = getattr(self.step, function)(tensors, batch.state)
        return Row({name: tensor.cpu().numpy() for name, tensor in outputs.items()}, changes)


@contextmanager
def _without_tf32() -> Iterator[None]:
    """CUDA's convolutions round to 10 bits by default, which moves boxes by pixels. Other models keep their choice."""
    cudnn: Any = torch.backends.cudnn
    # From torch 2.9 on, the older flag cannot be read once a program has set the newer one.
    flag, off = ("fp32_precision", "ieee") if hasattr(cudnn, "conv") else ("allow_tf32", False)
    before = [(each, getattr(each, flag)) for each in (getattr(cudnn, "conv", cudnn), torch.backends.cuda.matmul)]
    for backend, _ in before:
        setattr(backend, flag, off)
    try:
        yield
    finally:
        for backend, value in before:
            setattr(backend, flag, value)
