"""A generated RGB-T recording with exact ground truth, for the demo, tests and benchmarks."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from rgbt_tracker_ros.data.synthetic.drawing import HORIZON, VIEW_HEIGHT, Canvas, clouds, draw_person, draw_street
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import MAX_IMAGE_SIDE, Frame

_JACKETS = ((240, 110, 30), (215, 45, 55), (235, 200, 40), (200, 60, 170))
_LOOK_ALIKE_JACKET = (50, 120, 190)
_PERIOD = 22.0  # seconds for the walk there and back
_REACH = 380.0  # of the walk, each way from the middle of the street
_SMOKE_LEFT, _SMOKE_TOP, _SMOKE_WIDTH, _SMOKE_HEIGHT = -230.0, 90.0, 300.0, 400.0
_NOISE_MARGIN = 64


class Scene:
    """A panning camera follows someone down a street and back, every 22 s.

    With `hazards`, smoke hides them from the RGB camera from about 2.5 to 4 s, and at 7 s they pass someone who
    looks the same to the thermal camera. Frames depend only on the arguments and the index.

    size, thermal_size: (width, height). A thermal camera of another size sees the middle of the RGB view, and
        frames then carry `thermal_to_rgb`. Boxes are in RGB pixels.
    """

    def __init__(
        self,
        seed: int = 0,
        size: tuple[int, int] = (640, 512),
        frames: int = 300,
        rate: float = 30.0,
        thermal_size: tuple[int, int] | None = None,
        hazards: bool = True,
    ) -> None:
        self.size, self.thermal_size = size, thermal_size or size
        if not all(16 <= side <= MAX_IMAGE_SIDE for side in (*size, *self.thermal_size)):
            raise ValueError(f"each side of the scene's images must be 16 to {MAX_IMAGE_SIDE} pixels")
        if frames < 1 or not rate > 0 or seed < 0:
            raise ValueError(f"a scene needs frames > 0, rate > 0 and seed >= 0, not {frames}, {rate} and {seed}")
        self.seed, self.rate, self.hazards, self._length = seed, rate, hazards, frames
        self._scale = size[1] / VIEW_HEIGHT
        self._view_width = size[0] / self._scale
        self._middle = self._view_width / 2 + _REACH + 20

        # The thermal view is drawn at its own scale, over the whole height, and then cut to size.
        zoom = min(size[0] / self.thermal_size[0], size[1] / self.thermal_size[1])
        self._thermal_scale = self._scale / zoom
        self._thermal_top = max(0, int((size[1] / zoom - self.thermal_size[1]) / 2))
        margin = (size[0] - zoom * self.thermal_size[0]) / 2
        self._thermal_margin = margin / zoom
        self.thermal_to_rgb = (
            None
            if self.thermal_size == size
            else np.array([[zoom, 0, margin], [0, zoom, zoom * self._thermal_top], [0, 0, 1]])
        )

        self._street = draw_street(seed, 2 * self._middle, self._scale, thermal=False)
        self._thermal_street = draw_street(seed, 2 * self._middle, self._thermal_scale, thermal=True)
        random = np.random.default_rng([seed, 3])
        self._phase = random.uniform(0, 2 * math.pi)
        self._billows = clouds(random, 75, 300, 14, 3)
        self._rgb_noise = random.integers(0, 5, (size[1] + _NOISE_MARGIN, size[0], 3), np.uint8)
        self._thermal_noise = random.integers(0, 6, (self.thermal_size[1] + _NOISE_MARGIN, self.thermal_size[0]), "u1")

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[tuple[Frame, Box]]:
        return ((self.frame(index), self.box(index)) for index in range(len(self)))

    def frame(self, index: int) -> Frame:
        """Both images, stamped index / rate."""
        stamp = index / self.rate
        return Frame(self.rgb(index), self.thermal(index), self.thermal_to_rgb, stamp, stamp)

    def box(self, index: int) -> Box:
        x, feet, height = self._target(index / self.rate)
        left = (x - 0.21 * height) * self._scale - self._pan(index / self.rate)
        return Box(left, (feet - height) * self._scale, 0.42 * height * self._scale, height * self._scale)

    def rgb(self, index: int) -> np.ndarray:
        """(H, W, 3) uint8."""
        time = index / self.rate
        left = self._pan(time)
        canvas = Canvas(self._street[: self.size[1], left : left + self.size[0]].copy(), self._scale, left)
        self._draw_actors(canvas, time)
        if self.hazards:
            self._draw_smoke(canvas, time)
        return _with_noise(canvas.image, self._rgb_noise, index)

    def thermal(self, index: int) -> np.ndarray:
        """(H, W) uint8, white hot."""
        time = index / self.rate
        width, height = self.thermal_size
        left = self._pan(time) / self._scale * self._thermal_scale + self._thermal_margin
        rows = self._thermal_top + height
        view = cv2.getRectSubPix(self._thermal_street, (width, rows), (left + (width - 1) / 2, (rows - 1) / 2))
        self._draw_actors(Canvas(view, self._thermal_scale, left), time)
        return _with_noise(cv2.GaussianBlur(view[self._thermal_top :], (5, 5), 0.9), self._thermal_noise, index)

    def _target(self, time: float) -> tuple[float, float, float]:
        """The walker's x, the y of their feet, and their height."""
        x = self._middle + _REACH * math.sin(2 * math.pi * (time - 4) / _PERIOD)
        feet = 408 + 20 * math.sin(4 * math.pi * time / _PERIOD + self._phase)
        return x, feet, 0.62 * (feet - HORIZON)

    def _pan(self, time: float) -> int:
        """The left edge of the RGB view on the street, in pixels."""
        following = 1 - 0.42 * min(1.0, self._view_width / 640)
        centre = following * (self._target(time)[0] - self._middle) + 7 * math.sin(14 * math.pi * time / _PERIOD)
        return round((self._middle + centre - self._view_width / 2) * self._scale)

    def _draw_actors(self, canvas: Canvas, time: float) -> None:
        if self.hazards:
            meeting_x, meeting_feet, _ = self._target(7.0)
            x = meeting_x - 260 * math.sin(2 * math.pi * (time - 7) / _PERIOD)
            feet = meeting_feet - 14
            draw_person(canvas, x, feet, 0.62 * (feet - HORIZON), x / 13, _LOOK_ALIKE_JACKET)
            source = self._middle + _SMOKE_LEFT + _SMOKE_WIDTH / 2
            canvas.rectangle(source - 24, 468, 48, 9, (30, 30, 34), 190)
        x, feet, height = self._target(time)
        draw_person(canvas, x, feet, height, x / 13, _JACKETS[self.seed % len(_JACKETS)])

    def _draw_smoke(self, canvas: Canvas, time: float) -> None:
        left = round((self._middle + _SMOKE_LEFT) * self._scale - canvas.left)
        top, width, height = (round(length * self._scale) for length in (_SMOKE_TOP, _SMOKE_WIDTH, _SMOKE_HEIGHT))
        first, last = max(left, 0), min(left + width, self.size[0])
        if first >= last:
            return
        rows = (np.arange(100) + round(15 * time)) % 598
        billows = self._billows[np.minimum(rows, 598 - rows)]  # mirrored, so that the smoke rises without a seam
        across, down = np.linspace(-1, 1, 75, dtype=np.float32), np.linspace(0, 1, 100, dtype=np.float32)[:, None]
        plume = (1 - across**2) ** 2 * np.minimum(down * 1.5, 1) ** 2 * np.minimum((1 - down) * 9, 1)
        opacity = np.clip(plume * (1.9 + 0.4 * billows), 0, 0.985)
        grey = np.clip(170 + 7 * billows, 0, 255).astype(np.uint8)
        visible = np.s_[:, first - left : last - left]
        opacity = np.ascontiguousarray(cv2.resize(opacity, (width, height))[visible])
        smoke = cv2.cvtColor(cv2.resize(grey, (width, height))[visible], cv2.COLOR_GRAY2RGB)
        behind = canvas.image[top : top + height, first:last]
        behind[:] = cv2.blendLinear(smoke, behind, opacity, 1 - opacity)


def _with_noise(image: np.ndarray, noise: np.ndarray, index: int) -> np.ndarray:
    """Sensor noise that differs from frame to frame, as a live camera's does."""
    start = index * 27 % _NOISE_MARGIN
    return cv2.add(image, noise[start : start + len(image)])
