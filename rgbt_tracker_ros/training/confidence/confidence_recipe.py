"""The confidence model's recipe."""

from dataclasses import dataclass

from rgbt_tracker_ros.schema import Settings, setting


@dataclass(frozen=True)
class ConfidenceRecipe(Settings):
    network: str = setting("confidence", "Marks a recipe for the confidence model", choices=("confidence",))
    start: str = setting("", "Confidence weights that run the first round; empty uses the step's own confidence")
    features: str = setting("", "The filter's weights; empty for the shipped ones")
    boxes: str = setting("", "The box network; empty for the shipped one")
    rounds: int = setting(4, "Each runs the tracker with the last round's model, and fits one to all runs", 1, 100)
    videos: int = setting(1000, "Videos in a round, at about 0.1 MB of memory each", 4, 100_000)
    crowded_starts: int = setting(500, "Further short ones, whose first box holds a second thing", 0, 100_000)
    real_share: float = setting(0.2, "Share of the videos that come from the recordings, if any are given", 0, 1)
    members: int = setting(2, "Networks that are fitted apart, and averaged", 1, 32)
    epochs: int = setting(6, "Passes of each fit over the runs", 1, 1000)
    learning_rate: float = setting(6e-3, "The highest learning rate", 1e-9, 1.0)
    noise: float = setting(0.5, "Shift of each feature for a whole history, in its deviations", 0, 10)
