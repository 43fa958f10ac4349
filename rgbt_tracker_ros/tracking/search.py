"""Proposing places for a lost target: a coarse template match over the image, one tile a frame."""

import math
from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from rgbt_tracker_ros.tracking import crop
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.knobs import K
from rgbt_tracker_ros.tracking.size import CONTEXT
from rgbt_tracker_ros.tracking.view import Shot, View

_TILE = 224
_TEMPLATE = 14
_MIN_TEMPLATE = 7
# A place that was just checked is passed over for this many proposals, so that the next best gets its turn.
_MEMORY = 8


class Search:
    """One search, from the loss of a target of `size` pixels until it is found."""

    def __init__(self, centre: np.ndarray, size: np.ndarray, bounds: Box) -> None:
        self._size = size
        # The template is never enlarged much: that would only add tiles.
        self._template_side = round(
            min(max(CONTEXT * math.sqrt(size.prod()) / 1.5, _MIN_TEMPLATE), K.get("tside", _TEMPLATE))
        )
        self._step = np.maximum(size * CONTEXT / self._template_side, 1.0)
        lengths = np.array([bounds.width, bounds.height])
        self._pixels = min(_TILE, math.ceil(max(lengths / self._step)) + self._template_side)
        reach = self._step * (self._pixels - self._template_side)
        xs, ys = (
            start + (np.arange(count) + 0.5) * length / count
            for start, length, count in zip((bounds.x, bounds.y), lengths, np.ceil(lengths / reach), strict=True)
        )
        tiles = np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2)
        self._tiles = tiles[np.argsort(np.linalg.norm(tiles - centre, axis=1), kind="stable")]
        self._bounds, self._turn = bounds, 0
        self._tried: deque[np.ndarray] = deque(maxlen=K.get("mem", _MEMORY))

    def propose(self, cameras: Sequence[tuple[View, Shot]], checked: np.ndarray) -> np.ndarray:
        """The most promising centre in the next tile, other than `checked`."""
        tile = self._tiles[self._turn % len(self._tiles)]
        self._turn += 1
        scores = np.sum([self._match(view, shot, tile) for view, shot in cameras], 0)
        offsets = np.arange(len(scores)) - (len(scores) - 1) / 2
        xs, ys = tile[0] + offsets * self._step[0], tile[1] + offsets * self._step[1]
        (left, top), _, (right, bottom), _ = self._bounds.corners
        scores[:, (xs < left) | (xs > right)] = -np.inf
        scores[(ys < top) | (ys > bottom)] = -np.inf
        for place in (checked, *self._tried):
            first, last = place - self._size / 2, place + self._size / 2
            rows, columns = ys.searchsorted((first[1], last[1])), xs.searchsorted((first[0], last[0]))
            scores[rows[0] : rows[1], columns[0] : columns[1]] = -np.inf
        row, column = divmod(int(scores.argmax()), len(scores))
        self._tried.append(np.array([xs[column], ys[row]]))
        return self._tried[-1]

    def _match(self, view: View, shot: Shot, tile: np.ndarray) -> np.ndarray:
        """Correlation with the template, lowered where contrast differs, so that faint noise does not match."""
        side = self._template_side
        image = crop.grey(shot.sample(tile, self._step * self._pixels, self._pixels)).astype(np.float32)
        level = np.median(image[::8, ::8][np.isfinite(image[::8, ::8])]) if np.isfinite(image[::8, ::8]).any() else 0
        image = cv2.patchNaNs((image - np.float32(level)) / np.float32(view.typical_contrast or 1), 0).clip(-30, 30)
        template = cv2.resize(view.template, (side, side), interpolation=cv2.INTER_AREA)
        template = (template - template.mean()) / (template.std() + 1e-6)
        covariance = cv2.matchTemplate(image, template, cv2.TM_CCORR) / side**2
        valid = slice(side // 2, side // 2 + len(covariance))
        variance = (cv2.blur(image * image, (side, side)) - cv2.blur(image, (side, side)) ** 2)[valid, valid].clip(0)
        return covariance / np.sqrt(variance + 0.1) * np.sqrt(2 * np.sqrt(variance) / (1 + variance))
