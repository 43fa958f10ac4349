"""Whole pictures as layers."""

import math

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.training.scenes import looks
from rgbt_tracker_ros.training.scenes.layers import STILL, Layer, Pose
from rgbt_tracker_ros.training.scenes.library import Library
from rgbt_tracker_ros.training.scenes.looks import Style, log_uniform
from rgbt_tracker_ros.training.scenes.pictures import Picture, read_picture, shrunk

_SMALL = 20.8  # Drawn pixels under which a target is often seen against the sky.


class Backdrops:
    """For one scene, whose target has a side of `drawn_side` pixels in its layers."""

    def __init__(self, random: np.random.Generator, library: Library, thermal: bool, drawn_side: float) -> None:
        self._random, self._library, self._thermal, self._drawn_side = random, library, thermal, drawn_side

    def any(self) -> Layer:
        random = self._random
        image = read_picture(self._library.backdrop(random, self._thermal and random.random() < 0.7).path)
        height, width = image.shape[:2]
        side = min(self._drawn_side * log_uniform(random, 0.6, 2.5), min(height, width) / 3)
        x, y = random.uniform(0.15, 0.85, 2) * (width, height)
        box = Box.from_centre(x, y, side, side)
        return self.around(image, box, flat=random.random() < (0.4 if self._drawn_side < _SMALL else 0.1))

    def without_object(self, picture: Picture, pixels: np.ndarray, box: Box) -> tuple[Layer, Style | None]:
        """The object's picture, with the object painted over by what lies beside it."""
        image = read_picture(picture.path)
        window = np.s_[int(box.y) : int(box.y + box.height), int(box.x) : int(box.x + box.width)]
        mask = np.zeros(image.shape[:2], np.uint8)
        mask[window] = cv2.resize(pixels[..., 3], mask[window].shape[::-1])
        scale = min(self._drawn_side / math.sqrt(box.area), 1.0)
        image, hole = shrunk(image, scale), cv2.dilate(shrunk(mask, scale), np.ones((3, 3), np.uint8)) > 20
        known = (~hole).astype(np.float32)
        reach = (2 * int(0.4 * scale * max(box.width, box.height)) + 3,) * 2
        around = cv2.blur(image * known[..., None], reach) / (cv2.blur(known, reach)[..., None] + 1e-4)
        shift = [round(scale * side * self._random.uniform(0.5, 1)) for side in (box.height, box.width)]
        detail = np.roll((image - around) * known[..., None], shift, (0, 1))
        image = np.where(hole[..., None], (around + detail).clip(0, 255), image).astype(np.uint8)
        layer = self.around(image, Box(*(scale * each for each in box)), flat=False, toned=False)
        if self._thermal and not picture.thermal:
            return layer, Style(self._random, mean_around(layer), False)
        return layer, None

    def around(self, image: np.ndarray, box: Box, flat: bool, toned: bool = True) -> Layer:
        """The picture around `box`, which becomes the world's unit."""
        side, (x, y) = math.sqrt(box.area), box.centre
        reach = 5 * max(box.width, box.height)
        left, top = (
            min(max(int(at - reach), 0), most - 2) for at, most in zip((x, y), image.shape[1::-1], strict=True)
        )
        window = image[top : max(int(y + reach), top + 2), left : max(int(x + reach), left + 2)]
        small = shrunk(window, self._drawn_side / side)
        scales = np.divide(small.shape[1::-1], window.shape[1::-1])
        tones = looks.backdrop_tones(self._random, self._thermal, flat)
        if not toned:
            tones = looks.changed_tones(self._random, 1 if self._thermal else 3, 0.0)
        anchor, pose = scales * (x - left, y - top), Pose(self._random, 0.0, 0.0)
        side *= math.sqrt(scales.prod())
        return Layer(looks.recoloured(small, *tones), anchor, side, pose, STILL, STILL, STILL, opaque=True)


def mean_around(layer: Layer) -> np.ndarray:
    side = max(round(3 * layer.side), 1)
    place = np.clip(layer.anchor, 0, np.array(layer.image.shape[1::-1]) - 1)
    return np.array(cv2.mean(cv2.getRectSubPix(layer.image, (side, side), tuple(place)))[: layer.image.shape[2]])
