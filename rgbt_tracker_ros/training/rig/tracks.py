"""Tracks to learn from. Each is the tracker's own run, borne out by a detector, by a run back, or by labels."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.data.labels.ground_truth import present
from rgbt_tracker_ros.evaluation.metrics.measures import overlaps
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import CAMERAS, Frame
from rgbt_tracker_ros.tracking.result import Detection, TrackState
from rgbt_tracker_ros.tracking.tracker import Tracker
from rgbt_tracker_ros.training.rig.stretches import LEAST_STRETCH, Stretch

_RETURN_OVERLAP, _BORNE_OUT, SAME_THING = 0.6, 0.5, 0.3
_STARTING_SCORE, _MOST_RUNS = 0.8, 10
_SMOOTHING = 10.0  # Frames. A detector's boxes jitter, and the tracker's drift, so each is trusted at its own pace.
_BLIND = 0.1  # A camera's mean share of the response.


class Track(NamedTuple):
    """boxes: (frames, 4), in the reference camera's pixels.

    blind: the cameras that could not see it, as in smoke. They would learn to be sure of nothing.
    """

    frames: Sequence[Frame]
    boxes: np.ndarray
    blind: frozenset[str] = frozenset()

    def shows(self, camera: str) -> bool:
        return camera not in self.blind and any(frame.image(camera) is not None for frame in self.frames)


def detected_tracks(
    frames: Sequence[Frame], sightings: Mapping[int, Sequence[Detection]], tracker: Tracker
) -> list[Track]:
    """From each sure detection to the last one that the tracker meets. `sightings` are by frame, the best first."""
    free, tracks, runs = {index: list(found) for index, found in sorted(sightings.items())}, [], 0
    for start in (index for index in free if len(frames) - index > LEAST_STRETCH):
        for first in [each for each in free[start] if each.score >= _STARTING_SCORE][: _MOST_RUNS - runs]:
            run, runs = follow(tracker, frames[start:], first.box), runs + 1
            met = {0: first.box}
            for index in (index for index in free if index > start):
                if not present(run.boxes[: index - start + 1]).all():
                    break
                box = Box(*run.boxes[index - start])
                nearest = max(free[index], key=lambda each: each.box.iou(box), default=None)
                if nearest and nearest.box.iou(box) > _BORNE_OUT:
                    free[index].remove(nearest)
                    met[index - start] = nearest.box
            if (length := max(met) + 1) >= LEAST_STRETCH:
                tracks.append(Track(run.frames[:length], _pulled(run.boxes[:length], met), run.blind))
    return tracks


def retraced_tracks(frames: Sequence[Frame], boxes: Sequence[Box], tracker: Tracker) -> list[Track]:
    """Each of the first frame's `boxes` that is followed to the end, and back to where it began."""
    tracks = []
    for run in (follow(tracker, frames, box) for box in boxes):
        if not present(there := run.boxes)[-1]:
            continue
        back = follow(tracker, frames[::-1], Box(*there[-1])).boxes[::-1]
        agreement = overlaps(there, back)
        if agreement[0] > _RETURN_OVERLAP and agreement.min() > SAME_THING:
            # The way back ends with both ways' drift, of which each frame is given its share.
            drift = np.linspace(0, 0.5, len(frames))[:, None] * (back[0] - there[0])
            tracks.append(run._replace(boxes=_sound(there - drift)))
    return tracks


def labelled_tracks(stretch: Stretch, tracker: Tracker) -> list[Track]:
    """The tracker fills in the frames between labels, and its error at each next label is spread over them."""
    frames, labels = stretch
    runs: list[list[tuple[int, Track]]] = [[]]
    for first, last in pairwise(np.flatnonzero(~np.isnan(labels).any(1)).tolist()):
        if not present(labels[[first, last]]).all():
            runs.append([])
            continue
        piece = follow(tracker, frames[first : last + 1], Box(*labels[first]))
        between = piece.boxes
        if not present(between).all() or overlaps(between[-1:], labels[[last]])[0] < SAME_THING:
            between[:] = labels[first]
        between += np.linspace(0, 1, len(between))[:, None] * (labels[last] - between[-1])
        runs[-1].append((first, piece))
    tracks = []
    for run in filter(None, runs):
        start, pieces = run[0][0], [piece for _, piece in run]
        boxes = np.concatenate([labels[[start]], *(piece.boxes[1:] for piece in pieces)])
        blind = frozenset(name for name in CAMERAS if np.mean([name in piece.blind for piece in pieces]) > 0.5)
        tracks.append(Track(frames[start : start + len(boxes)], _sound(boxes), blind))
    return [track for track in tracks if len(track.frames) >= LEAST_STRETCH]


def follow(tracker: Tracker, frames: Sequence[Frame], box: Box) -> Track:
    """With all cameras, so the surer one leads. Its boxes are NaN while it is LOST, and all if it cannot start."""
    try:
        tracker.init(frames[0], box)
    except ValueError:
        return Track(frames, np.full((len(frames), 4), np.nan))
    boxes, shares = [tuple(box)], {name: list[float]() for name in CAMERAS}
    for frame in frames[1:]:
        result = tracker.update(frame)
        boxes.append((np.nan,) * 4 if result.state is TrackState.LOST else tuple(result.box))
        for name in frame.images() if result.state is TrackState.TRACKING else ():
            shares[name].append(result.camera_weights.get(name, 0.0))
    blind = frozenset(name for name, own in shares.items() if own and np.mean(own) < _BLIND)
    return Track(frames, np.array(boxes, float), blind)


def _pulled(boxes: np.ndarray, marks: Mapping[int, Box]) -> np.ndarray:
    """The boxes, moved smoothly toward the `marks` that some frames have."""
    marked = list(marks)
    errors = np.array([tuple(box) for box in marks.values()]) - boxes[marked]
    weights = np.exp(-0.5 * ((np.arange(len(boxes))[:, None] - marked) / _SMOOTHING) ** 2)
    return _sound(boxes + weights @ errors / weights.sum(1, keepdims=True))


def _sound(boxes: np.ndarray) -> np.ndarray:
    return np.c_[boxes[:, :2], boxes[:, 2:].clip(1)]
