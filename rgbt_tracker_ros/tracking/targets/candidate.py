"""What the step found in one search region."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.runner import Row
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage, Images
from rgbt_tracker_ros.tracking.targets.confidence.description import Description
from rgbt_tracker_ros.tracking.targets.recovery.matching import Patch, cut_patch
from rgbt_tracker_ros.tracking.targets.region import SearchRegion

_SPREAD = 11  # Its place among the controls.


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
    learnt: what changes in the step's state if this is the target, for the cameras that were `running`.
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
    running: Sequence[str]
    controls: np.ndarray

    @classmethod
    def read(
        cls, answer: Row, controls: np.ndarray, region: SearchRegion, running: Sequence[str], images: Images
    ) -> "Candidate":
        """From the step's answer. A camera that is `running` without an image had a blank crop."""
        outputs = {name: values[0] for name, values in answer.arrays.items()}
        answers = outputs["cameras"]
        x, y, log_width, log_height, confidence, clarity, score, peak, _ = (answers[:, -1] @ answers).tolist()
        stats = outputs["convergence"].tolist() if "convergence" in outputs else [[]]
        box, described = region.box(x, y, log_width, log_height), "description" in outputs
        cameras = {
            name: CameraResponse(
                image=images[name],
                box=box,
                centre=region.point(*own[:2]),
                confidence=own[4],
                weight=own[-1],
                spread=float(controls[0, place, _SPREAD]),
                solver_stats=stats[place % len(stats)],
                cues=own[5:8] + outputs["cues"][place].tolist() if described else [],
                description=Description(outputs["description"][place], name) if described else None,
            )
            for place, (name, own) in enumerate(zip(running, answers.tolist(), strict=True))
            if name in images
        }
        return cls(
            box=box,
            region=region,
            confidence=min(confidence, 1.0),
            clarity=clarity,
            score=score,
            peak=peak,
            shift=max(abs(x), abs(y)),
            growth=max(abs(math.log(box.width / region.size[0])), abs(math.log(box.height / region.size[1]))),
            response=outputs["response"],
            relative_response=outputs["relative_response"],
            cameras=cameras,
            learnt=answer.state,
            running=running,
            controls=controls,
        )

    @property
    def descriptions(self) -> dict[str, Description]:
        return {name: seen.description for name, seen in self.cameras.items() if seen.description}
