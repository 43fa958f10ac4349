"""The search for a target that may be elsewhere. It costs one more row of the step a frame."""

import math
from collections.abc import Callable

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.targets.anchor import Anchors
from rgbt_tracker_ros.tracking.targets.appearance import Place
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images, covering
from rgbt_tracker_ros.tracking.targets.candidate import Candidate
from rgbt_tracker_ros.tracking.targets.hypothesis import HOPELESS, LIKELY, Hypothesis
from rgbt_tracker_ros.tracking.targets.motion import Motion
from rgbt_tracker_ros.tracking.targets.recovery.look_alikes import LookAlikes
from rgbt_tracker_ros.tracking.targets.recovery.proposer import Proposer

# A challenger is worth a second look, and then following for so many frames in a row.
_GLANCE_ABOVE, _CHALLENGE_ABOVE, _CHALLENGE_FRAMES = 0.04, 0.15, 6
_ALIKE, _MOST_RIVALS = 0.55, 3
_REVISIT, _FORGET = 0.3, 0.8  # Seconds after a rival was last seen.
_SAME, _SAME_OVERLAP = 0.8, 0.6  # sizes; IoU
_LEAD = 0.25  # of confidence, with which a challenger takes over

# Judges a hypothesis on a candidate, against its competitor.
Assess = Callable[[Hypothesis, Candidate, Hypothesis | None], None]


class Redetector:
    """One search. A challenger that matches well but fails stays a rival: it is followed, and keeps its record."""

    def __init__(self, anchors: Anchors, look_alikes: LookAlikes) -> None:
        self._proposer = Proposer(anchors, look_alikes)
        self.challenger: Hypothesis | None = None
        self._rivals: list[Hypothesis] = []
        self._streak = 0

    def pan(self, shift: Pair, interval: float) -> None:
        for each in (*self._rivals, *filter(None, [self.challenger])):
            each.motion.pan(shift, interval)

    def propose(self, images: Images, sighted: Images, offset: Pair, time: float, interval: float) -> Place | None:
        """The place to check on this frame, as sought in the `sighted` images. `offset` is the scenery's."""
        self._rivals = [each for each in self._rivals if time - each.assessed < _FORGET]
        if not self.challenger:
            self._streak = 0
            if self._rivals and time - self._rivals[0].assessed > _REVISIT:
                self.challenger = self._rivals.pop(0)
            else:
                box, anchor = self._proposer.propose(sighted, offset, time)
                self.challenger = Hypothesis(Motion(box), time - interval, anchor, 0.0, 0.0)
        box, source = _expected(self.challenger, time), self.challenger.source
        assert source
        seeing = covering({name: image for name, image in images.items() if name in source.templates}, box)
        return Place(seeing, box, source.state) if seeing else None

    def contest(
        self, main: Hypothesis, near: Candidate | None, far: Candidate | None, assess: Assess, time: float, sure: float
    ) -> Hypothesis | None:
        """The challenger, if what was found at its place, `far`, beats the main hypothesis at `near`.

        To give up a track that still holds something cannot be undone, so that takes the confidence `sure`.
        """
        same = bool(far and near and near.box.iou(far.box) > _SAME_OVERLAP)
        challenger = self._take(far.box if far and not (same and main.confidence >= LIKELY) else None, time)
        if not (challenger and far):
            return None
        challenger.followed = challenger.assessed
        assess(challenger, far, None if same else main)
        needed = sure if main.match >= LIKELY and main.confidence >= HOPELESS else LIKELY
        if challenger.sightings > 1 and challenger.confidence >= max(main.confidence + _LEAD, needed):
            return challenger
        self._keep(challenger, far.box, time - challenger.followed)
        return None

    def _take(self, box: Box | None, time: float) -> Hypothesis | None:
        """Whose the `box` is that was found at the proposed place. None is for a place that was not checked."""
        challenger, self.challenger = self.challenger, None
        if box is None or challenger is None:
            return None
        if not challenger.sightings:
            for rival in self._rivals:
                if math.dist(_expected(rival, time).centre, box.centre) < _SAME * math.sqrt(box.area):
                    self._rivals.remove(rival)
                    return rival
        return challenger

    def _keep(self, challenger: Hypothesis, box: Box, interval: float) -> None:
        """Go on with one that was just judged in `box`, `interval` seconds after it was last, or let it go."""
        if challenger.sightings == 1:
            challenger.motion.jump_to(box)
        else:
            challenger.motion.move_to(box, interval)
        self._streak += 1
        needed = _GLANCE_ABOVE if challenger.sightings == 1 else _CHALLENGE_ABOVE
        if challenger.confidence >= needed and self._streak < _CHALLENGE_FRAMES:
            self.challenger = challenger
        elif challenger.match >= _ALIKE:
            self._rivals.append(challenger)
            if len(self._rivals) > _MOST_RIVALS:
                self._rivals.remove(min(self._rivals, key=lambda each: each.match))


def _expected(hypothesis: Hypothesis, time: float) -> Box:
    along_x, along_y = (each * (time - hypothesis.assessed) for each in hypothesis.motion.velocity)
    return hypothesis.motion.box.moved(along_x, along_y)
