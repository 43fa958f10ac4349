"""Running a detector on frames: in step with them, or beside them."""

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
    camera: str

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
        return WarmDetector()
    from rgbt_tracker_ros.detection.model import ModelDetector  # It imports torch.

    return ModelDetector(name, camera, device, settings)


def in_reference(frame: Frame, camera: str, detections: Sequence[Detection]) -> list[Detection]:
    """Detections in that camera's pixels, in the reference camera's."""
    if (to_camera := frame.reference_to(camera)) is None:
        return list(detections)
    return [replace(each, box=project_box(np.linalg.inv(to_camera), each.box)) for each in detections]


class PacedDetector:
    """Runs a detector at the rate that `settings` allow, by the frames' stamps, and keeps what they ask for."""

    def __init__(self, detector: Detector, settings: DetectionSettings) -> None:
        self.camera, self._detector, self._settings = detector.camera, detector, settings
        self._last = -np.inf

    def is_due(self, frame: Frame) -> bool:
        time = frame.stamp(self.camera)
        return time is not None and not 0 <= time - self._last < _EARLY / self._settings.rate

    def __call__(self, frame: Frame) -> list[Detection] | None:
        """In the reference camera's pixels. None if it did not run."""
        image, time = frame.image(self.camera), frame.stamp(self.camera)
        if image is None or time is None or not self.is_due(frame):
            return None
        self._last = time
        return list(filter(self._settings.keeps, in_reference(frame, self.camera, self._detector(image, time))))


class BackgroundDetector:
    """Runs one in a thread of its own, on the newest frame each time that it is free."""

    def __init__(self, detector: PacedDetector) -> None:
        self._detector, self._thread = detector, ThreadPoolExecutor(1, "detector")
        self._running: tuple[Frame, Future] | None = None

    def offer(self, frame: Frame) -> None:
        if not self._running and self._detector.is_due(frame):
            self._running = frame, self._thread.submit(self._detector, frame)

    def collect(self) -> tuple[Frame, list[Detection]] | None:
        """A frame and its detections, if those are ready. It raises what the detector did."""
        if not (self._running and self._running[1].done()):
            return None
        (frame, future), self._running = self._running, None
        return frame, future.result()

    def close(self) -> None:
        """A run that has begun is finished first, as the next activation uses the same detector."""
        self._thread.shutdown()
