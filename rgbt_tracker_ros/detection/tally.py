"""How many detections have come, and why each that was not used was not."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rgbt_tracker_ros.detection.settings import DetectionSettings
from rgbt_tracker_ros.tracking.result import Detection

# By the name of each cause's count.
_CAUSES = {
    "other_class": "of another class than detection.classes",
    "too_small": "smaller than detection.min_size",
    "weak": "with a score under targets.start_above, too low to start a target",
    "outside": "outside the image (see detection.input_size)",
    "no_image": "of a frame with no usable image",
    "left_out": "left out, as targets.max was reached",
}
_LABELS_SHOWN = 5


class DetectionTally:
    def __init__(self) -> None:
        self.received, self.unused = 0, Counter[str]()
        self._other_labels: set[str] = set()

    def keep(self, detections: Sequence[Detection], settings: DetectionSettings) -> list[Detection]:
        """Those of the class and the size that are wanted."""
        self.received += len(detections)
        wanted, kept = settings.wanted, []
        for each in detections:
            if wanted and each.label.lower() not in wanted:
                self.unused["other_class"] += 1
                if len(self._other_labels) < _LABELS_SHOWN:
                    self._other_labels.add(each.label[:40])
            elif max(each.box.width, each.box.height) < settings.min_size:
                self.unused["too_small"] += 1
            else:
                kept.append(each)
        return kept

    def figures(self) -> Mapping[str, int]:
        return {"detections_received": self.received} | {f"detections_{name}": self.unused[name] for name in _CAUSES}

    def __str__(self) -> str:
        labels = {"other_class": f", such as {', '.join(map(repr, sorted(self._other_labels)))}"}
        causes = [f"{count} {_CAUSES[name]}{labels.get(name, '')}" for name, count in (+self.unused).most_common()]
        summary = f"{self.received - self.unused.total()} of {self.received} detections were used"
        return "; ".join([summary, *causes])
