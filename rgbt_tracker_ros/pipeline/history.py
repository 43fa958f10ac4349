"""Recent pairs, undecoded, so that a target can be started on the frame on which it was drawn."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from rgbt_tracker_ros.pipeline.settings import CatchUpSettings
from rgbt_tracker_ros.rig import decoding
from rgbt_tracker_ros.rig.pairs import NANOSECONDS, Capture, Pair, nanoseconds

MAX_PAIRS = 600
_LARGE = 1 << 20  # bytes of an image that is worth shrinking
_NEAR_ENOUGH = nanoseconds(0.1)  # A box that was drawn on one frame still fits another this near to it.


@dataclass(frozen=True)
class _Shrunk:
    """A large image at a lower resolution. It decodes to its own (width, height) again."""

    data: np.ndarray
    size: tuple[int, int]

    def decode(self) -> np.ndarray:
        return cv2.resize(self.data, self.size)


class History:
    """Always holds the newest pair. Past its memory, the oldest large images shrink; then pairs are thinned out."""

    def __init__(self, settings: CatchUpSettings) -> None:
        self._settings = settings
        self.pairs: list[Pair] = []
        self._bytes, self._thinned = 0, False

    def add(self, pair: Pair) -> None:
        if self.pairs and pair.lead.time < self.pairs[-1].lead.time:
            self.pairs, self._bytes = [], 0
        self.pairs.append(pair)
        self._bytes += _bytes(pair)
        while self.pairs[0].lead.time < pair.lead.time - nanoseconds(self._settings.seconds):
            self._bytes -= _bytes(self.pairs.pop(0))
        while len(self.pairs) > 1 and (self._bytes > self._settings.megabytes << 20 or len(self.pairs) > MAX_PAIRS):
            if len(self.pairs) > MAX_PAIRS or not self._shrink_one():
                self._bytes -= _bytes(self.pairs.pop(self._least_missed()))
                self._thinned = True

    def since(self, stamp: int) -> list[Pair]:
        """The pair nearest to `stamp`, then at most `steps` later ones, evenly spread and ending with the newest."""
        first = min(range(len(self.pairs)), key=lambda index: _distance(self.pairs[index], stamp))
        if self._thinned and (gap := _distance(self.pairs[first], stamp)[0]) > _NEAR_ENOUGH:
            raise ValueError(
                f"its own frame is not kept, and the nearest is {gap / NANOSECONDS:.2f} s away: raise "
                f"catch_up.megabytes from {self._settings.megabytes}"
            )
        later = len(self.pairs) - 1 - first
        steps = min(later, self._settings.steps)
        return [self.pairs[first], *(self.pairs[first + later * step // steps] for step in range(1, steps + 1))]

    def _shrink_one(self) -> bool:
        newest = self.pairs[-1].captures
        captures = (each for pair in self.pairs for each in pair.captures if each not in newest)
        large = next((each for each in captures if _is_raw(each) and _capture_bytes(each) > _LARGE), None)
        with suppress(ValueError):  # A bad image is thinned out in its turn.
            if large:
                small = replace(large, message=_shrunk(decoding.decode(large.message, large.camera)))
                self.pairs = [_swapped(pair, large, small) for pair in self.pairs]
                self._bytes = sum(map(_bytes, self.pairs))
                return True
        return False

    def _least_missed(self) -> int:
        """The pair that leaves the smallest gap for its age: recent frames are the likeliest to be drawn on."""
        times = [pair.lead.time for pair in self.pairs]
        gaps = [later - earlier for earlier, later in pairwise(times)]
        inner = range(1, len(times) - 1)
        return min(inner, key=lambda i: (gaps[i - 1] + gaps[i]) / (times[-1] - times[i] + 1), default=0)


def _is_raw(capture: Capture) -> bool:
    return hasattr(capture.message, "encoding")


def _shrunk(image: np.ndarray) -> _Shrunk:
    size, factor = (image.shape[1], image.shape[0]), math.ceil(math.sqrt(image.nbytes / _LARGE))
    return _Shrunk(cv2.resize(image, [max(side // factor, 1) for side in size]), size)


def _swapped(pair: Pair, old: Capture, new: Capture) -> Pair:
    names = [name for name in ("rgb", "thermal", "lead") if getattr(pair, name) is old]
    return replace(pair, **dict.fromkeys(names, new)) if names else pair  # type: ignore[arg-type]


def _distance(pair: Pair, stamp: int) -> tuple[int, int]:
    """A slow camera's image is in several pairs; the one nearest to it in time wins."""
    return min((abs(each - stamp), abs(pair.lead.time - c.time)) for c in pair.captures for each in (c.stamp, c.time))


def _bytes(pair: Pair) -> int:
    return sum(map(_capture_bytes, pair.captures))


def _capture_bytes(capture: Capture) -> int:
    data = getattr(capture.message, "data", b"")
    return getattr(data, "nbytes", None) or len(data)
