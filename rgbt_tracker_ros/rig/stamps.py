"""Telling a wrong stamp from a clock that has jumped. One sample cannot, so it waits for a second."""

import math
import statistics
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum

from rgbt_tracker_ros.rig.pairs import NANOSECONDS, Capture, nanoseconds

_SLACK = nanoseconds(0.1)  # by which a stamp may run ahead of both the frame rate and the time of arrival
_SAME_JUMP = nanoseconds(0.15)


class Verdict(Enum):
    IN_ORDER = "in order"
    WENT_BACK = "went back"  # The clock has, and this is the first frame since.
    MENDED = "mended"  # Its stamp was wrong, and it has the time that its neighbours leave for it.
    STRAY = "stray"  # They leave none: it is out of order, or from a second publisher.


Judged = tuple[Capture, Verdict]


class StampCheck:
    """One camera's captures, in their order of arrival. At most one is `held`, until another has a say.

    jump: how far the clock seemed to leap at the last capture that was held, in nanoseconds, and when that arrived.
    """

    def __init__(self) -> None:
        self.held: Capture | None = None
        self.jump = (0, -math.inf)
        self._last: Capture | None = None
        self._steps: deque[int] = deque(maxlen=5)

    @property
    def latest(self) -> Capture | None:
        return self.held or self._last

    @property
    def deadline(self) -> float:
        """When the held capture is to be released, as no other has come."""
        return self.held.arrival + (2 * self._period + _SLACK) / NANOSECONDS if self.held else math.inf

    def judge(self, capture: Capture) -> Iterator[Judged]:
        if self.held:
            yield self._resolve(capture)
        last = self._last
        step, waited = (capture.time - last.time, nanoseconds(capture.arrival - last.arrival)) if last else (0, 0)
        if 0 <= step <= max(waited, self._period) + _SLACK:
            if 0 < step <= NANOSECONDS:
                self._steps.append(step)
            self._last = capture
            yield capture, Verdict.IN_ORDER
        else:
            self.held, self.jump = capture, (step - waited, capture.arrival)

    def is_borne_out_by(self, other: "StampCheck") -> bool:
        """Whether the other camera's clock has just made the same jump as the held capture's."""
        if self.held is None or self._last is None or other.jump[1] < self._last.arrival - _SLACK / NANOSECONDS:
            return False
        return abs(self.jump[0] - other.jump[0]) < max(_SAME_JUMP, self._period, other._period)

    def release(self) -> Judged:
        """Take the held capture's stamp as right."""
        assert self.held and self._last
        held, went_back = self.held, self.held.time < self._last.time
        self._last, self.held = held, None
        return held, Verdict.WENT_BACK if went_back else Verdict.IN_ORDER

    @property
    def _period(self) -> int:
        return statistics.median_low(self._steps) if self._steps else 0

    def _resolve(self, following: Capture) -> Judged:
        held, last = self.held, self._last
        assert held and last
        if held.time < following.time and (held.time > last.time or following.time <= last.time):
            return self.release()
        self.held, self.jump, room = None, (0, -math.inf), following.time - last.time
        if room <= 1.5 * self._period or room <= 0:
            return held, Verdict.STRAY
        time = last.time + min(self._period or room, room // 2)
        self._last = replace(held, stamp=last.stamp + time - last.time, time=time)
        return self._last, Verdict.MENDED
