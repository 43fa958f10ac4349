"""Where a target's range comes from, and the frame in which it is followed."""

from dataclasses import dataclass

from rgbt_tracker_ros.schema import Settings, setting


@dataclass(frozen=True)
class PositionSettings(Settings):
    source: str = setting("none", "What gives the range", choices=("none", "depth", "ground", "height", "parallax"))
    frame: str = setting(
        "", "A fixed TF frame with z up, such as odom; empty is the camera's optical frame, with no TF"
    )
    child_frame: str = setting("target", "The selected target's name in TF")
    target_height: float = setting(1.7, "Metres, for height", 0.01, 1000, live=True)
    ground_height: float = setting(0.0, "The ground's z in position.frame, for ground", -1e4, 1e4, live=True)
    tilt_error: float = setting(0.2, "Degrees by which TF may have the camera's tilt wrong", 0, 45, live=True)
    depth_error: float = setting(
        0.001, "The depth camera's error at 1 m, in metres; it grows with the range squared", 0, 1, live=True
    )
    baseline: float = setting(
        0.0, "Metres by which the thermal camera is to the right of the RGB one; 0 asks TF", -10, 10, live=True
    )
    acceleration: float = setting(
        1.0, "By how many m/s a target's velocity may change in a second", 0.01, 100, live=True
    )
    coast_seconds: float = setting(2.0, "How long a position is predicted without a range", 0, 3600, live=True)
    max_wait: float = setting(0.2, "Seconds that a position waits for TF at its image's stamp", 0, 10, live=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "frame", self.frame.strip().lstrip("/"))
        if self.source == "ground" and not self.frame:
            raise ValueError("position.source is ground, which needs position.frame, such as odom or base_footprint")

    @property
    def uses_tf(self) -> bool:
        return bool(self.frame) or (self.source == "parallax" and not self.baseline)
