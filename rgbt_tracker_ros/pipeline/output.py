"""What the pipeline makes of one pair."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rgbt_tracker_ros.position.filter import Position
from rgbt_tracker_ros.rig.pairs import Capture
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.result import TargetResult, TrackState


@dataclass(frozen=True, eq=False)
class Output:
    """A result in the reference camera's present pixel grid.

    stamp: nanoseconds on the reference camera's clock; the header stamp of `capture`, the image used.
    result: the selected target's. Among many, its id is 0 until one is selected. targets: all that are remembered.
    shift: the `Framer`'s, which the frame's alignment includes. positions: by id, once they are known.
    measured: the ids whose positions are not predictions.
    The result's response is empty where the tracker made none: on a target's first frame, and with no image.
    """

    stamp: int
    capture: Capture
    frame: Frame
    result: TargetResult
    targets: tuple[TargetResult, ...]
    shift: tuple[float, float]
    positions: Mapping[int, Position] = field(default_factory=dict)
    measured: frozenset[int] = frozenset()

    @property
    def chosen(self) -> TargetResult | None:
        return self.result if self.result.id else None

    @property
    def box(self) -> Box:
        return self.result.box

    @property
    def confidence(self) -> float:
        return self.result.confidence

    @property
    def state(self) -> TrackState:
        return self.result.state
