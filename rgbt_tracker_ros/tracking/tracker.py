"""Following one target from frame to frame."""

from rgbt_tracker_ros.tracking.base_tracker import BaseTracker, check_frame
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.result import TrackResult
from rgbt_tracker_ros.tracking.targets.cameras.frame_gate import FrameGate
from rgbt_tracker_ros.tracking.targets.target import Target


class Tracker(BaseTracker):
    """A tracker as `create_tracker` makes it."""

    def reset(self) -> None:
        super().reset()
        self._target: Target | None = None

    def init(self, frame: Frame, box: Box) -> None:
        """Follow the target in `box`. After a ValueError the current track goes on."""
        box, gate = self.check_box(frame, box), FrameGate(self.cameras)
        gate.admit(frame, [box])
        gate.look_around()
        self._gate, self._target = gate, Target(self._runner, self.confidence_model, gate, box, self._settings)
        self._compile(tuple(frame.images(self.cameras)))  # Now, and not in the middle of the track.

    def update(self, frame: Frame) -> TrackResult:
        """Find the target in the next frame."""
        check_frame(frame)
        if self._target is None:
            raise ValueError("there is no target: call init(frame, box) before update(frame)")
        return self._follow(frame, [self._target])[0]

    def _followed(self) -> list[Target]:
        return [self._target] if self._target else []
