"""What the trackers of one target and of many have in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.registry import TRACKERS, TrackerSettings
from rgbt_tracker_ros.tracking.result import TrackResult
from rgbt_tracker_ros.tracking.runner import StepRunner, run_tasks
from rgbt_tracker_ros.tracking.targets.appearance import Appearance
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage, frame_bounds
from rgbt_tracker_ros.tracking.targets.cameras.frame_gate import FrameGate
from rgbt_tracker_ros.tracking.targets.confidence.model import ConfidenceModel
from rgbt_tracker_ros.tracking.targets.target import Target


class BaseTracker(ABC):
    """One thread at a time may use it. device: "cpu" or "cuda:N". runtime: "onnx", "torch" or "cuda graph".

    device_reason: why "auto" took that device; empty if one was named.
    """

    def __init__(
        self,
        name: str,
        runner: StepRunner,
        model: ConfidenceModel,
        settings: TrackerSettings,
        device: str,
        reason: str = "",
    ) -> None:
        self.name, self.device, self.runtime, self.device_reason = name, device, runner.name, reason
        self.cameras = TRACKERS[name].cameras
        self._runner, self.confidence_model, self._all_settings = runner, model, settings
        self._compiled: set[tuple[str, ...]] = set()
        self.reset()

    def reset(self) -> None:
        """Forget every target."""
        self._gate = FrameGate(self.cameras)

    def configure(self, settings: TrackerSettings) -> None:
        """Change settings without losing a target. Only the live ones may differ."""
        for section in self._sections:
            current = getattr(self._all_settings, section).values()
            for name, value, rule in getattr(settings, section).entries():
                if value != current[name] and not rule.live:
                    raise ValueError(f"{section}.{name} cannot change while the tracker runs")
        self._all_settings = settings

    def realign(self) -> None:
        """The cameras' alignment has leapt, so what the second one has learnt lies beside each target."""
        self._gate.scenery.forget(set(self.cameras) - {self._gate.reference})
        for target in self._followed():
            target.realign()

    def warm_up(self) -> None:
        """Pay the first calls' costs now, on a made-up scene, for each set of cameras. It forgets any target."""
        for count in range(len(self.cameras)):
            for cameras in combinations(self.cameras, count + 1):
                self._compile(cameras)
        self.reset()

    @abstractmethod
    def _followed(self) -> Iterable[Target]: ...

    @property
    def _settings(self) -> CommonSettings:
        return getattr(self._all_settings, self.name)

    @property
    def _sections(self) -> tuple[str, ...]:
        """Those of the settings that it reads."""
        return (self.name,)

    @property
    def _most_rows(self) -> int:
        """In one call of the step."""
        return 4 if self._settings.size_search == "pyramid" else 2

    def _follow(self, frame: Frame, targets: Sequence[Target], waiting: Collection[Target] = ()) -> list[TrackResult]:
        """Each target's result. Those that are `waiting` for a turn at the box network have their filters alone."""
        gate, runner, settings = self._gate, self._runner, self._settings
        gate.admit(frame, [target.box for target in targets])
        blind = set(self.cameras).intersection(*(target.blind for target in targets))
        if len(targets) != 1 or frame.scenery_shift:
            gate.look_around(blind)
        glided = run_tasks(runner, [target.glide(target in waiting, settings) for target in targets])
        if not gate.has_looked:  # One target that glides is spared the cost.
            gate.scenery.coast() if glided[0] else gate.look_around(blind)
        found = zip(targets, glided, strict=True)
        return run_tasks(runner, [target.update(near, target in waiting, settings) for target, near in found])

    def check_box(self, frame: Frame, box: Box) -> Box:
        """A first box; or its part in the image, where that is less than half and the rest would be made-up pixels."""
        if not isinstance(box, Box):
            raise ValueError(f"box must be a Box, not {type(box).__name__}")
        check_frame(frame)
        if not frame.images(self.cameras):
            raise ValueError(f"the {self.name} tracker needs an image from {' or '.join(self.cameras)} to start")
        bounds = frame_bounds(frame, self.cameras)
        inside = box.intersection(bounds)
        if inside is None:
            raise ValueError(
                f"the box {box.x:g}, {box.y:g}, {box.width:g}, {box.height:g} is wholly outside "
                f"the {bounds.width:.0f} x {bounds.height:.0f} image"
            )
        if min(inside.width, inside.height) < 1:
            raise ValueError(f"the box covers {inside.width:g} x {inside.height:g} pixels; it needs at least 1 x 1")
        return box if inside.area >= box.area / 2 else inside

    def _compile(self, cameras: tuple[str, ...]) -> None:
        if cameras in self._compiled:
            return
        picture, box = np.zeros((96, 96, 3), np.uint8), Box(38, 38, 20, 20)
        picture[40:56, 40:56] = 200
        frame = Frame(picture, picture[..., 0])
        images = {name: CameraImage(frame, name, image) for name, image in frame.images(cameras).items()}
        # A CUDA graph is recorded for each size of batch.
        batches = [1 << power for power in range((self._most_rows - 1).bit_length() + 1 if self.device != "cpu" else 1)]
        Appearance(self._runner, self.cameras, frame.reference, box).warm_up(images, self._settings, batches)
        self._compiled.add(cameras)


def check_frame(frame: Frame) -> None:
    if not isinstance(frame, Frame):
        raise ValueError(f"frame must be a Frame, not {type(frame).__name__}")
