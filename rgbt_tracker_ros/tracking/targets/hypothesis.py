"""One thing that may be the target, followed from frame to frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.cameras.frame_gate import FrameGate
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.targets.box_filter import BoxFilter
from rgbt_tracker_ros.tracking.targets.candidate import Candidate

_PEAK_ERROR = np.array([0.03, 0.03, np.inf, np.inf])  # in target sizes; a peak says nothing of the size
_EXACT = np.full(4, 0.003)
_CLEAR_PEAK = 0.7


@dataclass(eq=False)
class Hypothesis:
    """judged_at: by the gate's clock. searched: the search found it, and it has not been TRACKING yet.

    confidence: that it is the target. score: its last candidate's. memory: the confidence model's.
    peak_offset: from the filters' peak to the box, in pixels. The filters give the shift, and the network the place.
    """

    motion: BoxFilter
    judged_at: float
    searched: bool = False
    confidence: float = 1.0
    score: float = 1.0
    sightings: int = 0
    memory: Any = None
    peak_offset: Pair = (0.0, 0.0)

    @classmethod
    def near(cls, box: Box, gate: FrameGate) -> "Hypothesis":
        """One that is yet to be looked for, around that box."""
        motion = BoxFilter(box)
        motion.predict(1.0, (0, 0))
        return cls(motion, gate.clock - gate.interval, searched=True, confidence=0.0, score=0.0)

    def follow_peak(self, candidate: Candidate, probability: float) -> None:
        box = Box.from_centre(*candidate.peak_centre, *candidate.region.size)
        self.motion.see(box.moved(*self.peak_offset), _PEAK_ERROR, probability)

    def follow(self, candidate: Candidate, probability: float) -> None:
        """Move toward a candidate that has been judged."""
        if not candidate.proposed:
            self.motion.see(candidate.box, _EXACT, probability)
            return
        self.follow_peak(candidate, probability)
        self.motion.see(candidate.box, candidate.proposed["error"], probability)
        (x, y), (peak_x, peak_y) = self.motion.seen.centre, candidate.peak_centre
        self.peak_offset = (x - peak_x, y - peak_y) if candidate.peak > _CLEAR_PEAK and probability == 1 else (0.0, 0.0)
