"""A recording as short runs of aligned pictures, paired, decoded and calibrated as the node would."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.framing import Framer
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import project
from rgbt_tracker_ros.tracking.frame import Frame

MAX_SIDE = 640  # Larger images are shrunk to this.
MIN_SIDE = 48
HOW_TO_ALIGN = "Run 'rgbt-tracker align' on the recording, and give its file with --calibration"
_KNOTS = 16  # Along each side; lens distortion is exact at these and linear between.


class Picture(NamedTuple):
    """Both cameras on one grid. In a recording with one camera, it also stands in for the other.

    image: (H, W, 4) uint8: red, green, blue, and thermal stretched to 8 bits.
    heat: (H, W) float32, thermal in its own units.
    """

    image: np.ndarray
    heat: np.ndarray


def count_pictures(recording: Recording) -> int:
    """Frames in which every camera of the recording has a new image."""
    if not recording.cameras:
        raise ValueError("it holds labels but no images")
    return int(np.all([indices >= 0 for indices in recording.timeline.images.values()], axis=0).sum())


def windows(recording: Recording, starts: Sequence[int], span: int) -> Iterator[tuple[int, list[Picture]]]:
    """The `span` pictures from each of `starts`. Only those are decoded; a window with a bad image is left out."""
    framer, aligner = Framer(recording.reference, recording.calibration), Aligner(recording.calibration)
    waiting, recent = deque(starts), deque[Picture](maxlen=span)
    pairs = (pair for pair in recording.pairs() if pair.matched or len(recording.cameras) == 1)
    for index, pair in enumerate(pairs):
        if not waiting:
            return
        if index < waiting[0]:
            recent.clear()
            continue
        frame = framer.frame(pair)
        if framer.unaligned:
            raise ValueError(f"{framer.unaligned.partition(', so only')[0]}. {HOW_TO_ALIGN}")
        if any(frame.image(camera) is None for camera in recording.cameras):
            recent.clear()
        else:
            picture = aligner.picture(frame)
            if recent and recent[-1].heat.shape != picture.heat.shape:
                recent.clear()
            recent.append(picture)
        if index == waiting[0] + span - 1:
            start = waiting.popleft()
            if len(recent) == span:
                yield start, list(recent)


class Aligner:
    """Resamples a frame's images to the view that both cameras share."""

    def __init__(self, calibration: Calibration | None = None) -> None:
        self._calibration = calibration
        self._sizes: tuple[tuple[int, ...], ...] = ()

    def picture(self, frame: Frame) -> Picture:
        rgb = frame.rgb
        if frame.thermal is None:
            assert rgb is not None
            heat = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
        else:
            heat = _finite(frame.thermal)
        if rgb is not None and self._calibration is not None and frame.thermal is not None:
            if self._sizes != (rgb.shape, heat.shape):
                self._sizes = rgb.shape, heat.shape
                self._plan(self._calibration, (rgb.shape[1], rgb.shape[0]), (heat.shape[1], heat.shape[0]))
            shrunk = cv2.resize(rgb, self._rgb_size, interpolation=cv2.INTER_AREA)
            rgb, heat = _remap(shrunk, self._rgb_grid), _remap(heat, self._heat_grid)
        elif (shrink := MAX_SIDE / max(heat.shape)) < 1:
            heat = np.asarray(cv2.resize(heat, None, None, shrink, shrink, cv2.INTER_AREA), np.float32)
            rgb = None if rgb is None else cv2.resize(rgb, heat.shape[::-1], interpolation=cv2.INTER_AREA)
        if min(heat.shape) < MIN_SIDE:
            raise ValueError(f"its images are {heat.shape[1]} x {heat.shape[0]}; training needs {MIN_SIDE} pixels")
        low, high = np.percentile(heat[::4, ::4], (0.1, 99.9))
        stretched = ((heat - low) * (255 / max(high - low, 1e-12))).clip(0, 255).astype(np.uint8)
        return Picture(cv2.merge([stretched] * 4 if rgb is None else [np.ascontiguousarray(rgb), stretched]), heat)

    def _plan(self, calibration: Calibration, rgb_size: tuple[int, int], heat_size: tuple[int, int]) -> None:
        def to_rgb(box: Box | None) -> np.ndarray:
            return calibration.homography(box, "thermal", rgb_size, heat_size)

        inverse = np.linalg.inv(to_rgb(None))
        rgb_view = Box.around(project(inverse, (x, y))[:2] for x, y in Box(0, 0, *rgb_size).corners)
        view = rgb_view.intersection(Box(0, 0, *heat_size))
        if view is None:
            raise ValueError(f"by its calibration the cameras share no view. {HOW_TO_ALIGN}")
        rgb_zoom = rgb_size[0] / rgb_view.width
        zoom = min(max(rgb_zoom, 1), MAX_SIDE / max(view.width, view.height))
        shrink = min(zoom / rgb_zoom, 1)
        self._rgb_size = round(rgb_size[0] * shrink), round(rgb_size[1] * shrink)

        shares = np.linspace(0, 1, _KNOTS)
        knots = [(view.x + u * view.width, view.y + v * view.height) for v in shares for u in shares]
        seen = [project(to_rgb(Box.from_centre(x, y, 1, 1)), (x, y))[:2] for x, y in knots]
        size = round(view.width * zoom), round(view.height * zoom)
        self._heat_grid = _dense(np.array(knots), size)
        self._rgb_grid = _dense(np.array(seen) * self._rgb_size / rgb_size, size)


def _dense(knots: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(H, W, 2) pixel indices for `cv2.remap`, from (_KNOTS ** 2, 2) points that span the view edge to edge."""
    across, down = (
        np.maximum(1 - np.abs((np.arange(side)[:, None] + 0.5) / side * (_KNOTS - 1) - np.arange(_KNOTS)), 0)
        for side in size
    )
    return cv2.merge([down @ axis.reshape(_KNOTS, _KNOTS) @ across.T - 0.5 for axis in knots.T]).astype(np.float32)


def _remap(image: np.ndarray, grid: np.ndarray) -> np.ndarray:
    return cv2.remap(image, grid[..., 0], grid[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _finite(thermal: np.ndarray) -> np.ndarray:
    heat = thermal.astype(np.float32)
    if thermal.dtype.kind == "f" and not (known := np.isfinite(heat)).all():
        heat[~known] = np.median(heat[known]) if known.any() else 0
    return heat
