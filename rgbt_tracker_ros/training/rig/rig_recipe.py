"""The recipe that adapts the box network to a rig."""

from dataclasses import dataclass, field

from rgbt_tracker_ros.schema import Settings, setting
from rgbt_tracker_ros.training.boxes.box_recipe import BoxChecks, BoxSchedule


@dataclass(frozen=True)
class RigRecipe(Settings):
    network: str = setting("rig", "Marks a recipe that adapts the box network to recordings", choices=("rig",))
    start: str = setting("", "Box weights to start from, which also teach; empty for the shipped ones")
    features: str = setting("", "The filter's weights, which stay as they are; empty for the shipped ones")
    held_out: float = setting(
        0.3, "Share at the end of each recording, or of its labels, that is kept for the verdict", 0.05, 0.9
    )
    stretches: int = setting(24, "Stretches of 60 frames to learn from, at up to 60 MB of memory each", 1, 1000)
    memory: float = setting(0.01, "Share by which each step pulls the weights back to their start", 0.0, 1.0)
    schedule: BoxSchedule = field(
        default_factory=lambda: BoxSchedule(40, frames=10, batches=4, batch=16, learning_rate=2e-4, weight_decay=0.0)
    )
    checks: BoxChecks = field(default_factory=lambda: BoxChecks(scenes=64, interval=10))
