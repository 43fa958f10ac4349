"""Running a detector on frames: in step with them, or beside them."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Protocol

import numpy as np

from rgbt_tracker_ros.detection.settings import DetectionSettings
from rgbt_tracker_ros.detection.warm import WarmDetector
from rgbt_tracker_ros.tracking.crop import project_box
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.result import Detection

_EARLY = 0.95  # A frame that comes a little before the detector is due will do.


class Detector(Protocol):
    """problem: why it may be finding too little, or empty."""

    camera: str
    problem: str

    def __call__(self, pixels: np.ndarray, time: float) -> list[Detection]:
        """In the pixels of that camera's image. `time` is in seconds."""


def create_detector(name: str, cameras: Sequence[str], device: str, settings: DetectionSettings) -> Detector:
    """`name` is "warm", or a model's name or folder. `cameras` are those in use, the reference first."""
    camera = "thermal" if name == "warm" else cameras[0] if settings.camera == "auto" else settings.camera
    if camera not in cameras:
        raise ValueError(f"the detector {name} needs the {camera} camera, which is not in use")
    if name == "warm":
        if settings.wanted - {"warm"}:
            raise ValueError(f"detection.classes is {settings.classes}, but the detector warm tells no classes apart")
        return WarmDetector(settings.black_hot)
    from rgbt_tracker_ros.detection.model import ModelDetector  # It imports torch.

    return ModelDetector(name, camera, device, settings)


def in_reference(frame: Frame, camera: str, detections: Sequence[Detection]) -> list[Detection]:
    """Detections in that camera's pixels, in the reference camera's."""
    if (to_camera := frame.reference_to(camera)) is None:
        return list(detections)
    return [replace(each, box=project_box(np.linalg.inv(to_camera), each.box)) for each in detections]


class PacedDetector:
    """Runs a detector at the rate that `settings` allow, by the frames' stamps."""

    def __init__(self, detector: Detector, settings: DetectionSettings) -> None:
        self.camera, self._detector, self._settings = detector.camera, detector, settings
        self._last, self._has_image = -np.inf, Counter[bool]()

    def problems(self, unaligned: str) -> dict[str, str]:
        """Since the last call. `unaligned` is why a camera is not in use, if it is known."""
        counts, self._has_image = self._has_image, Counter()
        cause = f"it looks through the {self.camera} camera, but {unaligned or 'that sends no usable image'}"
        problem = f"the detector is blind: {cause}" if counts[False] > counts[True] else self._detector.problem
        return {"detector blind": problem} if problem else {}

    def is_due(self, frame: Frame) -> bool:
        """Ask it once of each frame."""
        time = None if frame.image(self.camera) is None else frame.stamp(self.camera)
        self._has_image[time is not None] += 1
        return time is not None and not 0 <= time - self._last < _EARLY / self._settings.rate

    def __call__(self, frame: Frame) -> list[Detection] | None:
        """In the reference camera's pixels. None if it did not run."""
        return self.run(frame) if self.is_due(frame) else None

    def run(self, frame: Frame) -> list[Detection]:
        """On a frame that is due."""
        image, time = frame.image(self.camera), frame.stamp(self.camera)
        assert image is not None and time is not None
        self._last = time
        return in_reference(frame, self.camera, self._detector(image, time))


class BackgroundDetector:
    """Runs one in a thread of its own, on the newest frame each time that it is free."""

    def __init__(self, detector: PacedDetector) -> None:
        self._detector, self._thread = detector, ThreadPoolExecutor(1, "detector")
        self._running: tuple[Frame, Future] | None = None

    def offer(self, frame: Frame) -> None:
        if self._detector.is_due(frame) and not self._running:
            self._running = frame, self._thread.submit(self._detector.run, frame)

    def collect(self) -> tuple[Frame, list[Detection]] | None:
        """A frame and its detections, if those are ready. It raises what the detector did."""
        if not (self._running and self._running[1].done()):
            return None
        (frame, future), self._running = self._running, None
        return frame, future.result()

    def close(self) -> None:
        """A run that has begun is finished first, as the next activation uses the same detector."""
        self._thread.shutdown()
