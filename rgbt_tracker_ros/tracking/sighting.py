"""What one look at a region found."""

from dataclasses import dataclass, field

import numpy as np

from rgbt_tracker_ros.tracking.confidence import Cues
from rgbt_tracker_ros.tracking.correlator import Correlator
from rgbt_tracker_ros.tracking.view import Glimpse

# An impaired camera is trusted only while it finds the target this surely all the same.
TRUSTED_IF_IMPAIRED = 0.7


@dataclass
class Opinion:
    """What one correlator makes of a region. `share` is its weight in the fused response."""

    correlator: Correlator
    glimpses: dict[str, Glimpse]
    response: np.ndarray
    figures: list[float]
    share: float = 0.0
    cues: Cues = field(default_factory=Cues)
    confidence: float = 0.0
    impaired: bool = False

    @property
    def is_blind(self) -> bool:
        return self.impaired and self.confidence < TRUSTED_IF_IMPAIRED


@dataclass
class Sighting:
    """The best place in one region. `centre` and `size` are pixels; `displacement` is cells from its middle."""

    centre: np.ndarray
    size: np.ndarray
    displacement: np.ndarray
    confidence: float
    peak: float
    response: np.ndarray
    opinions: list[Opinion]
