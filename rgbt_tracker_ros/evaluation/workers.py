"""Tasks in parallel processes. One that crashes its process costs only itself."""

import multiprocessing
import signal
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any

import cv2
import torch

from rgbt_tracker_ros.evaluation.outcome import Failure, Outcome
from rgbt_tracker_ros.evaluation.task import Task

Progress = Callable[[int, float], None]  # a task's index, and its share that is done
_PROGRESS_STEP = 0.01


def perform_all(
    tasks: Sequence[Task], jobs: int, threads: int, progress: Progress
) -> Generator[tuple[int, Outcome | Failure], None, None]:
    """Each task's index and result, as it ends. One job runs in this process. Each job has `threads` threads."""
    if min(jobs, len(tasks)) > 1:
        with tempfile.TemporaryDirectory(prefix="rgbt_tracker_") as scratch:  # A killed worker cannot clean up.
            yield from _in_parallel(tasks, jobs, threads, scratch, progress)
        return
    before = torch.get_num_threads(), cv2.getNumThreads()
    _set_threads(threads, threads)
    try:
        for index, task in enumerate(tasks):
            yield index, task.perform(partial(progress, index))
    finally:
        _set_threads(*before)


def _in_parallel(
    tasks: Sequence[Task], jobs: int, threads: int, scratch: str, progress: Progress
) -> Iterator[tuple[int, Outcome | Failure]]:
    context = multiprocessing.get_context("spawn")  # a fork would inherit torch's threads and CUDA's state
    waiting = deque(range(len(tasks)))
    processes: dict[Any, Any] = {}
    busy: dict[Any, int] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                pipe = next((pipe for pipe in processes if pipe not in busy), None)
                if pipe is None:
                    pipe, far_end = context.Pipe()
                    process = context.Process(target=_serve, args=(far_end, threads, scratch), daemon=True)
                    process.start()
                    far_end.close()
                    processes[pipe] = process
                busy[pipe] = waiting.popleft()
                with suppress(OSError):  # a process that has died is noticed below
                    pipe.send(tasks[busy[pipe]])
            ready: list[Any] = wait(list(busy))
            for pipe in ready:
                try:
                    message = pipe.recv()
                except (EOFError, OSError):
                    process = processes.pop(pipe)
                    process.join()
                    message = tasks[busy[pipe]].failure(f"its process died with status {process.exitcode}")
                if isinstance(message, float):
                    progress(busy[pipe], message)
                else:
                    yield busy.pop(pipe), message
    finally:
        for process in processes.values():
            process.kill()
            process.join()


def _serve(pipe: Connection, threads: int, scratch: str) -> None:
    tempfile.tempdir = scratch
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    _set_threads(threads, threads)
    told = 0.0

    def report(share: float) -> None:
        nonlocal told
        if abs(share - told) >= _PROGRESS_STEP:
            told = share
            pipe.send(float(share))

    with suppress(EOFError, OSError):  # the parent is gone
        while True:
            pipe.send(pipe.recv().perform(report))


def _set_threads(for_torch: int, for_opencv: int) -> None:
    torch.set_num_threads(for_torch)
    cv2.setNumThreads(for_opencv)
