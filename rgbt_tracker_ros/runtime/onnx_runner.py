"""The step in ONNX Runtime, on the CPU."""

from collections.abc import Sequence
from functools import partial

import onnxruntime
import torch

from rgbt_tracker_ros.runtime import onnx_export
from rgbt_tracker_ros.runtime.eager import TorchRunner
from rgbt_tracker_ros.runtime.onnx_export import CHANGED
from rgbt_tracker_ros.tracking.runner import Arrays, Function, Row
from rgbt_tracker_ros.tracking.step.step import Step


class OnnxRunner(TorchRunner):
    """A model for each function and each set of cameras. A CPU gains nothing from a batch, so each takes one row.

    `identity` is all that the step was made from: it keys the cache of models.
    Unless it `starts_often`, `start` runs in torch, which spares its export.
    """

    name = "onnx"

    def __init__(self, step: Step, identity: object, starts_often: bool) -> None:
        super().__init__(step)
        self._identity, self._starts_often = identity, starts_often
        self._sessions: dict[tuple[str, ...], _Session] = {}

    def run(self, function: Function, rows: Sequence[Row]) -> list[Row]:
        if function == "start" and not self._starts_often:
            started = super().run(function, rows)
            return [Row(outputs, {name: each.numpy() for name, each in state.items()}) for outputs, state in started]
        key = (function, *rows[0].arrays)
        if key not in self._sessions:
            make = partial(onnx_export.export, self.step, function, *rows[0])
            self._sessions[key] = _Session(onnx_export.cached((self._identity, key), make))
        return [self._sessions[key].run({**inputs, **state}) for inputs, state in rows]


class _Session:
    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Other nodes need the cores.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    def run(self, arrays: Arrays) -> Row:
        results = self._session.run(self._outputs, {name: arrays[name] for name in self._inputs})
        outputs, changes = {}, {}
        for name, array in zip(self._outputs, results, strict=True):
            if name.startswith(CHANGED):
                changes[name.removeprefix(CHANGED)] = array
            else:
                outputs[name] = array
        return Row(outputs, changes)
