"""The processes that train together under torchrun. Without it, there is one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch

# An optimiser would import this later. Its default arguments would then keep the group's threads running into
# Python's exit, where they abort the process.
import torch.distributed.nn
from torch import Tensor, distributed

from rgbt_tracker_ros.runtime.devices import resolve_device

T = TypeVar("T")

_PATIENCE = timedelta(hours=6)  # The others wait while one process cuts clips.


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1
    local_rank: int = 0

    @property
    def leads(self) -> bool:
        """Only this process writes results and reports."""
        return self.rank == 0

    def from_leader(self, action: Callable[[], T]) -> T:
        """What `action` returns in the leading process, or the ValueError or OSError that it raises, in all."""
        if self.size == 1:
            return action()
        message: list[Any] = [None]
        if self.leads:
            try:
                message = [action()]
            except (ValueError, OSError) as error:
                message = [error]
        distributed.broadcast_object_list(message)
        if isinstance(message[0], Exception):
            raise message[0]
        return message[0]

    def in_turn(self, action: Callable[[], T]) -> T:
        """Run `action` in the leader, then once on each other machine, then in the rest, which find its files."""
        results = []
        for turn in range(3):
            if turn == (0 if self.leads else 1 if self.local_rank == 0 else 2):
                results.append(action())
            if self.size > 1:
                distributed.barrier()
        return results[0]

    def share_out(self, action: Callable[[int], T], numbers: range) -> list[T]:
        """What `action` gives for each number, in all processes. Each does its share."""
        parts = [[action(number) for number in numbers[self.rank :: self.size]]] * self.size
        if self.size > 1:
            distributed.all_gather_object(parts, parts[0])
        return [parts[index % self.size][index // self.size] for index in range(len(numbers))]

    def mean(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values / self.size


@contextmanager
def join(device: str = "auto") -> Iterator[ProcessGroup]:
    """This process's place among those that torchrun started. Each takes the GPU of its local rank."""
    place = resolve_device(device)
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield ProcessGroup(place)
        return
    local_rank = int(os.environ["LOCAL_RANK"])
    if place.type == "cuda":
        place = resolve_device(f"cuda:{local_rank}")
        torch.cuda.set_device(place)
    distributed.init_process_group("nccl" if place.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield ProcessGroup(place, distributed.get_rank(), distributed.get_world_size(), local_rank)
    finally:
        distributed.destroy_process_group()
