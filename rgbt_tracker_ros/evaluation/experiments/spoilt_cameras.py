"""Both cameras against the better one alone, while smoke, glare or the like spoils one of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from rgbt_tracker_ros.data.synthetic.spoiling import Spoiler
from rgbt_tracker_ros.evaluation.experiments.occlusion import Clip, camera_box
from rgbt_tracker_ros.evaluation.metrics.measures import OVERLAPS
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import CAMERAS, Frame
from rgbt_tracker_ros.tracking.tracker import Tracker


def spoilt(clip: Clip, camera: str, spoil: str, onset: int, seed: int) -> list[Frame]:
    """The clip's frames, in 8 bits, with that camera spoilt from frame `onset`."""
    frames, spoiler = [], None
    for index in range(len(clip.frames)):
        frame, boxes = clip.at(index)
        image, box = frame.images()[camera], camera_box(frame, camera, boxes[camera])
        if image.dtype != np.uint8:
            image = cv2.normalize(np.nan_to_num(image), np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        spoiler = spoiler or Spoiler(np.random.default_rng(seed), spoil, box)
        change: dict[str, Any] = {camera: spoiler.apply(image, box, index / clip.rate, float(index >= onset))}
        frames.append(replace(frame, **change))
    return frames


def success(tracker: Tracker, clip: Clip, frames: Sequence[Frame], cameras: Sequence[str] = CAMERAS) -> float:
    """From the reference camera's first box, against the nearer of the cameras' labels."""
    absent: dict[str, Any] = {camera: None for camera in CAMERAS if camera not in cameras}
    first, *rest = (replace(frame, **absent) for frame in frames)
    tracker.init(first, Box(*clip.boxes[first.reference][0]))
    overlaps = np.array(list(_overlaps(tracker, clip, rest)))
    return 100 * float((overlaps[:, None] > OVERLAPS).mean())


def _overlaps(tracker: Tracker, clip: Clip, frames: Sequence[Frame]) -> Iterator[float]:
    for index, frame in enumerate(frames, 1):
        box = tracker.update(frame).box
        yield max(box.iou(Box(*boxes[index])) for boxes in clip.boxes.values())
