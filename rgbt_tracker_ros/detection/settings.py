"""How the node's own detectors run."""

from dataclasses import dataclass

from rgbt_tracker_ros.schema import Settings, setting
from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.tracking.result import Detection


@dataclass(frozen=True)
class DetectionSettings(Settings):
    classes: str = setting("", "The labels to keep, with commas between, such as person,car; empty keeps all")
    min_size: float = setting(0.0, "Pixels. A detection whose longer side is under this is left out", 0, 8192)
    rate: float = setting(10.0, "Runs a second of warm or of a model, at most", 0.01, 1000)
    camera: str = setting("auto", "What a model looks at; auto is the reference camera", choices=("auto", *CAMERAS))

    @property
    def wanted(self) -> set[str]:
        """In lower case."""
        return {name for each in self.classes.split(",") if (name := each.strip().lower())}

    def keeps(self, detection: Detection) -> bool:
        large = max(detection.box.width, detection.box.height) >= self.min_size
        return large and (not (wanted := self.wanted) or detection.label.lower() in wanted)
