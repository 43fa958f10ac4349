"""What the step found in one search region."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage
from rgbt_tracker_ros.tracking.targets.confidence.description import Description
from rgbt_tracker_ros.tracking.targets.recovery.matching import Patch, cut_patch
from rgbt_tracker_ros.tracking.targets.region import SearchRegion


@dataclass
class CameraResponse:
    """One camera's own answer; see `Estimate`. box: the fused one. spread: the crop's contrast.

    cues, description: see `Step.track`. There are none without the box network.
    """

    image: CameraImage
    box: Box
    centre: tuple[float, float]
    confidence: float
    weight: float
    spread: float
    solver_stats: list[float]
    cues: list[float]
    description: Description | None

    @cached_property
    def patch(self) -> Patch:
        return cut_patch(self.image, self.box)


@dataclass
class Candidate:
    """The best box in a region, from all cameras together.

    shift: how far that lies from the region's centre, as a share of the region.
    growth: the larger change of its log width and log height from the size that was expected.
    confidence, clarity, score, peak: see `Estimate`. relative_response: the response over its usual peak.
    learnt: what changes in the step's state if this is the target, for the cameras in `slots`.
        It is empty where the filter alone followed on from the last answer.
    controls: those that the step was given, (1, cameras, ...).
    """

    box: Box
    region: SearchRegion
    confidence: float
    clarity: float
    score: float
    peak: float
    shift: float
    growth: float
    response: np.ndarray
    relative_response: np.ndarray
    cameras: dict[str, CameraResponse]
    learnt: dict[str, Any]
    slots: slice
    controls: np.ndarray

    @property
    def descriptions(self) -> dict[str, Description]:
        return {name: seen.description for name, seen in self.cameras.items() if seen.description}
