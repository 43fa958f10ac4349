"""Images with their times, pairs of them, and the settings of pairing."""

from dataclasses import dataclass
from typing import Any

from rgbt_tracker_ros.schema import Settings, setting

NANOSECONDS = 1_000_000_000
MAX_CLOCK_OFFSET = 2.0**31  # seconds: the range of a ROS stamp


@dataclass(frozen=True)
class SyncSettings(Settings):
    policy: str = setting(
        "adaptive",
        "adaptive gives a box for every frame of the faster camera; approximate and exact give strict pairs only, "
        "through message_filters",
        choices=("adaptive", "approximate", "exact"),
    )
    stamps: str = setting(
        "header", "Pair by header stamps, or by time of arrival where they are wrong", choices=("header", "arrival")
    )
    thermal_offset: float = setting(
        0.0,
        "Seconds added to thermal stamps, on top of the calibration's; -0.15 for stamps that are 150 ms late",
        -MAX_CLOCK_OFFSET,
        MAX_CLOCK_OFFSET,
        live=True,
    )
    slop: float = setting(0.02, "Seconds between two stamps that still count as one moment", 0.0, 1.0)
    max_wait: float = setting(0.08, "Seconds that a frame waits for its partner", 0.0, 10.0, live=True)
    max_age: float = setting(0.25, "Seconds for which the slower camera's last image is reused", 0.0, 10.0, live=True)
    max_offset: float = setting(0.5, "Seconds. Stamps further apart are on different clocks", 0.05, 60.0)
    max_rate: float = setting(500.0, "Frames a second from one camera; more are refused", 1.0, 10000.0)


@dataclass(frozen=True, eq=False)
class Capture:
    """One image, not yet decoded.

    stamp: nanoseconds, as in its header, unless its neighbours showed that to be wrong.
    time: nanoseconds on the reference camera's clock.
    arrival: seconds on the receiver's clock.
    """

    camera: str
    message: Any
    stamp: int
    time: int
    arrival: float

    @property
    def seconds(self) -> float:
        return self.time / NANOSECONDS


@dataclass(frozen=True, eq=False)
class Pair:
    """What one box is computed from. A slower camera's capture recurs, as the same object, in several pairs.

    lead: the capture whose moment this is; one of `rgb` and `thermal`.
    matched: both captures are of this moment. Otherwise the other one is older, or None.
    went_back: time has jumped back since the last pair, as when a bag loops or a clock is set.
    """

    rgb: Capture | None
    thermal: Capture | None
    lead: Capture
    matched: bool = False
    went_back: bool = False

    def capture(self, camera: str) -> Capture | None:
        return self.rgb if camera == "rgb" else self.thermal

    @property
    def captures(self) -> list[Capture]:
        return [capture for capture in (self.rgb, self.thermal) if capture is not None]


def stamp_of(message: Any) -> int:
    """A message's header stamp in nanoseconds."""
    return message.header.stamp.sec * NANOSECONDS + message.header.stamp.nanosec


def nanoseconds(seconds: float) -> int:
    return round(seconds * NANOSECONDS)
