"""The tracking network's recipe."""

from dataclasses import dataclass, field

from rgbt_tracker_ros.schema import Settings, setting
from rgbt_tracker_ros.training.loop import Schedule
from rgbt_tracker_ros.weights.pretrained import DEFAULT_BACKBONE


@dataclass(frozen=True)
class TrackerRecipe(Settings):
    network: str = setting("tracker", "Marks a recipe for the tracking network", choices=("tracker",))
    start: str = setting("", "Its weights to start from; empty starts from the backbone below and a new head")
    backbone: str = setting(DEFAULT_BACKBONE, "Hub name or folder of MobileNetV4-Conv-Small")
    backbone_rate_share: float = setting(0.2, "The backbone's share of the learning rate", 0.0, 1.0)
    composed_share: float = setting(0.4, "Share of the scenes that are composed of cut-outs", 0.0, 1.0)
    schedule: Schedule = field(default_factory=Schedule)
