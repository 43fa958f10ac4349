"""What the host needs of whatever runs the step. The runtimes themselves are in `runtime`."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

import numpy as np

RUNTIMES = ("auto", "torch", "onnx")
CHANGED = "new_"  # In ONNX, this starts the name of each output that is an entry of the state.

Function = Literal["start", "track", "locate", "solve"]
Arrays = Mapping[str, np.ndarray]
# The step's state in a runtime's own arrays. The host only indexes them and assigns to them.
RuntimeState = dict[str, Any]


class Row(NamedTuple):
    """One target's part of a batch: its inputs and state, or its outputs and what has changed. Each is (1, ...)."""

    arrays: Arrays
    state: RuntimeState


class StepRunner(Protocol):
    """pixels: the side of a crop. joint: the step needs a crop from every camera, if only a blank one."""

    name: str
    pixels: int
    joint: bool

    def run(self, function: Function, rows: Sequence[Row]) -> list[Row]:
        """That method of `Step`, on rows that have the same cameras."""


Result = TypeVar("Result")
# One target's work. It yields the rows that it needs of the step and is sent the answers, so targets can share batches.
Task = Generator[tuple[Function, list[Row]], list[Row], Result]


def run_tasks(runner: StepRunner, tasks: Sequence[Task[Result]]) -> list[Result]:
    """Run them side by side. Those that wait for the same function and cameras are answered by one call."""
    results: dict[int, Result] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(tasks)))
    while answers:
        batches: dict[tuple[Function, tuple[str, ...]], dict[int, list[Row]]] = {}
        for index, answer in answers.items():
            try:
                function, rows = tasks[index].send(answer)
            except StopIteration as end:
                results[index] = end.value
            else:
                batches.setdefault((function, tuple(rows[0].arrays)), {})[index] = rows
        answers = {}
        for (function, _), asked in batches.items():
            answered = iter(runner.run(function, [row for rows in asked.values() for row in rows]))
            answers |= {index: [next(answered) for _ in rows] for index, rows in asked.items()}
    return [results[index] for index in range(len(tasks))]
