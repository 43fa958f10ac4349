"""The other peaks of the filter's response, matched from frame to frame as in KeepTrack (Mayer et al., 2021).

One that vanishes beside the target is crossing it. When the two part, the target is the one that has kept its course.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.targets.candidate import Candidate

_MIN_PEAK, _STRONG_PEAK, _MOST = 0.3, 0.45, 3
_OWN_OVERLAP, _SAME_OVERLAP, _TOUCHING = 0.4, 0.25, 0.15
_LONGEST_CROSSING, _RESPITE = 1.2, 0.8  # Seconds. Without the respite, clutter would hold the anchor for good.
_MEMORY = 3.0  # seconds
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class _LookAlike(NamedTuple):
    """box: over the scenery, so less its offset."""

    box: Box
    peak: float
    sightings: int


class LookAlikes:
    """`offset` is always the scenery's, and `time` by the frame gate's clock."""

    def __init__(self) -> None:
        self._in_sight: list[_LookAlike] = []
        self._merged_at = self._parted_at = -math.inf

    def is_crossing(self, time: float) -> bool:
        return self._parted_at < self._merged_at and time - self._merged_at < _LONGEST_CROSSING

    def follow(self, main: Candidate, offset: Pair, time: float) -> None:
        """Match the peaks beside the `main` candidate to those of the last frame."""
        own, unmatched, self._in_sight = _less(main.box, offset), self._in_sight, []
        for seen, peak in _other_peaks(main):
            box, sightings = _less(seen, offset), 1
            match = max(unmatched, key=lambda each: each.box.iou(box), default=None)
            if match and match.box.iou(box) > _SAME_OVERLAP:
                unmatched.remove(match)
                sightings += match.sightings
            self._in_sight.append(_LookAlike(box, peak, sightings))
            if peak > _STRONG_PEAK and box.iou(own) < _TOUCHING and sightings > 1:
                self._parted_at = time
        merged = any(
            each.peak > _STRONG_PEAK and each.sightings > 1 and each.box.iou(own) > _TOUCHING for each in unmatched
        )
        if merged and time - self._merged_at > _LONGEST_CROSSING + _RESPITE:
            self._merged_at = time

    def in_sight(self, offset: Pair) -> list[Box]:
        """The strongest first."""
        return [each.box.moved(*offset) for each in self._in_sight]

    def claims(self, box: Box, heading: Box, offset: Pair, time: float) -> list[float]:
        """Five features of a box: the strongest other peak; its overlap with one; how recent a crossing is; by how much
        another peak is nearer to where the target was `heading`; and how far it is off that course after a crossing."""
        box, heading = _less(box, offset), _less(heading, offset)
        recent = max(1 - (time - self._merged_at) / _MEMORY, 0)
        leads = [
            each.peak * math.tanh(_distance(heading, box) - _distance(heading, each.box)) for each in self._in_sight
        ]
        lead = max(leads, key=abs, default=0.0)
        return [
            max((each.peak for each in self._in_sight), default=0.0),
            max((each.box.iou(box) for each in self._in_sight if each.sightings > 1), default=0.0),
            recent,
            lead,
            recent * math.tanh(_distance(heading, box)),
        ]


def _less(box: Box, offset: Pair) -> Box:
    return box.moved(-offset[0], -offset[1])


def _distance(other: Box, box: Box) -> float:
    (x, y), (own_x, own_y) = other.centre, box.centre
    return math.hypot((x - own_x) / box.width, (y - own_y) / box.height)


def _other_peaks(main: Candidate) -> list[tuple[Box, float]]:
    response, box = main.relative_response, main.box
    rows, columns = np.nonzero((response > _MIN_PEAK) & (response == cv2.dilate(response, _NEIGHBOURS)))
    cells, peaks = len(response), []
    for peak, row, column in sorted(zip(response[rows, columns].tolist(), rows, columns, strict=True))[-_MOST - 1 :]:
        place = main.region.point((column - cells // 2) / cells, (row - cells // 2) / cells)
        if (other := Box.from_centre(*place, box.width, box.height)).iou(box) < _OWN_OVERLAP:
            peaks.append((other, min(peak, 2.0)))
    return peaks[: -_MOST - 1 : -1]
