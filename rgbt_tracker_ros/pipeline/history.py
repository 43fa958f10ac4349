"""Recent pairs, undecoded, so that a target can be started on the frame on which it was drawn."""

from itertools import pairwise

from rgbt_tracker_ros.pipeline.settings import CatchUpSettings
from rgbt_tracker_ros.rig.pairs import Capture, Pair, nanoseconds

MAX_PAIRS = 600


class History:
    """Always holds the newest pair."""

    def __init__(self, settings: CatchUpSettings) -> None:
        self._settings = settings
        self.pairs: list[Pair] = []
        self._bytes = 0

    def add(self, pair: Pair) -> None:
        if self.pairs and pair.lead.time < self.pairs[-1].lead.time:
            self.pairs, self._bytes = [], 0
        self.pairs.append(pair)
        self._bytes += _bytes(pair)
        while self.pairs[0].lead.time < pair.lead.time - nanoseconds(self._settings.seconds):
            self._bytes -= _bytes(self.pairs.pop(0))
        while len(self.pairs) > 1 and (self._bytes > self._settings.megabytes << 20 or len(self.pairs) > MAX_PAIRS):
            self._bytes -= _bytes(self.pairs.pop(self._least_missed()))

    def since(self, stamp: int) -> list[Pair]:
        """The pair nearest to `stamp`, then at most `steps` later ones, evenly spread and ending with the newest."""
        first = min(range(len(self.pairs)), key=lambda index: _distance(self.pairs[index], stamp))
        later = len(self.pairs) - 1 - first
        steps = min(later, self._settings.steps)
        return [self.pairs[first], *(self.pairs[first + later * step // steps] for step in range(1, steps + 1))]

    def _least_missed(self) -> int:
        """The pair that leaves the smallest gap for its age: recent frames are the likeliest to be drawn on."""
        times = [pair.lead.time for pair in self.pairs]
        gaps = [later - earlier for earlier, later in pairwise(times)]
        inner = range(1, len(times) - 1)
        return min(inner, key=lambda i: (gaps[i - 1] + gaps[i]) / (times[-1] - times[i] + 1), default=0)


def _distance(pair: Pair, stamp: int) -> tuple[int, int]:
    """A slow camera's image is in several pairs; the one nearest to it in time wins."""
    return min((abs(each - stamp), abs(pair.lead.time - c.time)) for c in pair.captures for each in (c.stamp, c.time))


def _bytes(pair: Pair) -> int:
    return sum(map(_capture_bytes, pair.captures))


def _capture_bytes(capture: Capture) -> int:
    data = getattr(capture.message, "data", b"")
    return getattr(data, "nbytes", None) or len(data)
