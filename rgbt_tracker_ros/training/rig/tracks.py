"""Tracks to learn from, in stretches of a recording: those that the tracker can retrace, and those that have labels."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.data.labels.ground_truth import present
from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.detection.detector import in_reference
from rgbt_tracker_ros.detection.warm import WarmDetector
from rgbt_tracker_ros.evaluation.metrics.measures import overlaps
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.result import TrackState
from rgbt_tracker_ros.tracking.tracker import Tracker

STRETCH, LEAST_STRETCH = 60, 15  # frames
_LONGEST_SIDE = 640  # Larger images are shrunk to this.
_TARGETS, _LEAST_SCORE, _LEAST_SIDE, _MOST_SHARE = 4, 0.5, 6, 0.15
_DETECTOR_FRAMES = 12  # It knows what moves only once it has seen some frames.
_RETURN_OVERLAP, SAME_THING = 0.6, 0.3


class Track(NamedTuple):
    """boxes: (frames, 4), in the reference camera's pixels."""

    frames: Sequence[Frame]
    boxes: np.ndarray


class Stretch(NamedTuple):
    """labels: (frames, 4), NaN where there is none."""

    frames: list[Frame]
    labels: np.ndarray


def stretches(recording: Recording, frames: range, most: int, labels: np.ndarray | None = None) -> Iterator[Stretch]:
    """Up to `most`, spread evenly over those frames of the recording. Only they are decoded."""
    starts = [start for start in frames[::STRETCH] if frames.stop - start >= LEAST_STRETCH]
    starts = [each[0] for each in np.array_split(starts, min(most, len(starts)))] if starts else []
    framer = recording.framer()
    pairs, position = recording.pairs(), 0
    for start in starts:
        stop = min(start + STRETCH, frames.stop)
        chosen, position = list(map(framer.frame, islice(pairs, start - position, stop - position))), stop
        scales = {name: min(_LONGEST_SIDE / max(size), 1) for name, size in framer.sizes.items()}
        own = np.full((len(chosen), 4), np.nan) if labels is None else labels[start:stop]
        if recording.reference in scales:
            yield Stretch([_shrunk(frame, scales) for frame in chosen], own * scales[recording.reference])


def _shrunk(frame: Frame, scales: dict[str, float]) -> Frame:
    """Without stamps, so that it can be played backwards."""
    images = {
        name: cv2.resize(image, None, None, scales[name], scales[name], cv2.INTER_AREA)
        for name, image in frame.images().items()
    }
    homography = frame.thermal_to_rgb
    if homography is not None:
        rgb, thermal = (np.diag([scales.get(name, 1)] * 2 + [1]) for name in ("rgb", "thermal"))
        homography = rgb @ homography @ np.linalg.inv(thermal)
    return Frame(images.get("rgb"), images.get("thermal"), homography, reference=frame.reference)


def retraced_tracks(frames: Sequence[Frame], tracker: Tracker) -> list[Track]:
    """Each thing that is followed to the end, and back to where it began. Of two cameras, the surer one leads."""
    tracks = []
    for box in _things(frames):
        if not present((there := follow(tracker, frames, box))[-1]):
            continue
        back = follow(tracker, frames[::-1], Box(*there[-1]))[::-1]
        agreement = overlaps(there, back)
        if agreement[0] > _RETURN_OVERLAP and agreement.min() > SAME_THING:
            # The way back ends with both ways' drift, of which each frame is given its share.
            drift = np.linspace(0, 0.5, len(frames))[:, None] * (back[0] - there[0])
            tracks.append(Track(frames, _sound(there - drift)))
    return tracks


def labelled_tracks(stretch: Stretch, tracker: Tracker) -> list[Track]:
    """The tracker fills in the frames between labels, and its error at each next label is spread over them."""
    frames, labels = stretch
    runs: list[list[np.ndarray]] = [[]]
    starts = [0]
    for first, last in pairwise(np.flatnonzero(~np.isnan(labels).any(1)).tolist()):
        if not present(labels[[first, last]]).all():
            runs.append([])
            starts.append(0)
            continue
        between = follow(tracker, frames[first : last + 1], Box(*labels[first]))
        if not present(between).all() or overlaps(between[-1:], labels[[last]])[0] < SAME_THING:
            between[:] = labels[first]
        between += np.linspace(0, 1, len(between))[:, None] * (labels[last] - between[-1])
        starts[-1] = starts[-1] if runs[-1] else first
        runs[-1] += list(between[bool(runs[-1]) :])
    found = zip(starts, runs, strict=True)
    return [Track(frames[at : at + len(run)], _sound(np.array(run))) for at, run in found if len(run) >= LEAST_STRETCH]


def follow(tracker: Tracker, frames: Sequence[Frame], box: Box) -> np.ndarray:
    """(frames, 4), NaN while it is LOST, and throughout if it cannot start."""
    try:
        tracker.init(frames[0], box)
    except ValueError:
        return np.full((len(frames), 4), np.nan)
    results = map(tracker.update, frames[1:])
    return np.array(
        [tuple(box), *((np.nan,) * 4 if each.state is TrackState.LOST else tuple(each.box) for each in results)]
    )


def _things(frames: Sequence[Frame]) -> list[Box]:
    """What is warm or moves on the first frame, the likeliest first. The frames come to it backwards."""
    camera = "thermal" if frames[0].thermal is not None else "rgb"
    detector, found = WarmDetector(), []
    for index in range(_DETECTOR_FRAMES, -1, -3):
        if (image := frames[index].image(camera)) is not None:
            found = detector(image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), -index / 30)
    if (image := frames[0].image(camera)) is None:
        return []
    height, width = image.shape[:2]
    found = [
        each
        for each in sorted(found, key=lambda each: -each.score)
        if each.score >= _LEAST_SCORE
        and min(each.box.width, each.box.height) >= _LEAST_SIDE
        and each.box.area < _MOST_SHARE * width * height
    ]
    return [each.box for each in in_reference(frames[0], camera, found[:_TARGETS])]


def _sound(boxes: np.ndarray) -> np.ndarray:
    return np.c_[boxes[:, :2], boxes[:, 2:].clip(1)]
