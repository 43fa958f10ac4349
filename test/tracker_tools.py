"""Scenes and settings that the tests of the trackers and of their runtimes share."""

import functools

import numpy as np
import pytest

from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.evaluation.experiments.ablation import variants
from rgbt_tracker_ros.pipeline.settings import NodeSettings

TRACKERS = ["rgbt", "ramct"]
VARIANTS = [
    pytest.param(settings, id=f"{tracker} {name}")
    for tracker in TRACKERS
    for name, settings in variants(NodeSettings(tracker=tracker)).items()
]


@functools.cache
def walk(count=40):
    return list(Scene(size=(320, 256), frames=count, hazards=False))


def follow(tracker, scene):
    """The results and their overlaps, for (frame, box) pairs."""
    tracker.init(*scene[0])
    results = [tracker.update(frame) for frame, _ in scene[1:]]
    return results, np.array([result.box.iou(box) for result, (_, box) in zip(results, scene[1:], strict=True)])
