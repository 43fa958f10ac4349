"""The box network's recipe."""

from dataclasses import dataclass, field

from rgbt_tracker_ros.schema import Settings, setting
from rgbt_tracker_ros.weights.pretrained import DEFAULT_TRUNK

_WARM_UP_STEPS = 100
_STEADY_SHARE = 0.35


@dataclass(frozen=True)
class BoxSchedule(Settings):
    rounds: int = setting(
        500, "Rounds of training; each takes its scenes from their first frame to their last", 0, 10**6
    )
    frames: int = setting(20, "Frames of a round, and of its longest scenes", 3, 100)
    batches: int = setting(8, "Batches of scenes in a round, which take turns. A step is one frame of one", 1, 64)
    batch: int = setting(64, "Scenes in a batch, over all processes; half are thermal", 2, 4096)
    learning_rate: float = setting(1.5e-3, "The highest learning rate", 1e-9, 1e9)
    trunk_rate_share: float = setting(0.25, "The pretrained trunk's share of that rate", 0.0, 1.0)
    weight_decay: float = setting(0.02, "Pull of the head's weights towards 0", 0.0, 1.0)

    @property
    def steps_per_round(self) -> int:
        return self.frames * self.batches

    def rate(self, step: int) -> float:
        """It warms up, holds, then falls to nothing."""
        falling = (1 - step / (self.rounds * self.steps_per_round)) / (1 - _STEADY_SHARE)
        return self.learning_rate * min((step + 1) / _WARM_UP_STEPS, 1, falling)


@dataclass(frozen=True)
class BoxChecks(Settings):
    scenes: int = setting(256, "Scenes of held-out pictures that score the network", 2, 4096)
    interval: int = setting(25, "Rounds between scores", 1, 10**6)


@dataclass(frozen=True)
class BoxRecipe(Settings):
    network: str = setting("boxes", "Marks a recipe for the box network", choices=("boxes",))
    start: str = setting("", "Box weights to start from; empty starts from the trunk below and a new head")
    trunk: str = setting(DEFAULT_TRUNK, "Hub name or folder of MobileNetV3-Small")
    features: str = setting("", "The filter's weights, which stay as they are; empty for the shipped ones")
    schedule: BoxSchedule = field(default_factory=BoxSchedule)
    checks: BoxChecks = field(default_factory=BoxChecks)
