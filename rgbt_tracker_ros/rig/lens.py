"""A camera's intrinsics and lens distortion.

Pixels here are in `Box` coordinates, where the first pixel's centre is (0.5, 0.5). CameraInfo puts it at (0, 0).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np

_COEFFICIENT_COUNTS = {"plumb_bob": 8, "rational_polynomial": 8, "equidistant": 4}
_NEWTON_STEPS = 20


@dataclass(frozen=True)
class Lens:
    """size: (width, height). fx, fy, cx, cy and distortion (k1, k2, p1, p2, k3...) are as in CameraInfo."""

    size: tuple[int, int]
    fx: float
    fy: float
    cx: float
    cy: float
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (self.fx, self.fy, self.cx, self.cy, *self.distortion))):
            raise ValueError("the camera's intrinsics and distortion must be finite")
        if self.fx <= 0 or self.fy <= 0 or min(self.size) < 1:
            raise ValueError("the camera is not calibrated: its focal length or image size is zero")
        if self.model not in _COEFFICIENT_COUNTS:
            raise ValueError(f"unknown distortion model {self.model!r}; use {', '.join(_COEFFICIENT_COUNTS)}")
        count = _COEFFICIENT_COUNTS[self.model]
        if any(self.distortion[count:]):
            raise ValueError(f"{self.model} takes at most {count} coefficients, not {len(self.distortion)}")

    @staticmethod
    def is_in(info: Any) -> bool:
        """Whether a CameraInfo holds a calibration. A driver that has none publishes zeros."""
        return bool((info.k if hasattr(info, "k") else info.K)[0])

    @classmethod
    def from_camera_info(cls, info: Any, rectified: bool = False) -> Lens:
        """The lens of the images that go with a ROS 1 or ROS 2 CameraInfo, after its binning and region."""
        matrix, distortion = (info.k, info.d) if hasattr(info, "k") else (info.K, info.D)
        model = {"": "plumb_bob", "fisheye": "equidistant"}.get(info.distortion_model, info.distortion_model)
        if rectified:
            model, distortion, projection = "plumb_bob", (), info.p if hasattr(info, "p") else info.P
            matrix = np.reshape(projection, (3, 4))[:, :3].ravel() if projection[0] else matrix
        roi, step_x, step_y = info.roi, max(int(info.binning_x), 1), max(int(info.binning_y), 1)
        return cls(
            (int(roi.width or info.width) // step_x, int(roi.height or info.height) // step_y),
            float(matrix[0]) / step_x,
            float(matrix[4]) / step_y,
            (float(matrix[2]) + 0.5 - int(roi.x_offset)) / step_x - 0.5,
            (float(matrix[5]) + 0.5 - int(roi.y_offset)) / step_y - 0.5,
            model,
            tuple(float(value) for value in distortion),
        )

    @property
    def matrix(self) -> np.ndarray:
        """(3, 3), from rays to undistorted pixels."""
        return np.array([[self.fx, 0, self.cx + 0.5], [0, self.fy, self.cy + 0.5], [0, 0, 1]])

    @property
    def distorts(self) -> bool:
        return self.model == "equidistant" or any(self.distortion)

    @cached_property
    def widest_angle(self) -> float:
        """Radians from the optical axis to the farthest corner of the image."""
        return max(math.acos(self._ray(x, y)[2]) for x in (0, self.size[0]) for y in (0, self.size[1]))

    def ray(self, x: float, y: float) -> np.ndarray:
        """The unit vector through a pixel, in the optical frame (x right, y down, z forward)."""
        return np.array(self._ray(x, y))

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Unit vectors (N, 3) through pixels (N, 2)."""
        return np.array([self._ray(x, y) for x, y in pixels.tolist()])

    def on_plane(self, pixels: np.ndarray) -> np.ndarray:
        """Where the rays through many pixels (N, 2) meet the plane z = 1."""
        undistort = cv2.fisheye.undistortPoints if self.model == "equidistant" else cv2.undistortPoints
        return undistort(pixels[:, None].astype(float), self.matrix, self._coefficients)[:, 0]

    def project(self, rays: np.ndarray) -> np.ndarray:
        """Pixels (N, 2) of rays (N, 3)."""
        return np.array([self._project(*ray) for ray in rays.tolist()])

    def undistortion_maps(self, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """The maps with which `cv2.remap` undistorts this camera's image, once that is resized to `size`."""
        matrix = np.diag([size[0] / self.size[0], size[1] / self.size[1], 1]) @ self.matrix
        matrix[:2, 2] -= 0.5
        coefficients = self._coefficients
        if self.model == "equidistant":
            return cv2.fisheye.initUndistortRectifyMap(matrix, coefficients, np.eye(3), matrix, size, cv2.CV_16SC2)
        return cv2.initUndistortRectifyMap(matrix, coefficients, np.eye(3), matrix, size, cv2.CV_16SC2)

    def resized(self, size: Sequence[int]) -> Lens:
        """For the same picture at another resolution. Another shape is a ValueError."""
        (width, height), zoom = size, size[0] / self.size[0]
        if abs(height / zoom - self.size[1]) > 3:
            raise ValueError(
                f"the CameraInfo is for {self.size[0]} x {self.size[1]}, and the images are {width} x {height}"
            )
        cx, cy = ((centre + 0.5) * zoom - 0.5 for centre in (self.cx, self.cy))
        return replace(self, size=(width, height), fx=zoom * self.fx, fy=zoom * self.fy, cx=cx, cy=cy)

    @property
    def _coefficients(self) -> np.ndarray:
        return np.array([*self.distortion, *[0.0] * 8][: _COEFFICIENT_COUNTS[self.model]])

    # Plain floats, because a frame needs only a few points and NumPy would spend its time on overhead.

    def _project(self, x: float, y: float, z: float) -> tuple[float, float]:
        if self.model == "equidistant":
            radius = max(math.hypot(x, y), 1e-12)
            angle = math.atan2(radius, z)
            u, v = self._distorted(x / radius * angle, y / radius * angle)
        else:
            u, v = self._distorted(x / max(z, 1e-6), y / max(z, 1e-6))
        return self.fx * u + self.cx + 0.5, self.fy * v + self.cy + 0.5

    def _ray(self, x: float, y: float) -> tuple[float, float, float]:
        u, v = self._undistorted((x - 0.5 - self.cx) / self.fx, (y - 0.5 - self.cy) / self.fy)
        radius = max(math.hypot(u, v), 1e-12)
        angle = radius if self.model == "equidistant" else math.atan(radius)
        return u / radius * math.sin(angle), v / radius * math.sin(angle), math.cos(angle)

    def _distorted(self, x: float, y: float) -> tuple[float, float]:
        """The model's polynomial, on the plane z = 1 or, for a fisheye, on angles from the axis."""
        k1, k2, p1, p2, k3, k4, k5, k6 = (*self.distortion, *[0.0] * 8)[:8]
        r2 = x * x + y * y
        if self.model == "equidistant":
            gain = 1 + r2 * (k1 + r2 * (k2 + r2 * (p1 + r2 * p2)))
            return x * gain, y * gain
        gain = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / ((1 + r2 * (k4 + r2 * (k5 + r2 * k6))) or 1e-12)
        return x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * gain + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y

    def _undistorted(self, u: float, v: float) -> tuple[float, float]:
        """Newton's method. Where a fitted polynomial never reaches (u, v), this gives the nearest that it came."""
        x, y, step = u, v, 1e-7
        best = (math.inf, x, y)
        for _ in range(_NEWTON_STEPS):
            at_u, at_v = self._distorted(x, y)
            miss = math.hypot(u - at_u, v - at_v)
            if not miss < best[0]:
                break
            best = (miss, x, y)
            if miss < 1e-11:
                break
            (right_u, right_v), (down_u, down_v) = self._distorted(x + step, y), self._distorted(x, y + step)
            a, b, c, d = right_u - at_u, down_u - at_u, right_v - at_v, down_v - at_v
            if a * d - b * c <= 0:
                break
            gain = step / (a * d - b * c)
            x, y = x + gain * (d * (u - at_u) - b * (v - at_v)), y + gain * (a * (v - at_v) - c * (u - at_u))
        return best[1], best[2]
