"""Exporting a function of the step to ONNX, and keeping the result for the next start."""

import hashlib
import inspect
import io
import logging
import os
import tempfile
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn

from rgbt_tracker_ros import tracking
from rgbt_tracker_ros.tracking.runner import Arrays, Function
from rgbt_tracker_ros.tracking.step.step import Step

CHANGED = "new_"  # starts the name of each output that is an entry of the state
_OPSET = 16
_KEPT_FILES = 64

logger = logging.getLogger(__name__)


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


def cached(description: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for this description and this code, from the user's cache if it is there."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rgbt_tracker_ros")
    key = hashlib.sha256(repr((description, _code_hash(), torch.__version__)).encode()).hexdigest()[:24]
    # The name ends with the content's hash, so that a file that a power cut spoilt is passed over.
    for path in folder.glob(f"{key}-*.onnx"):
        if path.name == _file_name(key, model := path.read_bytes()):
            return model
    model = make()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as partial:
            partial.write(model)
        Path(partial.name).replace(folder / _file_name(key, model))
        for path in sorted(folder.iterdir(), key=os.path.getmtime)[:-_KEPT_FILES]:
            path.unlink()
    except OSError as error:
        logger.warning("The compiled step cannot be kept, so each start compiles it: %s", error)
    return model


def _file_name(key: str, model: bytes) -> str:
    return f"{key}-{hashlib.sha256(model).hexdigest()[:8]}.onnx"


@cache
def _code_hash() -> str:
    sources = [*sorted(Path(tracking.__file__).parent.rglob("*.py")), Path(__file__)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
