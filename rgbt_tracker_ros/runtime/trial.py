"""Choosing between the CPU and CUDA, by trying both on a made-up frame."""

import time
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.runtime.blueprint import Blueprint
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.registry import TRACKERS
from rgbt_tracker_ros.tracking.runner import Function, StepRunner, run_tasks
from rgbt_tracker_ros.tracking.targets.appearance import Appearance, Place
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage, Images

_BOX = Box(48, 44, 32, 40)
_FRAMES = 8  # Enough for each filter to be solved.
_TOLERANCE = 0.5  # Pixels; and tenths of a confidence or a peak.


class Choice(NamedTuple):
    cuda: bool
    reason: str


def choose(blueprint: Blueprint, cpu: StepRunner, cuda: Callable[[], StepRunner], rows: int) -> Choice:
    """The faster for batches of so many `rows`, unless CUDA fails or its answers are not the CPU's."""
    expected, cpu_ms = _try(blueprint, cpu, rows)
    try:
        answers, cuda_ms = _try(blueprint, cuda(), rows)
    except Exception as error:  # A driver, a build or a graph can fail in any way, and the CPU will do.
        return Choice(False, f"CUDA failed: {type(error).__name__}: {' '.join(str(error).split())[:200]}")
    if not (gap := np.abs(answers - expected).max()) <= _TOLERANCE:
        return Choice(False, f"CUDA's answer is off the CPU's by {gap:.2g}, where {_TOLERANCE} is allowed")
    return Choice(cuda_ms < cpu_ms, f"the step takes {cpu_ms:.1f} ms on the CPU and {cuda_ms:.1f} on CUDA, which agree")


def _try(blueprint: Blueprint, runner: StepRunner, rows: int) -> tuple[np.ndarray, float]:
    """Each frame's box, confidence and peak, and the median milliseconds of a frame."""
    cameras, settings = TRACKERS[blueprint.name].cameras, blueprint.own_settings
    appearance, answers, seconds = Appearance(runner, cameras, cameras[0], _BOX), [], []
    appearance.start(_images(cameras, 0), _BOX, settings)
    functions: tuple[Function, ...] = ("locate", "track") if blueprint.boxes else ("track",)
    for index in range(1, _FRAMES + 1):
        places, began = [Place(_images(cameras, index), _BOX.moved(index - 2, 1))] * rows, time.perf_counter()
        for function in functions:
            found = run_tasks(runner, [appearance.localise(places, settings, function)])[0][-1]
            answers.append([*found.box, 10 * found.confidence, 10 * found.peak])
        seconds.append(time.perf_counter() - began)
        appearance.update(found, 0.0, settings)
        run_tasks(runner, [appearance.refit()])
    return np.array(answers), 1000 * float(np.median(seconds))


def _images(cameras: tuple[str, ...], index: int) -> Images:
    """A bright, patterned target that has moved `index` pixels to the right."""
    picture = cv2.resize(np.random.default_rng(0).integers(0, 100, (16, 16, 3), np.uint8), (128, 128))
    picture[44:84, 48:80] += 120
    picture = np.roll(picture, index, 1)
    frame = Frame(picture, picture[..., 0])
    return {name: CameraImage(frame, name, image) for name, image in frame.images(cameras).items()}
