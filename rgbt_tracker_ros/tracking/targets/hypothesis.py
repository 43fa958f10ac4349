"""One thing that may be the target, followed from frame to frame."""

from dataclasses import dataclass, field
from typing import Any

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.targets.anchor import Anchor
from rgbt_tracker_ros.tracking.targets.confidence.description import Description
from rgbt_tracker_ros.tracking.targets.motion import Motion

LIKELY = 0.5  # A box this likely gives the size too, and is followed however poor its match.
HOPELESS = 0.1  # Under this confidence, nothing is learnt.
_SHORT_GAP = 0.11  # Seconds of coasting over which the velocity still holds.


@dataclass(eq=False)
class Hypothesis:
    """assessed: when it was last judged, by the frame gate's clock; followed: when its box last moved to a candidate.

    source: the anchor with whose state the search found it, until it is first TRACKING.
    confidence: that it is the target. match: the step's own confidence, which knows only the present look.
    memory: the confidence model's. descriptions: its last look in each camera.
    """

    motion: Motion
    assessed: float
    source: Anchor | None = None
    confidence: float = 1.0
    match: float = 1.0
    sightings: int = 0
    followed: float = 0.0
    memory: Any = None
    descriptions: dict[str, Description] = field(default_factory=dict)

    @property
    def searched(self) -> bool:
        return self.source is not None

    def follow(self, box: Box, time: float, interval: float) -> None:
        """Move to where it was found, `interval` seconds after the last frame."""
        if time - interval - self.followed > _SHORT_GAP:
            self.motion.jump_to(box)
        else:
            self.motion.move_to(box, interval)
        self.followed = time
