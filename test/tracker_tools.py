"""Scenes and settings that the tests of the trackers and of their runtimes share."""

import functools

import cv2
import numpy as np
import pytest

from rgbt_tracker_ros import Frame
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


def texture(seed, width, height, blur=2.0):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(height, width, 3)), None, blur)
    return noise / noise.std()


@functools.cache
def _backdrop():
    return texture(0, 320, 240, 4.0)


def stage(*actors, pan=0):
    """A frame of a faint backdrop, moved `pan` pixels to the right, with (look, box) actors on it."""
    image = 70 + 6 * np.roll(_backdrop(), pan, 1)
    for look, box in actors:
        scale_x, scale_y = box.width / look.shape[1], box.height / look.shape[0]
        matrix = np.array([[scale_x, 0, box.x + (scale_x - 1) / 2], [0, scale_y, box.y + (scale_y - 1) / 2]])
        alpha, colours = (cv2.warpAffine(layer, matrix, (320, 240)) for layer in (np.ones_like(look), 170 + 35 * look))
        image = image * (1 - alpha) + colours
    rgb = (image + stage.random.normal(0, 1, image.shape)).clip(0, 255).astype(np.uint8)
    return Frame(rgb, rgb[..., 1].copy())


LOOK = texture(1, 32, 32, 3.0)
