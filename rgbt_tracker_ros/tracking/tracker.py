"""Following one target from frame to frame."""

from collections.abc import Sequence

import numpy as np
import torch

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.correlator import Correlator
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.result import TrackResult
from rgbt_tracker_ros.tracking.settings import CommonSettings, TrackerSettings
from rgbt_tracker_ros.tracking.track import Track

_WARM_UP_FRAMES = 3


class Tracker:
    """The RGB-T tracker or RAMCT, as `create_tracker` makes it. One thread at a time may use it."""

    def __init__(
        self, name: str, correlators: Sequence[Correlator], settings: TrackerSettings, device: torch.device
    ) -> None:
        self.name, self.device = name, device
        self.cameras = tuple(camera for correlator in correlators for camera in correlator.cameras)
        self._correlators = correlators
        self._settings: CommonSettings = getattr(settings, name)
        self._track: Track | None = None

    def init(self, frame: Frame, box: Box) -> None:
        """Follow the target in `box`. After a ValueError the current track goes on."""
        if not isinstance(box, Box):
            raise ValueError(f"box must be a Box, not {type(box).__name__}")
        _check_frame(frame)
        if all(frame.image(camera) is None for camera in self.cameras):
            raise ValueError(f"the {self.name} tracker needs an image from {' or '.join(self.cameras)} to start")
        with torch.inference_mode():
            self._track = Track(self._correlators, frame, box, self._settings)

    def update(self, frame: Frame) -> TrackResult:
        """Find the target in the next frame."""
        _check_frame(frame)
        if self._track is None:
            raise ValueError("there is no target: call init(frame, box) before update(frame)")
        with torch.inference_mode():
            return self._track.update(frame, self._settings)

    def configure(self, settings: TrackerSettings) -> None:
        """Change settings without losing the target. Only the live ones may differ."""
        changed, current = getattr(settings, self.name), self._settings.values()
        for name, value, rule in changed.entries():
            if value != current[name] and not rule.live:
                raise ValueError(f"{self.name}.{name} cannot change while the tracker runs")
        self._settings = changed

    def warm_up(self) -> None:
        """Pay the first call's costs now, on a made-up scene. It forgets any target."""
        image = np.zeros((96, 96, 3), np.uint8)
        image[40:56, 40:56] = 200
        images = [np.roll(image, step, 1) for step in range(_WARM_UP_FRAMES + self._settings.refit_interval)]
        self.init(Frame(image, image[..., 0]), Box(36, 36, 24, 24))
        for moved in (*images[1:], np.eye(96, dtype=np.uint8)[..., None].repeat(3, 2)):
            self.update(Frame(moved, moved[..., 0]))
        self._track = None


def _check_frame(frame: Frame) -> None:
    if not isinstance(frame, Frame):
        raise ValueError(f"frame must be a Frame, not {type(frame).__name__}")
