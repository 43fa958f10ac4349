"""What a tracker says about one frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

import numpy as np

from rgbt_tracker_ros.tracking.box import Box


class TrackState(Enum):
    TRACKING = "TRACKING"
    UNCERTAIN = "UNCERTAIN"
    LOST = "LOST"


@dataclass(frozen=True)
class Convergence:
    """How RAMCT's solver ended for the filter that was used on this frame."""

    loss: float  # eq. 22
    multiplier_change: float  # norm of eq. 23
    relative_change: float
    iterations: int
    tikhonov_weight: float  # lambda


@dataclass(frozen=True, eq=False)
class TrackResult:
    """One frame's outcome.

    box: the best guess, in every state.
    confidence: the probability that the box is on the target that was given.
    response: (cells, cells) float32 over the search region; the peak is centred for no motion.
    camera_weights: each camera's share of the response, by name; 0 for one that is absent or blind.
    predicted_iou: the box network's guess at the IoU of what it found with the target; None where it did not run.
    """

    box: Box
    confidence: float
    state: TrackState
    response: np.ndarray
    camera_weights: Mapping[str, float]
    convergence: Convergence | None = None
    predicted_iou: float | None = None
