"""Real video, in which the tracker's own run is the truth where a run back ends at its start."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np

from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.evaluation.experiments.occlusion import WAYS, Clip, Trial
from rgbt_tracker_ros.rig.framing import Framer
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.result import TrackState
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage, frame_bounds
from rgbt_tracker_ros.tracking.tracker import Tracker
from rgbt_tracker_ros.training.videos.moment import Moment

_WIDTH = 400
_STRETCH, _MIN_STRETCH, _MAX_STRETCHES = 100, 15, 40  # frames; and stretches of all recordings, which stay in memory
_TARGETS = 6
_MIN_SIDE, _MAX_SHARE = 6, 0.15
_RETURN_OVERLAP = 0.7


def find_clips(recordings: Sequence[Recording], tracker: Tracker) -> list[Clip]:
    """Each warm thing that the tracker follows there and back, through a stretch of a recording."""
    clips = []
    for recording in recordings:
        framer, pairs = Framer(recording.reference, recording.calibration), recording.pairs()
        frames = (_small(frame) for frame in map(framer.frame, pairs) if frame.thermal is not None)
        for _ in range(max(_MAX_STRETCHES // len(recordings), 1)):
            if len(stretch := list(islice(frames, _STRETCH))) < _MIN_STRETCH:
                break
            for box in _warm_things(stretch[0]):
                there = _follow(tracker, stretch, box)
                back = _follow(tracker, stretch[::-1], there[-1]) if there else []
                if back and back[-1].iou(box) > _RETURN_OVERLAP:
                    boxes = np.array([list(each) for each in there])
                    clips.append(Clip(stretch, dict.fromkeys(stretch[0].images(), boxes), recording.rate))
    return clips


def _small(frame: Frame) -> Frame:
    """Both cameras on one small grid, in 8 bits and without stamps."""
    bounds, images = frame_bounds(frame, ["thermal"]), {}
    width = min(_WIDTH, round(bounds.width))
    for camera, pixels in frame.images().items():
        image = CameraImage(frame, camera, pixels).sample(bounds.centre, (bounds.width, bounds.height), width)
        if pixels.dtype != np.uint8:
            image = cv2.normalize(np.nan_to_num(image, nan=np.nanmedian(image)), image, 0, 255, cv2.NORM_MINMAX)
        images[camera] = cv2.resize(image, (width, round(width * bounds.height / bounds.width))).astype(np.uint8)
    return Frame(images.get("rgb"), images["thermal"])


def _warm_things(frame: Frame) -> list[Box]:
    assert frame.thermal is not None
    warm = (frame.thermal > np.mean(np.percentile(frame.thermal, (50, 99.9)))).view(np.uint8)
    stats = cv2.connectedComponentsWithStats(cv2.morphologyEx(warm, cv2.MORPH_CLOSE, np.ones((5, 3), np.uint8)))[2][1:]
    boxes = [Box(*row[:4]) for row in stats[np.argsort(-stats[:, 4])].tolist() if min(row[2:4]) >= _MIN_SIDE]
    return [box for box in boxes if box.area < _MAX_SHARE * warm.size and box.width < 3 * box.height][:_TARGETS]


def _follow(tracker: Tracker, frames: Sequence[Frame], box: Box) -> list[Box]:
    """A box for each frame, or none if the tracker lost it."""
    tracker.init(frames[0], box)
    results = [tracker.update(frame) for frame in frames[1:]]
    return [] if any(each.state is TrackState.LOST for each in results) else [box, *(each.box for each in results)]


def replayed(random: np.random.Generator, clip: Clip, cameras: Sequence[str]) -> Iterator[Moment]:
    """The clip as it is, with its target hidden for a while, or with a piece of its own picture passing in front."""
    pace = random.choice([-3, -2, -1, 1, 1, 2, 3])
    clip = Clip(clip.frames[::pace], {name: each[::pace] for name, each in clip.boxes.items()}, clip.rate)
    event = random.choice([*WAYS, "covered", "plain"], p=[0.2, 0.15, 0.35, 0.3])
    played: Iterator[tuple[str, Frame, dict[str, Box]]] = (("", *clip.at(i)) for i in range(3 * clip.second))
    if event in WAYS:
        played = Trial(clip, event, random.uniform(0.2, 3)).play()
    start, boxes = clip.at(0)
    first, (meeting, speed) = boxes["thermal"], random.uniform((0.7, -4), (2, 4))
    others = [box for box in _warm_things(start) if not box.intersection(first)]
    source = others[random.integers(len(others))] if others else first.moved(-1.5 * first.width, 0)
    size = np.array([first.width, first.height]) * random.uniform(0.9, 1.8)
    for index, (phase, frame, boxes) in enumerate(played):
        box, seconds = boxes["thermal"], index / clip.rate
        images = frame.images(cameras)
        inside = box.intersection(frame_bounds(frame))
        visibility = inside.area / box.area if inside and phase != "hidden" else 0.0
        if event == "covered":
            cover = box.resized(*size).moved((seconds - meeting) * (speed + np.sign(speed)) * size[0], 0)
            images = {name: _pasted(each, start.images()[name], source, cover) for name, each in images.items()}
            visibility *= 1 - (shared.area / box.area if (shared := box.intersection(cover)) else 0)
        sight = dict.fromkeys(images, 1.0) if len(images) == 1 else {"rgb": np.nan, "thermal": 1.0}
        yield Moment(
            replace(frame, rgb=images.get("rgb"), thermal=images.get("thermal")), seconds, box, visibility, sight
        )


def _pasted(image: np.ndarray, picture: np.ndarray, source: Box, place: Box) -> np.ndarray:
    """The image with the `source` of the picture in `place`, under a soft edge."""
    scales = np.array([place.width / source.width, place.height / source.height])
    matrix = np.c_[np.diag(scales), place.centre - scales * source.centre]
    oval = np.zeros(image.shape[:2], np.float32)
    cv2.ellipse(oval, (place.centre, (1.1 * place.width, 1.2 * place.height), 0), (1.0,), -1)
    share = cv2.blur(oval, (3, 3))
    moved = cv2.warpAffine(picture, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    return cv2.blendLinear(image, moved, 1 - share, share)
