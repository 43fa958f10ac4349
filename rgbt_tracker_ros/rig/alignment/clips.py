"""A stretch of a recording, held as small grey pictures."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from rgbt_tracker_ros.rig.alignment.edges import scaling, size_of
from rgbt_tracker_ros.rig.lens import Lens
from rgbt_tracker_ros.rig.pairs import Capture, nanoseconds
from rgbt_tracker_ros.rig.stamps import Judged, StampCheck, Verdict
from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.tracking.telemetry import without_telemetry

MAX_SECONDS = 30.0
_MAX_PIXELS = 960 * 540
_MIN_SIDE = 32
_MIN_INTERVAL = 1 / 45  # a faster camera is thinned


@dataclass
class Clip:
    """One camera's pictures, undistorted if it has a `lens`.

    size: (width, height) as recorded. stamps, arrivals: seconds.
    """

    size: tuple[int, int]
    lens: Lens | None = None
    images: list[np.ndarray] = field(default_factory=list)
    stamps: list[float] = field(default_factory=list)
    arrivals: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        factor = math.ceil(math.sqrt(self.size[0] * self.size[1] / _MAX_PIXELS))
        self._held_size = (max(self.size[0] // factor, 1), max(self.size[1] // factor, 1))
        self.to_held = scaling(self._held_size[0] / self.size[0], self._held_size[1] / self.size[1])
        self._undistortion = self.lens and self.lens.undistortion_maps(self._held_size)

    def add(self, image: np.ndarray, stamp: float, arrival: float) -> None:
        """A picture that repeats the last one, as during a shutter correction, is left out."""
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else without_telemetry(image)
        if grey.dtype != np.uint8:
            sample = grey[::4, ::4][np.isfinite(grey[::4, ::4])]
            level = np.median(sample) if sample.size else 0
            grey = np.nan_to_num(grey.astype(np.float32) - np.float32(level)).clip(-6e4, 6e4)
        grey = cv2.resize(grey, self._held_size, interpolation=cv2.INTER_AREA)
        if self._undistortion:
            grey = cv2.remap(grey, *self._undistortion, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        if grey.dtype != np.uint8:
            grey = grey.astype(np.float16)  # precise enough once it is centred on zero
        if not (self.images and np.array_equal(grey, self.images[-1])):
            self.images.append(grey)
            self.stamps.append(stamp)
            self.arrivals.append(arrival)


def collect(
    images: Iterable[Any], start: float = 0.0, seconds: float = 15.0, lenses: Mapping[str, Lens] | None = None
) -> tuple[Clip, Clip]:
    """The RGB and the thermal clip of `images`, each of which has `camera`, `stamp`, `arrival` and `decode()`.

    It ends early where the stamps jump back or the image size changes. Images that cannot be decoded are passed over.
    """
    if not (0 < seconds <= MAX_SECONDS and 0 <= start < math.inf):
        raise ValueError(f"the stretch must start at 0 s or later and last up to {MAX_SECONDS:g} s")
    clips: dict[str, Clip] = {}
    causes: dict[str, str] = {}
    began = None
    for capture, verdict in _checked(images):
        image, stamp = capture.message, capture.seconds
        began = image.arrival if began is None else began
        clip = clips.get(image.camera)
        if image.arrival - began < start:
            continue
        if image.arrival - began > start + seconds or (clip and verdict is Verdict.WENT_BACK):
            break
        if clip and max(stamp - clip.stamps[-1], image.arrival - clip.arrivals[-1]) < _MIN_INTERVAL:
            continue
        try:
            pixels = image.decode()
        except ValueError as error:
            causes[image.camera] = f": {error}"
            continue
        if clip is None:
            clip = clips[image.camera] = _new_clip(image.camera, size_of(pixels), (lenses or {}).get(image.camera))
        if size_of(pixels) != clip.size:
            break
        clip.add(pixels, stamp, image.arrival)
    for camera in CAMERAS:
        if camera not in clips:
            stretch = f"from {start:g} to {start + seconds:g} s"
            raise ValueError(f"the recording has no usable {camera} image {stretch}{causes.get(camera, '')}")
    return clips["rgb"], clips["thermal"]


def _checked(images: Iterable[Any]) -> Iterator[Judged]:
    checks = {camera: StampCheck() for camera in CAMERAS}
    for image in images:
        stamp = nanoseconds(image.stamp)
        judged = checks[image.camera].judge(Capture(image.camera, image, stamp, stamp, image.arrival))
        yield from (each for each in judged if each[1] is not Verdict.STRAY)


def _new_clip(camera: str, size: tuple[int, int], lens: Lens | None) -> Clip:
    if min(size) < _MIN_SIDE:
        raise ValueError(f"the {camera} images are {size[0]} x {size[1]}; aligning needs {_MIN_SIDE} pixels a side")
    if lens and lens.size != size:
        raise ValueError(
            f"the {camera} CameraInfo is for {lens.size[0]} x {lens.size[1]}, but the images are {size[0]} x {size[1]}"
        )
    return Clip(size, lens)
