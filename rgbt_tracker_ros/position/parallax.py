"""A box's range from the gap between where the two cameras see it."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.position.ranges import MOST_ERROR, SENSOR_ERROR_SECONDS, Range, View
from rgbt_tracker_ros.rig.alignment import edges
from rgbt_tracker_ros.tracking import crop
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame

_NEAREST = 0.8  # metres
_PATCH, _CONTEXT, _LONGEST_SEARCH = 64, 1.15, 400  # In a grid's pixels, but the context, in box sizes.
_LEAST_MATCH = 0.2
_GAP_ERROR = 0.2  # of a grid's pixel


class Stereo(NamedTuple):
    """distant: (3, 3), from the other camera's pixels to the reference camera's, for things that are far away.

    gain: (2,), the pixels by which that is off at 1 m; less in proportion at any other depth.
    """

    distant: np.ndarray
    gain: np.ndarray


def is_stereo(frame: Frame) -> bool:
    """Whether both cameras show one moment."""
    return len(frame.images()) == 2 and abs((frame.rgb_stamp or 0) - (frame.thermal_stamp or 0)) <= 0.02


def from_parallax(view: View, box: Box, frame: Frame, stereo: Stereo, expected: Range | None) -> Range | None:
    """The target's edges, which both cameras share, are sought along the baseline.

    The trackers' own boxes would not do: each camera learns the first box as it lies, right or wrong.
    """
    if not is_stereo(frame):
        return None
    images = frame.images()
    own, other = images.pop(frame.reference), images.popitem()[1]
    length = float(np.linalg.norm(stereo.gain))
    step = max(
        math.sqrt(box.area) / _PATCH, math.sqrt(abs(np.linalg.det(stereo.distant[:2, :2] / stereo.distant[2, 2]))), 1.0
    )
    count = min(math.ceil(length / _NEAREST / step), _LONGEST_SEARCH)
    # A grid whose rows run along the baseline, so that the search is along them.
    along_x, along_y = stereo.gain / length
    turn = np.array([[along_x, along_y], [-along_y, along_x]]) / step
    width, height = (np.ceil(_CONTEXT * abs(turn) @ (box.width, box.height)).astype(int) + 4).tolist()
    to_grid = np.vstack([np.c_[turn, np.array([width, height]) / 2 - turn @ box.centre], (0, 0, 1)])
    template = _field(own, to_grid, (width, height))
    strip = _field(other, edges.translation(count + 1, 0) @ to_grid @ stereo.distant, (width + count + 2, height))
    template *= np.outer(*(np.hanning(side + 2)[1:-1] ** 0.5 for side in (height, width))).astype(np.float32)[..., None]
    scores = cv2.matchTemplate(strip, template, cv2.TM_CCORR_NORMED)[0, ::-1]  # by gap, from -1
    forward = view.lens.ray(*box.centre)[2]
    likely = scores.copy()
    if expected:
        gap = length / (expected.metres * forward) / step
        likely *= 0.7 + 0.3 * np.exp(-0.5 * ((np.arange(len(scores)) - 1 - gap) / (2 + 0.2 * gap)) ** 2)
    best = int(likely[1:-1].argmax()) + 1
    before, top, after = scores[best - 1 : best + 2].tolist()
    if not (top > _LEAST_MATCH and top > max(before, after)):
        return None
    gap = best - 1 + (after - before) / (2 * (2 * top - before - after))
    if gap * MOST_ERROR < _GAP_ERROR:
        return None
    metres = length / (gap * step) / forward
    return Range(metres, metres * _GAP_ERROR / gap, SENSOR_ERROR_SECONDS)


def _field(image: np.ndarray, to_grid: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(height, width, 2)."""
    grey = np.nan_to_num(crop.grey(edges.warped(image, to_grid, size)).astype(np.float32))
    return np.ascontiguousarray(edges.edge_field(grey).transpose(1, 2, 0))
