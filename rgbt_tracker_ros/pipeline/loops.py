"""Telling a recording that starts again from a clock that steps back: only the first shows the same images."""

import zlib
from collections import OrderedDict
from typing import Any

import numpy as np

from rgbt_tracker_ros.rig.pairs import Capture, Pair, nanoseconds

_OPENING = nanoseconds(0.25)  # Any frame this near the start will do, as the very first may be lost on the way.
_MAX_REMEMBERED = 1024


class LoopDetector:
    """Remembers the first images, and those after each step back in time, as a node may join a bag in its middle."""

    def __init__(self) -> None:
        self._openings: OrderedDict[tuple[str, int], int] = OrderedDict()  # checksums, by camera and stamp
        self._began: int | None = None
        self._went_back = False

    def starts_again(self, pair: Pair) -> bool:
        """Give it every pair, in order."""
        if self._began is None or pair.went_back:
            self._began, self._went_back = pair.lead.time, self._began is not None
        opening, repeats = 0 <= pair.lead.time - self._began < _OPENING, False
        for capture in pair.captures if pair.matched else [pair.lead]:
            key = capture.camera, capture.stamp
            if key in self._openings:
                repeats |= self._went_back and self._openings[key] == _checksum(capture)
            elif opening:
                self._openings[key] = _checksum(capture)
        while len(self._openings) > _MAX_REMEMBERED:
            self._openings.popitem(last=False)
        self._went_back &= not repeats
        return repeats


def _checksum(capture: Capture) -> int:
    message: Any = capture.message
    # Files and videos, which are read on demand, never go back in time.
    return zlib.crc32(message.tobytes() if isinstance(message, np.ndarray) else getattr(message, "data", b""))
