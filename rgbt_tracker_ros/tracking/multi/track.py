"""One identity among many: its box from both the visual track and the detections, and when it begins and ends."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.multi.box_filter import BoxFilter
from rgbt_tracker_ros.tracking.multi.settings import PAST_FRAMES, TargetSettings
from rgbt_tracker_ros.tracking.multi.signature import Look, Signature
from rgbt_tracker_ros.tracking.result import Detection, TargetResult, TrackResult, TrackState
from rgbt_tracker_ros.tracking.targets.cameras.frame_gate import FrameGate
from rgbt_tracker_ros.tracking.targets.target import Target

# The visual track drifts faster by these multiples of its usual rate: when covered, unsure, or leaving the image.
_COVERED_DRIFT, _UNSURE_DRIFT, _LEAVING_DRIFT = 4.0, 2.0, 4.0
# Its overlap with the box. Under these it is not believed; is begun again; and, if covered, is put back on its course.
_ASTRAY, _SLIPPED, _OFF_COURSE = 0.3, 0.55, 0.7
_DOUBT_SECONDS = 0.5  # After so long in doubt, a detection begins it again.
_CLEAR = 0.35  # Under this cover, the box shows the target's own look.
_LEAVING_SECONDS = 0.1
_UNSEEN_COVER = 0.75  # Past this, the visual track shows whoever is in front, and is passed over.
_COVER_MISSES = 2  # More that a new target may have while it is behind another.
# A LOST target comes back within so many of its sizes, and so many more a second, looking about this strange.
_RETURN_REACH, _RETURN_SPEED, _RETURN_STRANGENESS = 1.0, 0.5, 1.7
# To take over a new track it needs so many detections and this claim, from a place of its last seconds in view.
_WELL_KNOWN, _HEIR_ABOVE, _RECENT_SECONDS = 10, 0.5, 0.7
_LEAST_SIZE = 16.0  # pixels, for that reach
_JUST_UNDER = 0.99
_CREDIT = 10.0  # Seconds that the selected target may go undetected, for each in which it was detected.


class Track:
    """Times are by the gate's clock.

    id: 0 until it is first reported. given: by hand, so that it needs no probation and no detector.
    target: the visual track. A LOST one that was detected has none.
    cover: the largest share of its box that lies behind another. hidden: another target is likelier to be there.
    leaving: the image's edge cuts it, and it is heading out.
    """

    def __init__(self, gate: FrameGate, detection: Detection, time: float, look: Look, target: Target) -> None:
        """`time` is when it was detected; the box is the present one."""
        self.id, self.label, self.score = 0, detection.label, detection.score
        self.signature, self._gate, self.began, self._hits = Signature(look), gate, time, 1
        self._detected_for = 0.0
        self.cover, self.given, self.confirmed, self.hidden, self.leaving = 0.0, False, False, False, False
        self.found(target)

    def found(self, target: Target) -> None:
        """Begin again where this visual track is, however far away."""
        self.filter, clock = BoxFilter(target.box), self._gate.clock
        self._past: deque[tuple[float, np.ndarray]] = deque([(clock, self.filter.mark())], PAST_FRAMES)
        self.lost_at: float | None = None
        self.misses, self._unseen, self._hidden_seconds, self._detected_at = 0, 0.0, 0.0, clock
        self._sightings: list[tuple[float, Box]] = []
        self._left = False
        self.restart(target)

    def restart(self, target: Target) -> None:
        self.target: Target | None = target
        self.filter.attach(target.box)
        self._seen, self._sure_at, self._misplaced = target.first_result(), self._gate.clock, False

    def realign(self) -> None:
        """One that was detected in the second camera may have been learnt beside itself. The detector will tell."""
        self.signature, self._misplaced = Signature({}), not self.given
        if self._misplaced:
            self.filter.unsettle()

    def lose(self) -> None:
        self.lost_at, self._lost_place = self._gate.clock, self._over_scenery(self.box)
        self.target = self.target if self.given else None

    @property
    def box(self) -> Box:
        return self.filter.box

    @property
    def is_sure(self) -> bool:
        return self._sure_at == self._gate.clock

    @property
    def is_borne_out(self) -> bool:
        """Whether it was detected for long enough to go on without. A visual track is as sure of a wall."""
        return self._gate.clock - self._detected_at <= _CREDIT * self._detected_for

    @property
    def strength(self) -> tuple:
        """Orders two tracks that lie on one thing."""
        return self.confirmed, -self.misses, self._sure_at, self._seen.confidence, -self.began

    @property
    def needs_restart(self) -> bool:
        assert self.target
        in_doubt = self._gate.clock - self._sure_at > _DOUBT_SECONDS and self.cover < _CLEAR
        return in_doubt or self._misplaced or self.target.box.iou(self.box) < _SLIPPED

    def advance(self, seen: TrackResult | None) -> None:
        """Go on by one frame, on which the visual track has `seen` this."""
        gate, sure = self._gate, bool(seen and seen.state is TrackState.TRACKING)
        doubt = 1 + _COVERED_DRIFT * self.cover + _UNSURE_DRIFT * (not sure) + _LEAVING_DRIFT * self.leaving
        self.filter.predict(gate.interval, gate.scenery.shift, doubt)
        if sure and self.target and self.lost_at is not None:
            self.found(self.target)
        if self.target and seen and self.cover > _UNSEEN_COVER:
            self.target.guide(self.box, self.filter.velocity)
            self.filter.attach(self.box)
        elif self.target and seen and seen.state is not TrackState.LOST:
            self.filter.see(seen.box, exact=self.given and self._hits == 1 and self.cover < _CLEAR)
            overlap = seen.box.iou(self.box)
            self._sure_at = gate.clock if sure and overlap > _ASTRAY else self._sure_at
            if self.cover > _CLEAR and overlap < _OFF_COURSE:  # It is being carried off by whoever is in front.
                self.target.guide(self.box, self.filter.velocity)
                self.filter.attach(self.box)
        else:
            self.filter.slow_down(gate.interval)
        self._seen = seen or self._seen
        self._unseen += gate.interval * (1 - self.cover / 2) * bool(self.misses)
        self._hidden_seconds = (self._hidden_seconds + gate.interval) * self.hidden
        self._past.append((gate.clock, self.filter.mark()))

    def box_at(self, time: float) -> Box | None:
        """None before it was followed."""
        mark = next((mark for then, mark in reversed(self._past) if then <= time), None)
        return None if mark is None else self.filter.recall(mark)

    def hit(self, detection: Detection, look: Look, then: Box, time: float, settings: TargetSettings) -> None:
        """It was detected on the frame of that `time`, on which its box was `then`."""
        self.filter.correct(detection.box, then)
        if self.target and self.cover < _CLEAR:
            self.signature.learn(self.sighted(look))
        self.label, self.score = self.label or detection.label, detection.score
        self._detected_for += (self._gate.clock - self._detected_at) * (self.misses <= 1)
        self._hits, self._detected_at, self._left = self._hits + 1, self._gate.clock, self.leaving
        self.misses, self._unseen, self._hidden_seconds = 0, 0.0, 0.0
        self._sightings = [each for each in self._sightings if each[0] > self._detected_at - _RECENT_SECONDS]
        self._sightings.append((self._detected_at, self._over_scenery(self.box)))
        self.confirmed |= time - self.began >= settings.probation_seconds

    def sighted(self, look: Look) -> Look:
        """Without the cameras that cannot see it, as in smoke."""
        return {name: cells for name, cells in look.items() if not (self.target and name in self.target.blind)}

    def can_be(self, detection: Detection) -> bool:
        return not (self.label and detection.label) or self.label == detection.label

    def claim(self, detection: Detection, look: Look) -> float:
        """0 to 1, that this LOST target is back: it looks the same, and is where it vanished or was heading."""
        assert self.lost_at is not None
        return self._claim(detection, look, [self._lost_place], self.lost_at)

    def may_have_become(self, other: "Track") -> bool:
        """Whether that one began only once this one had gone missing, as when it comes out from behind something."""
        missing = (self.lost_at is not None or self.misses > 1) and not self._left
        return missing and self._hits >= _WELL_KNOWN and not other.given and other.began > self._detected_at

    def claim_as_heir(self, detection: Detection, look: Look) -> float:
        """As `claim`, or 0 short of good evidence. What hid it may have squeezed its last boxes and dragged them."""
        claim = self._claim(detection, look, [box for _, box in self._sightings], self._detected_at)
        return claim * (claim > _HEIR_ABOVE)

    def _claim(self, detection: Detection, look: Look, places: list[Box], since: float) -> float:
        own, past = self._over_scenery(detection.box), [self._over_scenery(self.box), *places]
        reach = max(math.sqrt(self.box.area), _LEAST_SIZE) * (
            _RETURN_REACH + _RETURN_SPEED * (self._gate.clock - since)
        )
        distance = min(math.dist(own.centre, each.centre) for each in past) / reach
        growth = min(abs(math.log(own.area / each.area)) for each in past)
        strangeness = self.signature.strangeness(look) / _RETURN_STRANGENESS
        return self.can_be(detection) * math.exp(-(distance**2 + growth**2 + strangeness**4))

    def take_over(self, other: "Track") -> None:
        assert other.target
        self.found(other.target)
        self.filter, self._past, self._seen, self._sure_at = other.filter, other._past, other._seen, other._sure_at

    def has_ended(self, kept: bool, settings: TargetSettings) -> bool:
        """Whether it is LOST by now. One that is `kept` does not need the detector while its visual track is sure."""
        blind, limit = self._gate.clock - max(self._sure_at, self._detected_at), settings.unseen_seconds
        if self._seen.state is TrackState.LOST and (self.given or not self.confirmed or blind > limit):
            return True
        if not self.confirmed:
            return self.misses > (self._hits > 1 or self.score >= settings.show_above) + _COVER_MISSES * (
                self.cover > _CLEAR
            )
        unseen = min(self._unseen, blind) if kept else self._unseen
        if self.leaving and max(blind, unseen) > _LEAVING_SECONDS:
            return True
        return self._hidden_seconds > limit or (self.misses > 1 and unseen > limit)

    def result(self, uncertain_below: float) -> TargetResult:
        seen, state = self._seen, TrackState.UNCERTAIN
        if self.lost_at is not None or (self.misses and not self.confirmed):
            seen, state = replace(seen, confidence=0.0), TrackState.LOST
        elif self.confirmed and self.is_sure and not self.hidden:
            state = TrackState.TRACKING
        confidence = seen.confidence if self.confirmed else min(seen.confidence, self.score)
        if state is not TrackState.TRACKING:
            confidence = min(confidence, _JUST_UNDER * uncertain_below)
        own = replace(seen, box=self.box, confidence=confidence, state=state)
        return TargetResult(**vars(own), id=self.id, label=self.label)

    def _over_scenery(self, box: Box) -> Box:
        return box.moved(-self._gate.scenery.offset[0], -self._gate.scenery.offset[1])
