"""Following one target from frame to frame."""

from itertools import combinations

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.registry import TRACKERS, TrackerSettings
from rgbt_tracker_ros.tracking.result import TrackResult
from rgbt_tracker_ros.tracking.runner import StepRunner
from rgbt_tracker_ros.tracking.targets.appearance import Appearance
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage
from rgbt_tracker_ros.tracking.targets.confidence.model import ConfidenceModel
from rgbt_tracker_ros.tracking.targets.target import Target


class Tracker:
    """A tracker as `create_tracker` makes it. One thread at a time may use it.

    device: "cpu" or "cuda:N". runtime: "onnx", "torch" or "cuda graph".
    """

    def __init__(
        self, name: str, runner: StepRunner, model: ConfidenceModel, settings: TrackerSettings, device: str
    ) -> None:
        self.name, self.device, self.runtime = name, device, runner.name
        self.cameras = TRACKERS[name].cameras
        self._runner, self.confidence_model = runner, model
        self._settings: CommonSettings = getattr(settings, name)
        self._target: Target | None = None
        self._compiled: set[tuple[str, ...]] = set()

    def init(self, frame: Frame, box: Box) -> None:
        """Follow the target in `box`. After a ValueError the current track goes on."""
        if not isinstance(box, Box):
            raise ValueError(f"box must be a Box, not {type(box).__name__}")
        _check_frame(frame)
        if all(frame.image(camera) is None for camera in self.cameras):
            raise ValueError(f"the {self.name} tracker needs an image from {' or '.join(self.cameras)} to start")
        self._target = Target(self._runner, self.confidence_model, self.cameras, frame, box, self._settings)
        self._compile(tuple(frame.images(self.cameras)))  # Now, and not in the middle of the track.

    def update(self, frame: Frame) -> TrackResult:
        """Find the target in the next frame."""
        _check_frame(frame)
        if self._target is None:
            raise ValueError("there is no target: call init(frame, box) before update(frame)")
        return self._target.update(frame, self._settings)

    def configure(self, settings: TrackerSettings) -> None:
        """Change settings without losing the target. Only the live ones may differ."""
        changed, current = getattr(settings, self.name), self._settings.values()
        for name, value, rule in changed.entries():
            if value != current[name] and not rule.live:
                raise ValueError(f"{self.name}.{name} cannot change while the tracker runs")
        self._settings = changed

    def warm_up(self) -> None:
        """Pay the first calls' costs now, on a made-up scene, for each set of cameras. It forgets any target."""
        for count in range(len(self.cameras)):
            for cameras in combinations(self.cameras, count + 1):
                self._compile(cameras)
        self._target = None

    def _compile(self, cameras: tuple[str, ...]) -> None:
        if cameras in self._compiled:
            return
        picture, box = np.zeros((96, 96, 3), np.uint8), Box(38, 38, 20, 20)
        picture[40:56, 40:56] = 200
        frame = Frame(picture, picture[..., 0])
        images = {name: CameraImage(frame, name, image) for name, image in frame.images(cameras).items()}
        Appearance(self._runner, self.cameras, frame.reference, box).warm_up(images, self._settings)
        self._compiled.add(cameras)


def _check_frame(frame: Frame) -> None:
    if not isinstance(frame, Frame):
        raise ValueError(f"frame must be a Frame, not {type(frame).__name__}")
