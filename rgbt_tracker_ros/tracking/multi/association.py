"""Which detection is which target, and which target is in front of which."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.multi.signature import Look, look_of
from rgbt_tracker_ros.tracking.multi.track import Track
from rgbt_tracker_ros.tracking.result import Detection
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images

SAME_THING = 0.7  # IoU
_LEAST_MARGIN = 2.0  # Pixels by which boxes grow before they are compared, so that points can overlap.
_MARGIN = 1.5  # in deviations of the target's place
_LEAST_AFFINITY = 0.2
_UPRIGHT = np.array([0, 1, 0, 1])  # keeps a box's top and height
_TWINS, _HIDDEN_SHARE = 0.6, 0.75  # Past this IoU the weaker of two tracks is hidden, and has this share of a claim.
_STRANGE = 3.0  # A look this far from the usual one halves the affinity.
_CHANGED = 0.6  # It loses no more than this while the visual track is sure: smoke or light may have changed it.
_SURELY_BEHIND, _LEAST_BEHIND = 0.05, 0.2  # Of a box's height, between two targets' feet; and a probability.


def match(boxes: Mapping[Track, Box], detections: Sequence[Detection], images: Images) -> dict[Track, tuple[int, Look]]:
    """Each track's detection, by its place in the list, and its look. `boxes` are the tracks' in these images."""
    tracks, expected, detected = list(boxes), _array(boxes.values())[:, None], _array(each.box for each in detections)
    margins = _MARGIN * np.reshape([track.filter.spread for track in tracks], (-1, 1, 2)) + _LEAST_MARGIN
    growth = np.concatenate([-margins, 2 * margins], 2)
    # The plain overlap lets a target that is known well keep its detection from a vague one.
    affinities = (overlaps(expected, detected) + overlaps(expected + growth, detected + growth)) / 2
    # People side by side overlap well, but seldom have their heads and feet at the same heights.
    affinities *= overlaps(*((each + growth) * _UPRIGHT + (0, 0, 1, 0) for each in (expected, detected)))
    affinities *= np.reshape([_HIDDEN_SHARE if track.hidden else 1.0 for track in tracks], (-1, 1))
    rows, columns = np.nonzero(affinities > _LEAST_AFFINITY)
    looks = {column: look_of(images, detections[column].box) for column in set(columns.tolist())}
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        track = tracks[row]
        likeness = 1 / (1 + (track.signature.strangeness(track.sighted(looks[column])) / _STRANGE) ** 4)
        affinities[row, column] *= track.can_be(detections[column]) * max(likeness, _CHANGED * track.is_sure)
    return {tracks[row]: (column, looks[column]) for row, column in assign(affinities)}


def assign(affinities: np.ndarray) -> list[tuple[int, int]]:
    """The pairs of a row and a column with the greatest total, by the Hungarian method. Poor pairs are left out."""
    gains = (affinities - _LEAST_AFFINITY).clip(0)
    return [(row, column) for row, column in np.transpose(linear_sum_assignment(-gains)).tolist() if gains[row, column]]


def find_occlusions(tracks: Sequence[Track]) -> None:
    """Set each one's `cover` and `hidden`."""
    tracks = sorted(tracks, key=lambda track: track.strength)
    boxes = _array(track.box for track in tracks)
    # Of two things on the ground, the nearer reaches lower in the image.
    feet = boxes[:, 1] + boxes[:, 3]
    behind = (0.5 + (feet - feet[:, None]) / (2 * _SURELY_BEHIND * boxes[:, 3:])).clip(_LEAST_BEHIND, 1)
    np.fill_diagonal(behind, 0)
    covers = (_shared_areas(boxes[:, None], boxes) * behind).max(1, initial=0) / boxes[:, 2:].prod(1)
    hidden = np.triu(overlaps(boxes[:, None], boxes) > _TWINS, 1).sum(1) > 0
    for track, cover, is_hidden in zip(tracks, covers.tolist(), hidden.tolist(), strict=True):
        track.cover, track.hidden = cover, is_hidden


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The IoU of boxes (..., 4) as x, y, width and height, which broadcast."""
    shared = _shared_areas(first, second)
    return shared / (first[..., 2:].prod(-1) + second[..., 2:].prod(-1) - shared)


def _shared_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    ends = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    return (ends - np.maximum(first[..., :2], second[..., :2])).clip(0).prod(-1)


def _array(boxes: Iterable[Box]) -> np.ndarray:
    return np.array([tuple(box) for box in boxes]).reshape(-1, 4)
