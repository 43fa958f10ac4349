"""Exporting a function of the step to ONNX."""

import inspect
import io
import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn

from rgbt_tracker_ros.tracking.runner import CHANGED, Arrays, Function
from rgbt_tracker_ros.tracking.step.step import Step

_OPSET = 16


class _Positional(nn.Module):
    """A function of the step with its tensors in a row, as the exporter wants them."""

    def __init__(self, call: Callable, input_names: list[str], state_names: list[str]) -> None:
        super().__init__()
        self._call, self._input_names, self._state_names = call, input_names, state_names

    def named(self, *tensors: Tensor) -> dict[str, Tensor]:
        inputs = dict(zip(self._input_names, tensors, strict=False))
        outputs, changes = self._call(inputs, dict(zip(self._state_names, tensors[len(inputs) :], strict=True)))
        return outputs | {CHANGED + name: tensor for name, tensor in changes.items()}

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.named(*tensors).values())


def export(step: Step, function: Function, inputs: Arrays, state: Arrays) -> bytes:
    """The model, for tensors of these names and shapes. It takes only those entries of the state that it reads."""
    module = _Positional(getattr(step, function), list(inputs), list(state))
    tensors = tuple(torch.tensor(array) for array in (*inputs.values(), *state.values()))
    # The tracing exporter takes a second where the newer one takes many. Before torch 2.5 it is the only one.
    tracing = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    model = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That shapes are fixed is intended.
        names = {"input_names": [*inputs, *state], "output_names": list(module.named(*tensors))}
        torch.onnx.export(module, tensors, model, opset_version=_OPSET, **names, **tracing)  # type: ignore[arg-type]
    return model.getvalue()
