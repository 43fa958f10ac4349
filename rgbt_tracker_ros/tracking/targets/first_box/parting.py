"""A first box that held both scenery and something that moves, such as a car behind a post.

The filter stays on whichever is the stronger. If that is the scenery, the median of the first crops shows it, and the
rest of them shows a thing that leaves the box on a straight path.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rgbt_tracker_ros.tracking import crop
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage, Images
from rgbt_tracker_ros.tracking.targets.candidate import Candidate

FEATURES = 20
_UNIT, _SIZES, _RIM = 12, 8, 4  # A crop has so many pixels to the box's side, and so many sides. A rim, in its pixels.
_SAMPLES, _STRIDES = 9, (1, 3)  # for a quick and a slow departure
_MIN_INTERVAL = 1 / 35
_NEAREST = 8
_ENDS = np.array([(y, x) for y in range(-16, 17, 2) for x in range(-38, 39, 2) if max(abs(x), abs(y)) >= _NEAREST])
_CORNER = (_SIZES - 1) * _UNIT // 2
_PATHS = _CORNER + np.rint(_ENDS[:, None] * np.linspace(0, 1, _SAMPLES)[:, None]).astype(int)
# Nothing is proposed where the surroundings change more than this, or less of the change than this travels.
_STILL, _COHERENT = 0.4, 0.3


class Departure(NamedTuple):
    """box: where the thing is now; stayed: the tracker's box. velocity: pixels a second. features: (FEATURES,).

    moves: over the scenery, it has gone farther than the tracker's box.
    """

    box: Box
    stayed: Box
    velocity: Pair
    features: np.ndarray
    moves: bool


class Parting:
    def __init__(self, first: Box, offset: Pair) -> None:
        self._first = first.moved(-offset[0], -offset[1])
        self._samples: dict[str, list[tuple[float, np.ndarray]]] = {}
        self._objectness: dict[str, list[float]] = {}

    def describe(self, candidate: Candidate) -> None:
        """Keep how much like a whole object the box network found what the tracker holds."""
        for name, seen in candidate.cameras.items():
            if seen.description:
                self._objectness[name] = [*seen.cues[-3:], seen.description.distinctness]

    def departures(self, images: Images, box: Box, offset: Pair, time: float) -> list[Departure]:
        """Call it on each frame, the first too, with the tracker's box and the scenery's offset."""
        found, box = [], box.resized(self._first.width, self._first.height)
        for name, image in images.items():
            samples = self._samples.setdefault(name, [])
            if len(samples) > (_SAMPLES - 1) * _STRIDES[-1] or (samples and time - samples[-1][0] < _MIN_INTERVAL):
                continue
            samples.append((time, _detail(image, box)))
            stride, rest = divmod(len(samples) - 1, _SAMPLES - 1)
            if not rest and stride in _STRIDES and (path := _path(samples[::stride], name == "thermal")):
                (rows, columns), features = path
                x, y, seconds = columns * box.width / _UNIT, rows * box.height / _UNIT, time - samples[0][0]
                left, start = box.moved(x, y), self._first.moved(*offset).centre
                travels = [math.tanh(math.dist(each.centre, start) / math.sqrt(box.area)) for each in (box, left)]
                values = np.array([*features, *travels, *self._objectness.get(name, [0.0] * 4), stride > 1], np.float32)
                found.append(Departure(left, box, (x / seconds, y / seconds), values, travels[1] > travels[0]))
        return found


def _detail(image: CameraImage, box: Box) -> np.ndarray:
    grey = crop.grey(image.sample(box.centre, (_SIZES * box.width, _SIZES * box.height), _SIZES * _UNIT))
    grey = grey.astype(np.float32)
    detail = cv2.subtract(cv2.GaussianBlur(grey, (3, 3), 0.6), cv2.blur(grey, (17, 17)))
    return np.where(np.isfinite(detail), detail, np.float32(0))


def _path(samples: list[tuple[float, np.ndarray]], thermal: bool) -> tuple[tuple[int, int], list[float]] | None:
    """The end, in rows and columns, of the path along which most of the change travels; and what it is like."""
    crops = np.stack([each for _, each in samples])
    crops = crops / (_square(crops[0], _CORNER, _CORNER, 0).std() + 1e-9)
    scenery = np.sort(crops, 0)[_SAMPLES // 2]
    changes, near = crops - scenery, np.s_[_CORNER - _UNIT : _CORNER + 2 * _UNIT]
    unrest = np.median(abs(changes[:, near, near])) / (np.median(abs(scenery[near, near])) + 1e-3)
    if not unrest < _STILL:
        return None
    best = _best_path(changes)
    seen = np.stack([_square(change, y, x, _RIM) for change, (y, x) in zip(changes, _PATHS[best], strict=True)])
    inner = seen[:, _RIM:-_RIM, _RIM:-_RIM]
    energy = float(np.mean(inner.mean(0) ** 2)) + 1e-6
    coherence = energy / (np.mean(inner**2) + 1e-6)
    rows, columns = _ENDS[best].tolist()
    # At a limit of the search, the true path lies beyond it.
    if coherence < _COHERENT or max(abs(rows), abs(columns)) == _NEAREST or (abs(_ENDS[best]) == _ENDS.max(0)).any():
        return None
    if np.mean(inner[-2:].mean(0) * inner[:-2].mean(0)) < _COHERENT * energy:  # It has vanished, and not left.
        return None
    from_the_start = np.tanh(np.mean(inner[:2].mean(0) * inner[2:].mean(0)) / energy)
    shapes = [*_fit(seen.mean(0)), *_fit(_square(scenery, _CORNER, _CORNER, _RIM))]
    warmths = [thermal * np.tanh(3 * each.mean()) for each in (inner, _square(scenery, _CORNER, _CORNER, 0))]
    distance = math.log(math.hypot(rows, columns) / _UNIT)
    # A slow thing spoils the median, which lengthens the path. Its two ends show the scenery that it hid.
    scenery = crops[-1].copy()
    _square(scenery, _CORNER + rows, _CORNER + columns, 0)[:] = _square(crops[0], _CORNER + rows, _CORNER + columns, 0)
    rows, columns = _ENDS[_best_path(crops - scenery)].tolist()
    return (rows, columns), [coherence, from_the_start, unrest, distance, *shapes, *warmths, thermal]


def _best_path(changes: np.ndarray) -> int:
    windows = sliding_window_view(changes, (_UNIT, _UNIT), (1, 2))
    totals = sum(windows[sample, _PATHS[:, sample, 0], _PATHS[:, sample, 1]] for sample in range(_SAMPLES))
    return int(np.einsum("pij,pij->p", totals, totals).argmax())


def _square(image: np.ndarray, row: int, column: int, rim: int) -> np.ndarray:
    return image[row - rim : row + _UNIT + rim, column - rim : column + _UNIT + rim]


def _fit(square: np.ndarray) -> list[float]:
    """How well a thing fits the box: its log energy there and in the rim, and how far it lies off the centre."""
    energy = square * square + 1e-3
    inside = energy[_RIM:-_RIM, _RIM:-_RIM]
    rim = (energy.sum() - inside.sum()) / (energy.size - inside.size)
    places = np.linspace(-1, 1, len(energy))
    off_centre = math.hypot(energy.sum(0) @ places, energy.sum(1) @ places) / energy.sum()
    return [math.log(inside.mean()), math.log(rim / inside.mean()), off_centre]
