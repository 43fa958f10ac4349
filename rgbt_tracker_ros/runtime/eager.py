"""The step in torch, one operator at a time."""

import torch

from rgbt_tracker_ros.tracking.runner import Arrays, Function, RuntimeState
from rgbt_tracker_ros.tracking.step.step import Step


class TorchRunner:
    name = "torch"

    def __init__(self, step: Step) -> None:
        self.step, self.pixels, self.joint = step, step.pixels, step.joint

    def run(self, function: Function, inputs: Arrays, state: RuntimeState) -> tuple[Arrays, RuntimeState]:
        with torch.no_grad():
            tensors = {name: torch.from_numpy(array).to(self.step.device) for name, array in inputs.items()}
            outputs, changes = getattr(self.step, function)(tensors, state)
            return {name: tensor.cpu().numpy() for name, tensor in outputs.items()}, changes
