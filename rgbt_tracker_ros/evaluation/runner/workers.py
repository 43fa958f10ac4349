"""Tasks in parallel processes. One that crashes its process costs only itself."""

import multiprocessing
import signal
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from functools import partial
from typing import Any

import cv2
import pebble
import torch

from rgbt_tracker_ros.evaluation.runner.outcome import Failure, Outcome
from rgbt_tracker_ros.evaluation.runner.task import Task

Progress = Callable[[int, float], None]  # a task's index, and its share that is done
_PROGRESS_SECONDS = 0.2
_shares: Any = None  # In a worker: each task's share that is done, in memory that the parent reads.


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
    shares = context.RawArray("d", len(tasks))
    pool = pebble.ProcessPool(min(jobs, len(tasks)), 0, _start, (shares, threads, scratch), context)  # type: ignore[arg-type]
    try:
        waiting: dict[Any, int] = {pool.schedule(_perform, [task, index]): index for index, task in enumerate(tasks)}
        while waiting:
            for future in wait(waiting, _PROGRESS_SECONDS, FIRST_COMPLETED).done:
                index = waiting.pop(future)
                try:
                    yield index, future.result()
                except pebble.ProcessExpired as error:
                    yield index, tasks[index].failure(f"its process died with status {error.exitcode}")
            for index in (index for index in waiting.values() if shares[index]):
                progress(index, shares[index])
    finally:
        pool.stop()
        pool.join()


def _start(shares: Any, threads: int, scratch: str) -> None:
    global _shares
    _shares, tempfile.tempdir = shares, scratch
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    _set_threads(threads, threads)


def _perform(task: Task, index: int) -> Outcome | Failure:
    return task.perform(partial(_shares.__setitem__, index))


def _set_threads(for_torch: int, for_opencv: int) -> None:
    torch.set_num_threads(for_torch)
    cv2.setNumThreads(for_opencv)
