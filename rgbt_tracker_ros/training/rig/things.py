"""Things in a stretch that are worth following. Their boxes are in the reference camera's pixels."""

from collections.abc import Sequence

import cv2

from rgbt_tracker_ros.detection.detector import Detector, in_reference
from rgbt_tracker_ros.detection.warm import WarmDetector
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.result import Detection

_INTERVAL = 15  # frames between a model's runs
_LEAST_SCORE, _LEAST_SIDE, _MOST_SHARE, _DUPLICATE = 0.5, 6, 0.3, 0.6
_WARM_THINGS, _WARM_FRAMES = 4, 12  # It knows what moves only once it has seen some frames.


def sightings(frames: Sequence[Frame], detector: Detector) -> dict[int, list[Detection]]:
    """What a model finds on a few of the frames, the best first. Of two cameras, the surer one gives each box."""
    found: dict[int, list[Detection]] = {}
    for index in sorted({*range(0, len(frames) - _INTERVAL // 2, _INTERVAL), len(frames) - 1}):
        frame, found[index] = frames[index], []
        seen = [each for name, image in frame.images().items() for each in _worthy(frame, name, detector(image, 0.0))]
        for each in sorted(seen, key=lambda each: -each.score):
            if all(each.box.iou(other.box) < _DUPLICATE for other in found[index]):
                found[index].append(each)
    return found


def warm_things(frames: Sequence[Frame]) -> list[Box]:
    """What is warm or moves on the first frame, the likeliest first. The frames come to it backwards."""
    camera = "thermal" if frames[0].thermal is not None else "rgb"
    if frames[0].image(camera) is None:
        return []
    detector, found = WarmDetector(), []
    for index in range(_WARM_FRAMES, -1, -3):
        if (image := frames[index].image(camera)) is not None:
            found = detector(image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), -index / 30)
    found.sort(key=lambda each: -each.score)
    return [each.box for each in _worthy(frames[0], camera, found)[:_WARM_THINGS]]


def _worthy(frame: Frame, camera: str, found: Sequence[Detection]) -> list[Detection]:
    height, width = frame.images()[camera].shape[:2]
    kept = [
        each
        for each in found
        if each.score >= _LEAST_SCORE
        and min(each.box.width, each.box.height) >= _LEAST_SIDE
        and each.box.area < _MOST_SHARE * width * height
    ]
    return in_reference(frame, camera, kept)
