"""How a robot drives after a target."""

import math
from typing import NamedTuple

_SPEED_GAIN, _TURN_GAIN = 1.2, 2.0  # per second


class Limits(NamedTuple):
    """distance: metres to keep. max_speed: m/s. max_turn: rad/s."""

    distance: float = 3.0
    max_speed: float = 1.5
    max_turn: float = 1.0


def command(ahead: float, left: float, limits: Limits) -> tuple[float, float]:
    """The speed and the rate of turn, for a target so many metres from the robot. It never backs up blind."""
    angle = math.atan2(left, ahead)
    speed = _SPEED_GAIN * (math.hypot(ahead, left) - limits.distance) * max(math.cos(angle), 0)
    return min(max(speed, 0.0), limits.max_speed), min(max(_TURN_GAIN * angle, -limits.max_turn), limits.max_turn)
