"""A box's range from a depth image: that of the thing in the box, and not of what is behind it or in front."""

import math

import cv2
import numpy as np

from rgbt_tracker_ros.position.ranges import SENSOR_ERROR_SECONDS, Range, View
from rgbt_tracker_ros.position.sensors import DepthImage
from rgbt_tracker_ros.rig.lens import Lens
from rgbt_tracker_ros.tracking.box import Box

_NEAREST, _FARTHEST = 0.2, 500.0  # metres
_SAMPLES = 80  # along each side of the window
_AROUND = 1.5  # Box sizes that are read.
_BIN = 0.02  # of the log range
_BINS = math.ceil(math.log(_FARTHEST / _NEAREST) / _BIN)
_THICKNESS, _LEAST_SPAN = 0.15, 0.03  # One thing's depths lie within so many metres, and such a share of its range.
_BODY = 0.04  # Metres by which the surface that is seen moves about.
_LEAST_SHARE = 0.08  # of the box
_RUNS_ON = 0.9  # A layer that is as dense beside the box as in it loses this much of its score.


def from_depth(
    view: View, box: Box, depth: DepthImage, lens: Lens, to_view: np.ndarray, error: float, expected: Range | None
) -> Range | None:
    """`lens` is the depth camera's, and `to_view` (4, 4) its pose. `error` is its deviation at 1 m.

    Of the layers of depth in the box, the target is the one that fills its middle and ends where the box does.
    """
    rays = view.lens.rays(np.array([*box.corners[::2], box.centre]))
    if rays[:, 2].min() < 0.1:
        return None
    low, high, middle = rays[:, :2] / rays[:, 2:]
    points, count = _points(rays, depth, lens, to_view)
    across, down = (2 * (points[:, :2] / points[:, 2:] - middle) / (high - low)).T  # 1 at the box's edges
    depths, inside = points[:, 2], (abs(across) < 1) & (abs(down) < 1)
    bins = (np.log(depths / _NEAREST) / _BIN).astype(int).clip(0, _BINS - 1)
    weights = inside * (1 - across**2) * (1 - down**4)
    if inside.sum() < 3:
        return None
    # Holes count as part of the box: the sky has no depth, and a few stray pixels must not pass for the target.
    mass = _layers(bins, weights) / max(weights.sum(), _LEAST_SHARE * count)
    # The ground always runs on below.
    sides = [
        (beyond > 1.1) & (beyond < _AROUND) & (abs(along) < 0.8)
        for beyond, along in ((across, down), (-across, down), (-down, across))
    ]
    beside = np.max([_layers(bins, side.astype(float)) / max(side.sum(), 1) for side in sides], 0)
    scores = mass * (1 - _RUNS_ON * (beside / (_layers(bins, inside.astype(float)) / inside.sum() + 1e-9)).clip(0, 1))
    centres = _NEAREST * np.exp((np.arange(_BINS) + 0.5) * _BIN)
    if expected:
        gaps = (centres / rays[2, 2] - expected.metres) / (3 * expected.deviation + 2 * _THICKNESS)
        scores *= 0.1 + np.exp(-0.5 * gaps**2)
    best = int(scores.argmax())
    own = depths[inside & (abs(depths - centres[best]) < _THICKNESS + _LEAST_SPAN * centres[best])]
    if mass[best] < _LEAST_SHARE or not len(own):
        return None
    metres = float(np.median(own)) / rays[2, 2]
    return Range(metres, math.hypot(_BODY, error * metres**2), SENSOR_ERROR_SECONDS)


def _layers(bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(bins,): the weight within one thing's thickness of each depth."""
    totals = np.concatenate([[0], np.bincount(bins, weights, _BINS).cumsum()])
    index = np.arange(_BINS)
    reach = np.ceil((_THICKNESS / (_NEAREST * np.exp(index * _BIN)) + _LEAST_SPAN) / _BIN / 2).astype(int)
    return totals[np.minimum(index + reach + 1, _BINS)] - totals[np.maximum(index - reach, 0)]


def _points(rays: np.ndarray, depth: DepthImage, lens: Lens, to_view: np.ndarray) -> tuple[np.ndarray, float]:
    """(N, 3) in the view's optical frame, from all around the box at any range; and about how many would fill it."""
    corners, from_view = rays[2] + _AROUND * (rays[:2] - rays[2]), np.linalg.inv(to_view)
    pixels = lens.project(
        np.concatenate([corners * each for each in (4 * _NEAREST, _FARTHEST)]) @ from_view[:3, :3].T + from_view[:3, 3]
    )
    # The steps follow the box, not the window, which a long baseline makes wide.
    size = abs(pixels[3] - pixels[2]) / _AROUND
    steps = np.maximum(size * _AROUND * 2 / _SAMPLES, 1).clip(max=1e4).astype(int)
    first, last = (each.clip(0, lens.size).astype(int) for each in (pixels.min(0), pixels.max(0) + 1))
    window = np.s_[first[1] : last[1] : steps[1], first[0] : last[0] : steps[0]]
    metres = depth.values[window].astype(float) * depth.unit
    rows, columns = np.nonzero((metres > _NEAREST) & (metres < _FARTHEST))
    if not len(rows):
        return np.zeros((0, 3)), 0.0
    plane = lens.on_plane(np.c_[columns, rows] * steps + first + 0.5)
    points = (cv2.convertPointsToHomogeneous(plane)[:, 0] * metres[rows, columns, None]) @ to_view[:3, :3].T + to_view[
        :3, 3
    ]
    return points[points[:, 2] > _NEAREST], float((size / steps).prod())
