"""How a robot drives after a target."""

import math
from dataclasses import dataclass

from rgbt_tracker_ros.schema import NodeParameters, setting

_SPEED_GAIN, _TURN_GAIN = 1.2, 2.0  # per second


@dataclass(frozen=True)
class FollowerSettings(NodeParameters):
    distance: float = setting(3.0, "Metres to keep from the target", 0, 1000, live=True)
    max_range: float = setting(15.0, "Metres beyond which a target is not followed", 0, 10000, live=True)
    max_speed: float = setting(1.5, "In m/s", 0, 100, live=True)
    max_turn: float = setting(1.0, "In rad/s", 0, 100, live=True)
    timeout: float = setting(0.3, "Seconds without a pose after which it stops", 0.01, 3600, live=True)
    max_age: float = setting(0.5, "Seconds by which a pose's stamp may differ from the clock", 0.01, 3600, live=True)
    base_frame: str = setting("", "The robot's TF frame; empty takes the camera to look straight ahead")
    cmd_vel_type: str = setting(
        "auto", "auto is the one that the base subscribes to", choices=("auto", "twist", "twist_stamped"), live=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "base_frame", self.base_frame.strip().lstrip("/"))
        if self.distance >= self.max_range:
            raise ValueError(f"distance, {self.distance:g}, must be under max_range, {self.max_range:g}")


def command(ahead: float, left: float, settings: FollowerSettings) -> tuple[float, float]:
    """The speed and the rate of turn, for a target so many metres from the robot. It never backs up blind.

    A place that it must not drive to raises ValueError.
    """
    metres, angle = math.hypot(ahead, left), math.atan2(left, ahead)
    if not math.isfinite(metres):
        raise ValueError("the pose is not finite")
    if metres > settings.max_range:
        raise ValueError(f"the target is {metres:.1f} m away, and max_range is {settings.max_range:g}")
    speed = _SPEED_GAIN * (metres - settings.distance) * max(math.cos(angle), 0)
    turn = min(max(_TURN_GAIN * angle, -settings.max_turn), settings.max_turn)
    return min(max(speed, 0.0), settings.max_speed), turn
