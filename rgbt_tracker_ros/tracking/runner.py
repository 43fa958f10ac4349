"""What the host needs of whatever runs the step. The runtimes themselves are in `runtime`."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol

import numpy as np

RUNTIMES = ("auto", "torch", "onnx")

Function = Literal["start", "track", "locate", "solve"]
Arrays = Mapping[str, np.ndarray]
# The step's state in a runtime's own arrays. The host only indexes them and assigns to them.
RuntimeState = dict[str, Any]


class StepRunner(Protocol):
    """pixels: the side of a crop. joint: the step needs a crop from every camera, if only a blank one."""

    name: str
    pixels: int
    joint: bool

    def run(self, function: Function, inputs: Arrays, state: RuntimeState) -> tuple[Arrays, RuntimeState]:
        """That method of `Step`."""
