"""How the node's own detectors run, and which detections are wanted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rgbt_tracker_ros.schema import Settings, setting
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.tracking.result import Detection


@dataclass(frozen=True)
class DetectionSettings(Settings):
    classes: str = setting("", "The labels to keep, with commas between, such as person,car; empty keeps all")
    min_size: float = setting(0.0, "Pixels. A detection whose longer side is under this is left out", 0, 8192)
    rate: float = setting(10.0, "Runs a second of warm or of a model, at most", 0.01, 1000)
    camera: str = setting("auto", "What a model looks at; auto is the reference camera", choices=("auto", *CAMERAS))
    black_hot: bool = setting(False, "The thermal camera shows warm things dark, for warm")
    class_names: str = setting("", "The names of classes 0, 1 and so on, with commas between, if they come as numbers")
    input_size: tuple = setting((), "[width, height] of a network's input, if boxes from outside are in its pixels")
    input_fit: str = setting(
        "letterbox",
        "How the image was fitted into that: padded on both sides, padded at the right or below, cut, or stretched",
        choices=("letterbox", "pad", "crop", "stretch"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        size = self.input_size
        if size and not (len(size) == 2 and all(isinstance(side, int | float) and 1 <= side < 1e6 for side in size)):
            raise ValueError(f"detection.input_size must be [width, height] in pixels, not {list(size)}")

    @property
    def wanted(self) -> set[str]:
        """In lower case."""
        return {name for each in self.classes.split(",") if (name := each.strip().lower())}

    def translated(self, detections: Sequence[Detection], size: tuple[int, int]) -> list[Detection]:
        """Another program's detections, with names for its classes and in the pixels of an image of this `size`."""
        names = {str(number): name.strip() for number, name in enumerate(self.class_names.split(",")) if name}
        scale = np.divide(self.input_size or size, size)
        if self.input_fit != "stretch":
            scale[:] = scale.max() if self.input_fit == "crop" else scale.min()
        margin = (np.subtract(self.input_size or size, scale * size) / 2) * (self.input_fit != "pad")
        boxes = (np.reshape([list(each.box) for each in detections], (-1, 4)) - (*margin, 0, 0)) / np.tile(scale, 2)
        return [
            Detection(Box(*box), each.score, names.get(each.label, each.label))
            for each, box in zip(detections, boxes.tolist(), strict=True)
        ]
