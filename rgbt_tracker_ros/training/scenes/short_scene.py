"""A short video with a known target, of which only the crops that the tracker asks for are drawn."""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.targets.region import SearchRegion
from rgbt_tracker_ros.training.scenes.casting import Casting
from rgbt_tracker_ros.training.scenes.layers import Layer
from rgbt_tracker_ros.training.scenes.library import Library
from rgbt_tracker_ros.training.scenes.looks import Sensor, graded

_FAR = 1e4
MASK_CELLS = 32


class Truth(NamedTuple):
    """visibility: the share of the target that can be seen.

    mask: (32, 32) over the crop, 1 on what can be seen of it; NaN where only its box is known.
    """

    box: Box
    visibility: float
    mask: np.ndarray


class Scene:
    """Frame 0 gives the first box. In a scene that has `aged`, many frames pass unseen before frame 1."""

    def __init__(self, random: np.random.Generator, library: Library, thermal: bool, frames: int) -> None:
        self._random, self._channels = random, 1 if thermal else 3
        # Short scenes are the wilder ones.
        self.wildness = wildness = random.random() ** ((1.3 if thermal else 0.9) * (frames / 8) ** 0.6)
        self._cast = cast = Casting(random, library, thermal, frames, wildness).cast()
        self._sensor = Sensor(random, thermal)
        self.aged = random.random() < 0.75
        self._times = np.arange(frames + 1.0)
        self._pose_times = self._times.copy()

        # The camera shakes, is sometimes knocked, and zooms smoothly or in a step.
        shake = graded(random, wildness, 0.001, 0.25) * random.normal(size=(frames + 1, 2))
        shake += random.normal(0, 0.55, shake.shape) * (random.random((frames + 1, 1)) < 0.002 + 0.05 * wildness**2)
        self._pans = cast.pixels * np.cumsum(shake.clip(-1.3, 1.3), 0)
        zooms = self._times * (random.uniform(-0.025, 0.045) if random.random() < 0.08 else 0.0)
        if random.random() < 0.08:
            zooms += random.choice([-1, 1]) * random.uniform(0.2, 0.8) * (self._times >= random.integers(2, frames + 1))
        self._first_behind = cast.behind
        if self.aged:
            elsewhere = random.normal(0, 1.2, 2) * (random.random() < 0.7)
            self._first_behind = [replace(layer, place=layer.place + elsewhere) for layer in cast.behind[:1]]
            self._pose_times[0], self._times[0] = -random.uniform(10, 300), -random.uniform(0, frames)
            zooms[0] = random.choice([0.08, 0.4, 1.2]) * random.uniform(-1, 1)
        self._zooms = cast.pixels * np.exp(zooms)

        # People draw boxes loosely, and the tracker is to keep to their way.
        self._slack = np.array([0.0, 0.0, 1.0, 1.0])
        if random.random() < 0.45:
            self._slack = np.r_[
                random.normal(0, 0.035, 2), np.exp(random.normal(0.08, 0.08) + random.normal(0, 0.09, 2))
            ]
        self._margin = (random.uniform(0.5, 5.5) + random.uniform(0, 2, 2)) * (random.random() < 1.3 - cast.pixels / 20)
        self._gone = range(0)
        if not cast.target.opaque and random.random() < 0.12:
            self._gone = range(first := random.integers(2, frames + 1), first + random.integers(2, 10))
        self._blind_from = random.integers(2, frames + 1) if random.random() < 0.015 else math.inf
        self._edges = np.full((2, 2), _FAR)
        if random.random() < 0.3:
            self._edges = np.where(random.random((2, 2)) < 0.45, random.uniform(0.1, 1.2, (2, 2)) ** 2, _FAR)
        if cast.pixels > 60 and random.random() < 0.3:  # It takes up much of the image.
            self._edges, self._pans = random.uniform(0.1, 1.5, (2, 2)), 0.3 * self._pans
            self._pans -= cast.pixels * 0.8 * np.array([cast.target.position(time) for time in self._times])
        self._starts_covered = random.random() < 0.3
        self._wholes = [self._whole_box(frame) for frame in range(frames + 1)]

    def bounds(self, frame: int) -> Box:
        """What the camera's image covers. Its edges lie beside the target as it starts."""
        box = self._wholes[min(frame, 1)]
        (left, top), (right, bottom) = (self._edges - 0.03) * (box.width, box.height)
        return Box(box.x - left, box.y - top, box.width + left + right, box.height + top + bottom)

    def box(self, frame: int) -> Box:
        """The target's box, cut by the image's edge as labels are."""
        whole = self._wholes[frame]
        inside = whole.intersection(self.bounds(frame))
        return inside if inside and inside.area > 0.15 * whole.area else whole

    def rival(self, frame: int) -> tuple[float, float]:
        """The centre of a look-alike, or else of some other place."""
        random, view = self._random, self._view(frame)
        if others := self._cast.behind[1:] + self._cast.in_front:
            place = others[random.integers(len(others))].position(self._times[frame])
        else:
            place = self._cast.target.position(self._times[frame]) + random.normal(0, 2.0, 2)
        x, y = (view[:, :2] @ place + view[:, 2]).tolist()
        return x, y

    def crop(self, frame: int, region: SearchRegion, pixels: int, hide: bool = False) -> tuple[np.ndarray, Truth]:
        """The crop as `crop.sample` would cut it from the image. With `hide`, the target is left out if it can be."""
        cast, extent = self._cast, np.array(region.extent)
        size = np.rint(extent.clip(8, pixels)).astype(int)
        fineness, corner = size / extent, region.centre - extent / 2
        view = self._view(frame)
        view = fineness[:, None] * np.c_[view[:, :2], view[:, 2] - corner]
        canvas, cover = np.empty((*size[::-1], self._channels), np.float32), np.zeros(size[::-1], np.float32)
        times = self._times[frame], self._pose_times[frame]
        shown = cast.target.opaque or not (hide or frame in self._gone)
        target = self._target(frame)
        behind = self._first_behind if frame == 0 else cast.behind
        for layer in behind:
            layer.draw(canvas, view, *times, None)
        alpha = np.zeros_like(cover)
        if shown:
            target.draw(canvas, view, *times, alpha)
        for layer in cast.in_front if frame or self._starts_covered else ():
            layer.draw(canvas, view, *times, cover)
        if frame >= self._blind_from:
            canvas[:], shown = self._random.uniform(0, 255), False

        box, whole, bounds = self.box(frame), self._wholes[frame], self.bounds(frame)
        shift = np.subtract(whole.centre, self._wholes[max(frame - 1, 1)].centre) * (frame > 0)
        image = self._sensor.capture(self._random, canvas, float(fineness.mean()), shift * fineness)

        def window(each: Box) -> tuple[slice, slice]:
            low = np.rint(((each.x, each.y) - corner) * fineness).clip(0, size - 1).astype(int)
            high = np.rint((each.corners[2] - corner) * fineness).clip(low + 1, size).astype(int)
            return slice(int(low[1]), int(high[1])), slice(int(low[0]), int(high[0]))

        rows, columns = window(bounds)
        below, right = int(size[1] - rows.stop), int(size[0] - columns.stop)
        image = cv2.copyMakeBorder(image[rows, columns], rows.start, below, columns.start, right, cv2.BORDER_REPLICATE)
        image = cv2.resize(image if self._channels == 3 else image.astype(np.float32), (pixels, pixels))
        inside = whole.intersection(bounds)
        hidden = float(cover[window(box.resized(0.8 * box.width, 0.8 * box.height))].mean())
        if frame == 0 and hidden > 0.4:  # Nobody draws a box on what cannot be seen.
            self._starts_covered = False
            return self.crop(frame, region, pixels)
        mask = np.zeros_like(cover)
        mask[rows, columns] = (alpha * (1 - cover))[rows, columns] * shown if cast.is_masked else np.nan
        mask = cv2.resize(cv2.resize(mask, (2 * MASK_CELLS,) * 2), (MASK_CELLS,) * 2)
        return image, Truth(box, shown * (1 - hidden) * (inside.area / whole.area if inside else 0.0), mask)

    def _target(self, frame: int) -> Layer:
        return self._cast.first_look if frame == 0 and self.aged else self._cast.target

    def _view(self, frame: int) -> np.ndarray:
        """(2, 3), from the world to the camera's pixels. It zooms about the target."""
        zoom, place = self._zooms[frame], self._cast.target.position(self._times[frame])
        return np.c_[zoom * np.eye(2), self._pans[frame] + (self._cast.pixels - zoom) * place]

    def _whole_box(self, frame: int) -> Box:
        view = self._view(frame)
        layer, pose_time = self._target(frame), self._pose_times[frame]
        outline = layer.figure.outline(pose_time, layer.image.shape) if layer.figure else self._cast.outline
        points = layer.locate(outline, self._times[frame], pose_time)
        low, high = (view[:, :2] @ each + view[:, 2] for each in (points.min(0), points.max(0)))
        size = np.maximum(high - low, 1.0)
        return Box.from_centre(*((low + high) / 2 + size * self._slack[:2]), *(size * self._slack[2:] + self._margin))
