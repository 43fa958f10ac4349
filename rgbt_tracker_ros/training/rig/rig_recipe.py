"""The recipe that adapts the box network to a rig."""

from dataclasses import dataclass, field

from rgbt_tracker_ros.schema import Settings, setting
from rgbt_tracker_ros.training.boxes.box_recipe import BoxChecks, BoxSchedule


@dataclass(frozen=True)
class RigRecipe(Settings):
    network: str = setting("rig", "Marks a recipe that adapts the box network to recordings", choices=("rig",))
    start: str = setting("", "Box weights to start from, which also teach; empty for the shipped ones")
    features: str = setting("", "The filter's weights, which stay as they are; empty for the shipped ones")
    detector: str = setting(
        "facebook/detr-resnet-50", "A model's name or folder, to find things to learn from; or warm, which needs none"
    )
    thermal_say: float = setting(0.6, "The adapted network's share of a thermal camera's box", 0.0, 1.0)
    held_out: float = setting(
        0.3, "Share at the end of each recording, or of its labels, that is kept for the verdict", 0.05, 0.9
    )
    stretches: int = setting(100, "Stretches of 60 frames to learn from, at most", 1, 10_000)
    megabytes: int = setting(1500, "Memory for them, at most. Those that are held out take a quarter as much", 1, 10**6)
    memory: float = setting(0.001, "Share by which each step pulls the weights back to their start", 0.0, 1.0)
    blend: float = setting(0.5, "The trained weights' share of the result; their start has the rest", 0.0, 1.0)
    schedule: BoxSchedule = field(
        default_factory=lambda: BoxSchedule(
            34, frames=10, batches=4, batch=32, learning_rate=3e-3, trunk_rate_share=0.4, weight_decay=0.0
        )
    )
    checks: BoxChecks = field(default_factory=lambda: BoxChecks(scenes=32, interval=10))
