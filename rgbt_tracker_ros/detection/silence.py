"""Telling a detector that is between two runs from one that has nothing to say."""

import statistics
from collections import deque

_MISSED_RUNS, _LEAST_SECONDS, _FIRST_SECONDS = 3, 0.5, 3.0


class Silence:
    """Some detectors send nothing while they see nothing, and a file has no row then. Times are in seconds."""

    def __init__(self) -> None:
        self._intervals: deque[float] = deque(maxlen=9)
        self._last: float | None = None

    def heard(self, time: float) -> None:
        if self._last is not None and time > self._last:
            self._intervals.append(time - self._last)
        self._last = time

    def is_overdue(self, time: float) -> bool:
        """Whether it has missed several runs, at its own usual rate."""
        self._last = None if self._last is None else min(self._last, time)  # Time may go back.
        patience = _MISSED_RUNS * statistics.median(self._intervals) if self._intervals else _FIRST_SECONDS
        return self._last is not None and time - self._last > max(patience, _LEAST_SECONDS)
