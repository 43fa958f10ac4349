"""How the two cameras relate in space and time, and the file that records it."""

from __future__ import annotations

import dataclasses
import difflib
import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from rgbt_tracker_ros.files import read_yaml, write_whole
from rgbt_tracker_ros.rig.lens import Lens
from rgbt_tracker_ros.rig.pairs import MAX_CLOCK_OFFSET
from rgbt_tracker_ros.tracking.box import Box

FORMAT_VERSION = 1
Size = tuple[int, int]

_HEADER = """\
# thermal_to_rgb: homography from thermal to RGB pixels (undistorted ones, where lenses are given).
#   The origin is the outer corner of the top-left pixel.
# time_offset: seconds added to thermal stamps. Sizes are [width, height].
"""
_SQUARE = np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]])


@dataclass(frozen=True, eq=False)
class Calibration:
    """thermal_to_rgb: (3, 3) homography in `Box` coordinates; between undistorted pixels where there are lenses.

    time_offset: seconds added to thermal stamps to put them on the RGB clock.
    rgb_size, thermal_size: (width, height) of the images that it was made for, where known.
    """

    thermal_to_rgb: np.ndarray
    time_offset: float = 0.0
    rgb_size: Size | None = None
    thermal_size: Size | None = None
    rgb_lens: Lens | None = None
    thermal_lens: Lens | None = None

    def __post_init__(self) -> None:
        matrix = np.array(self.thermal_to_rgb, dtype=np.float64)
        if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < 3:
            raise ValueError("thermal_to_rgb must be a finite, invertible 3 x 3 matrix")
        if not abs(self.time_offset) <= MAX_CLOCK_OFFSET:
            raise ValueError(f"time_offset must be finite and within {MAX_CLOCK_OFFSET:.0f} s, not {self.time_offset}")
        for camera, lens in (("rgb", self.rgb_lens), ("thermal", self.thermal_lens)):
            size = getattr(self, f"{camera}_size")
            if lens and size and tuple(size) != lens.size:
                raise ValueError(f"{camera}_size is {list(size)}, but {camera}_lens is for {list(lens.size)}")
            object.__setattr__(self, f"{camera}_size", lens.size if lens else size and tuple(size))
        # A homography has no sign of its own: choose the one that puts the thermal view in front of the RGB camera.
        width, height = self.thermal_size or (0, 0)
        object.__setattr__(self, "thermal_to_rgb", matrix * math.copysign(1, matrix[2] @ (width / 2, height / 2, 1)))

    @classmethod
    def from_cameras(
        cls, rgb_lens: Lens, thermal_lens: Lens, rotation: np.ndarray, translation: np.ndarray, distance: float
    ) -> Calibration:
        """Exact for things `distance` metres in front of the thermal camera.

        A point p in the thermal optical frame is rotation @ p + translation in the RGB optical frame, which is
        what TF's lookup_transform(rgb_frame, thermal_frame) gives.
        """
        if not distance > 0:
            raise ValueError(f"the distance must be positive, not {distance}")
        plane = np.asarray(rotation) + np.outer(translation, (0, 0, 1 / distance))
        if not plane[2, 2] > 0.1:
            raise ValueError("the cameras do not face the same way: use their optical frames (z forward)")
        matrix = rgb_lens.matrix @ plane @ np.linalg.inv(thermal_lens.matrix)
        return cls(matrix, rgb_lens=rgb_lens, thermal_lens=thermal_lens)

    def homography(
        self,
        box: Box | None = None,
        reference: str = "rgb",
        rgb_size: Size | None = None,
        thermal_size: Size | None = None,
    ) -> np.ndarray:
        """`Frame.thermal_to_rgb` for raw images: with lenses, the homography that is right around `box`.

        The box is in the `reference` camera's pixels; without one, the middle of the thermal view is used.
        Give the images' sizes to have them checked. A resized image is allowed for; another shape is a ValueError.
        """
        rgb_zoom = _zoom("rgb", self.rgb_size, rgb_size)
        thermal_zoom = _zoom("thermal", self.thermal_size, thermal_size)
        matrix = self.thermal_to_rgb
        if any(lens and lens.distorts for lens in (self.rgb_lens, self.thermal_lens)):
            matrix = self._local_homography(box, reference, (rgb_zoom if reference == "rgb" else thermal_zoom)[:2])
        return rgb_zoom[:, None] * matrix / thermal_zoom

    def to_rgb(self, pixels: np.ndarray) -> np.ndarray:
        """Raw thermal pixels (N, 2) as raw RGB pixels."""
        return _transfer(pixels, self.thermal_lens, self.thermal_to_rgb, self.rgb_lens)

    def to_thermal(self, pixels: np.ndarray) -> np.ndarray:
        """Raw RGB pixels (N, 2) as raw thermal pixels."""
        return _transfer(pixels, self.rgb_lens, np.linalg.inv(self.thermal_to_rgb), self.thermal_lens)

    def _local_homography(self, box: Box | None, reference: str, zoom: np.ndarray) -> np.ndarray:
        size = np.array(self.thermal_size or self.rgb_size, dtype=np.float64)
        centre, reach = size / 2, size / 4
        if box is not None:
            corners = np.array(box.corners) / zoom
            if reference == "rgb":
                corners = self._seen_by_thermal(corners)
            # Lens models hold only inside the image, so the patch is kept within the thermal view.
            reach = np.clip(np.ptp(corners, axis=0) / 2, 4, size / 4)
            centre = np.clip(corners.mean(0), reach, size - reach)
        thermal = centre + reach * _SQUARE
        rgb = self.to_rgb(thermal)
        matrix = cv2.getPerspectiveTransform(thermal.astype(np.float32), rgb.astype(np.float32))
        if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < 3:
            return self.thermal_to_rgb
        return matrix * math.copysign(1, matrix[2] @ (*centre, 1))

    def _seen_by_thermal(self, pixels: np.ndarray) -> np.ndarray:
        """As `to_thermal`, but safe for pixels outside the thermal view, which a polynomial folds back into it."""
        if self.rgb_size:
            pixels = np.clip(pixels, 0, self.rgb_size)
        lens = self.thermal_lens
        if lens is None:
            return self.to_thermal(pixels)
        rays = _rays(pixels, self.rgb_lens, np.linalg.inv(self.thermal_to_rgb), lens)
        radius = np.maximum(np.hypot(rays[:, 0], rays[:, 1]), 1e-12)
        rays[:, 2] = radius / np.tan(np.minimum(np.arctan2(radius, rays[:, 2]), lens.widest_angle))
        return lens.project(rays)

    def save(self, path: str | Path) -> None:
        document: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "thermal_to_rgb": self.thermal_to_rgb.tolist(),
            "time_offset": float(self.time_offset),
        }
        for name in ("rgb_size", "thermal_size", "rgb_lens", "thermal_lens"):
            if value := getattr(self, name):
                document[name] = dataclasses.asdict(value) if isinstance(value, Lens) else [int(n) for n in value]
        text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None)
        write_whole(Path(path), _HEADER + text)

    @classmethod
    def load(cls, path: str | Path) -> Calibration:
        """Raises OSError or ValueError, naming the file and the cause."""
        document = read_yaml(path)
        try:
            return _parsed(document)
        except ValueError as error:
            raise ValueError(f"{path} is not a usable calibration: {error}") from error


def _rays(pixels: np.ndarray, source: Lens | None, matrix: np.ndarray, target: Lens | None) -> np.ndarray:
    """Where pixels of one camera point, as rays of the other or, if it has no lens, as its homogeneous pixels."""
    points = source.rays(pixels) @ source.matrix.T if source else np.c_[pixels, np.ones(len(pixels))]
    return points @ (np.linalg.solve(target.matrix, matrix) if target else matrix).T


def _transfer(pixels: np.ndarray, source: Lens | None, matrix: np.ndarray, target: Lens | None) -> np.ndarray:
    rays = _rays(pixels, source, matrix, target)
    return target.project(rays) if target else rays[:, :2] / np.maximum(rays[:, 2:], 1e-12)


def _zoom(camera: str, calibrated: Size | None, actual: Size | None) -> np.ndarray:
    """The diagonal of the matrix from calibrated pixels to actual ones."""
    if calibrated is None or actual is None:
        return np.ones(3)
    across, down = actual[0] / calibrated[0], actual[1] / calibrated[1]
    if across == 1 and abs(actual[1] - calibrated[1]) <= 3:  # rows of telemetry
        return np.ones(3)
    if abs(across / down - 1) > 0.01:
        raise ValueError(
            f"the calibration is for {camera} images of {calibrated[0]} x {calibrated[1]}, not "
            f"{actual[0]} x {actual[1]}: run rgbt-tracker align on a recording of this size"
        )
    return np.array([across, down, 1.0])


def _parsed(document: Any) -> Calibration:
    names = ["format_version", *(field.name for field in dataclasses.fields(Calibration))]
    if isinstance(document, dict) and document.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise ValueError(f"its format_version is {document['format_version']!r}; this release reads {FORMAT_VERSION}")
    _check_keys(document, "the file", names, names[:2])
    readers = {"rgb_size": _size, "thermal_size": _size, "rgb_lens": _lens, "thermal_lens": _lens}
    optional: dict[str, Any] = {name: read(document[name], name) for name, read in readers.items() if name in document}
    return Calibration(
        _numbers(document["thermal_to_rgb"], "thermal_to_rgb", 9).reshape(3, 3),
        float(_numbers(document.get("time_offset", 0), "time_offset", 1)[0]),
        **optional,
    )


def _lens(entry: Any, name: str) -> Lens:
    names = [field.name for field in dataclasses.fields(Lens)]
    _check_keys(entry, name, names, names[:5])
    fx, fy, cx, cy = (float(_numbers(entry[key], f"{name}.{key}", 1)[0]) for key in names[1:5])
    distortion = tuple(_numbers(entry.get("distortion", []), f"{name}.distortion").tolist())
    return Lens(_size(entry["size"], f"{name}.size"), fx, fy, cx, cy, str(entry.get("model", "plumb_bob")), distortion)


def _check_keys(entry: Any, where: str, known: Collection[str], required: Collection[str]) -> None:
    if not isinstance(entry, dict):
        raise ValueError(f"{where} must hold the keys {', '.join(required)}")
    for key in entry:
        if key not in known:
            close = difflib.get_close_matches(str(key).lower(), known, n=1)
            raise ValueError(f"{where} has an unknown key '{key}'" + (f"; did you mean '{close[0]}'?" if close else ""))
    if missing := [key for key in required if key not in entry]:
        raise ValueError(f"{where} lacks {', '.join(missing)}")


def _numbers(value: Any, name: str, count: int | None = None) -> np.ndarray:
    """A number, a list or a list of rows, flattened. YAML reads 1e-5 as text, so text is converted."""
    rows = value if isinstance(value, list) else [value]
    items = [item for row in rows[:32] for item in (row if isinstance(row, list) else [row])]
    try:
        numbers = np.array([math.nan if isinstance(item, bool) else float(item) for item in items])
    except (TypeError, ValueError, OverflowError):
        numbers = np.array([math.nan])
    if not np.isfinite(numbers).all() or count not in (None, len(numbers)):
        wanted = "a finite number" if count == 1 else f"{count or 'a list of'} finite numbers"
        raise ValueError(f"{name} must be {wanted}")
    return numbers


def _size(value: Any, name: str) -> Size:
    width, height = _numbers(value, name, 2)
    if min(width, height) < 1 or width % 1 or height % 1:
        raise ValueError(f"{name} must be a width and a height in whole pixels")
    return int(width), int(height)
