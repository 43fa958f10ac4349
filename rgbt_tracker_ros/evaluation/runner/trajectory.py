"""One pass of a tracker over a sequence, frame by frame."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from rgbt_tracker_ros.tracking.result import TrackState

STATES = tuple(TrackState)
NO_STATE = -1


class Event(IntEnum):
    """The first three are the codes of VOT's result files."""

    SKIPPED = 0
    START = 1
    FAILURE = 2
    TRACKED = 3


@dataclass(frozen=True, eq=False)
class Run:
    """Every array has a row for each frame of the sequence, whether the run reached it or not.

    boxes: (N, 4), NaN where there is none.
    states: indices of `STATES`, or `NO_STATE`.
    seconds: the tracker's time, NaN where it did not run.
    covered: the frames that are this run's to score.
    overlap, error, normalised_error: against the truth; NaN where a frame is not scored.
    """

    boxes: np.ndarray
    confidence: np.ndarray
    states: np.ndarray
    events: np.ndarray
    seconds: np.ndarray
    covered: np.ndarray
    overlap: np.ndarray
    error: np.ndarray
    normalised_error: np.ndarray

    @classmethod
    def empty(cls, frames: int) -> Run:
        def unknown() -> np.ndarray:
            return np.full(frames, np.nan)

        states, events = np.full(frames, NO_STATE, np.int8), np.zeros(frames, np.int8)
        boxes, covered = np.full((frames, 4), np.nan), np.zeros(frames, bool)
        return cls(boxes, unknown(), states, events, unknown(), covered, unknown(), unknown(), unknown())

    @property
    def start(self) -> int:
        """The frame on which the tracker was first given its box."""
        return int(np.argmax(self.events == Event.START))

    def is_in(self, state: TrackState) -> np.ndarray:
        return self.states == STATES.index(state)

    def show(self, sources: np.ndarray) -> None:
        """Give each frame the result of frame `sources[i]`; -1 is no result."""
        for values, missing in ((self.boxes, np.nan), (self.confidence, np.nan), (self.states, NO_STATE)):
            values[:] = values[sources]
            values[sources < 0] = missing


def last_where(flags: np.ndarray) -> np.ndarray:
    """For each index, the last one up to it whose flag is set, or -1."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -1))


def held(rows: np.ndarray) -> np.ndarray:
    """`rows` has -1 for a frame without a box. Each box stands until the next, as a slower camera's does.

    The last stands for the usual gap. Nothing was run after that.
    """
    given, filled = np.flatnonzero(rows >= 0), np.append(rows, -1)[last_where(rows >= 0)]
    if len(given):
        filled[given[-1] + (math.ceil(np.percentile(np.diff(given), 90)) if len(given) > 1 else 1) :] = -1
    return filled
