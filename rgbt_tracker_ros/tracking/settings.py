"""Settings of both trackers."""

from dataclasses import dataclass, field

from rgbt_tracker_ros.settings import Settings, setting


@dataclass(frozen=True)
class RgbtSettings(Settings):
    cells: int = setting(32, "Side of the feature map", 8, 256)
    update_rate: float = setting(0.02, "Share of each new frame in the filter", 0.0, 1.0, live=True)


@dataclass(frozen=True)
class RamctSettings(Settings):
    cells: int = setting(32, "Side of the feature map", 8, 256)


@dataclass(frozen=True)
class TrackerSettings(Settings):
    rgbt: RgbtSettings = field(default_factory=RgbtSettings)
    ramct: RamctSettings = field(default_factory=RamctSettings)
