"""The step in ONNX Runtime, on the CPU."""

from functools import partial

import numpy as np
import onnxruntime
import torch

from rgbt_tracker_ros.runtime import onnx_export
from rgbt_tracker_ros.runtime.eager import TorchRunner
from rgbt_tracker_ros.runtime.onnx_export import CHANGED
from rgbt_tracker_ros.tracking.runner import Arrays, Function, RuntimeState
from rgbt_tracker_ros.tracking.step.step import Step


class OnnxRunner(TorchRunner):
    """A model for each function and each set of cameras. `start` is rare, and runs in torch.

    A CPU gains nothing from a batch, so the models take one row, and a batch is run row by row.
    `identity` is all that the step was made from: it keys the cache of models.
    """

    name = "onnx"

    def __init__(self, step: Step, identity: object) -> None:
        super().__init__(step)
        self._identity = identity
        self._sessions: dict[tuple[str, ...], _Session] = {}

    def run(self, function: Function, inputs: Arrays, state: RuntimeState) -> tuple[Arrays, RuntimeState]:
        if function == "start":
            described, started = super().run(function, inputs, state)
            return described, {name: tensor.numpy() for name, tensor in started.items()}
        if len(inputs["controls"]) > 1:
            rows = [self.run(function, _row(inputs, row), _row(state, row)) for row in range(len(inputs["controls"]))]
            outputs, changes = (
                {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
                for parts in zip(*rows, strict=True)
            )
            return outputs, changes
        key = (function, *inputs)
        if key not in self._sessions:
            make = partial(onnx_export.export, self.step, function, inputs, state)
            self._sessions[key] = _Session(onnx_export.cached((self._identity, key), make))
        return self._sessions[key].run({**inputs, **state})


class _Session:
    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Other nodes need the cores.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    def run(self, arrays: Arrays) -> tuple[Arrays, RuntimeState]:
        results = self._session.run(self._outputs, {name: arrays[name] for name in self._inputs})
        outputs, changes = {}, {}
        for name, array in zip(self._outputs, results, strict=True):
            if name.startswith(CHANGED):
                changes[name.removeprefix(CHANGED)] = array
            else:
                outputs[name] = array
        return outputs, changes


def _row(arrays: Arrays, row: int) -> dict[str, np.ndarray]:
    return {name: array[row : row + 1] for name, array in arrays.items()}
