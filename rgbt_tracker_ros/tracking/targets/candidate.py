"""What the step found in one search region."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage


class CameraResponse(NamedTuple):
    """One camera's own answer. See `Estimate` for its fields."""

    image: CameraImage
    centre: tuple[float, float]
    confidence: float
    weight: float
    solver_stats: list[float]


@dataclass
class Candidate:
    """The best box in a region, from all cameras together.

    shift: how far that lies from the region's centre, as a share of the region.
    growth: the larger change of its log width and log height from the size that was expected.
    clarity, score, peak: see `Estimate`.
    learnt: what changes in the step's state if this is the target, for the cameras in `slots`.
    controls: those that the step was given, (1, cameras, ...).
    """

    box: Box
    confidence: float
    clarity: float
    score: float
    peak: float
    shift: float
    growth: float
    response: np.ndarray
    cameras: dict[str, CameraResponse]
    learnt: dict[str, Any]
    slots: slice
    controls: np.ndarray
