"""One target: where to look for it on a frame, and what to make of what is found there."""

import math
from collections import deque
from weakref import WeakKeyDictionary

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.cameras.camera_image import Images, covering, joint_bounds
from rgbt_tracker_ros.tracking.cameras.frame_gate import PAST_FRAMES, FrameGate
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.result import NO_RESPONSE, Detection, TargetResult, TrackState
from rgbt_tracker_ros.tracking.runner import StepRunner
from rgbt_tracker_ros.tracking.targets.appearance import Appearance, Lesson
from rgbt_tracker_ros.tracking.targets.box_filter import BoxFilter
from rgbt_tracker_ros.tracking.targets.candidate import Candidate
from rgbt_tracker_ros.tracking.targets.confidence import ConfidenceModel
from rgbt_tracker_ros.tracking.targets.hypothesis import Hypothesis
from rgbt_tracker_ros.tracking.targets.judge import LIKELY, Judge
from rgbt_tracker_ros.tracking.targets.keyframe import Keyframe
from rgbt_tracker_ros.tracking.targets.lifecycle import Lifecycle
from rgbt_tracker_ros.tracking.targets.search import Search

# Between these, a confidence takes a candidate from ignored to followed; and to learnt.
_FOLLOWED, _LEARNT = (0.05, 0.3), (0.3, 0.9)
# The filters alone may follow a target this likely, that keeps this share of its peak and leaps under so many sizes.
_STEADY_CONFIDENCE, _STEADY_PEAK, _STEADY_SHIFT = 0.85, 0.8, 0.12
_FAINT_PEAK = 0.4  # Under this, a target that has to wait for the network is doubted.
_HIDDEN = 0.75  # Past this occlusion, the box shows whoever is in front.
_TOUCHING = 0.3  # IoU
_JUST_UNDER = 0.99


class Target:
    """It starts on the gate's present images. id: 0 until it is first reported. main: what gives the box."""

    def __init__(
        self,
        runner: StepRunner,
        model: ConfidenceModel,
        gate: FrameGate,
        first: Detection,
        life: Lifecycle,
        settings: CommonSettings,
    ) -> None:
        self._runner, self._model, self._gate = runner, model, gate
        self.id, self.label, self.life = 0, first.label, life
        self.main = Hypothesis(BoxFilter(first.box), gate.clock)
        if not life.given:
            self.motion.unsettle()
        self._past = deque([(gate.clock, self.motion.mark())], PAST_FRAMES)
        self.restart(settings)

    @property
    def motion(self) -> BoxFilter:
        return self.main.motion

    @property
    def box(self) -> Box:
        return self.motion.box

    @property
    def places(self) -> list[Box]:
        """Where it may be while it is missing."""
        keyframe, offset = self.judge.keyframe, self._gate.motion.offset
        return [self.box, keyframe.box.moved(*offset), keyframe.heading(offset, self._gate.clock)]

    def restart(self, settings: CommonSettings) -> None:
        """Learn it afresh in its box."""
        gate, box = self._gate, self.box
        if not (images := covering(gate.images, box)):
            raise ValueError("the box is in no camera's current image")
        self.appearance, self._images = Appearance(self._runner, gate, box), images
        self.appearance.start(images, box, settings)
        self.motion.attach(box)
        self.main, self.judge = Hypothesis(self.motion, gate.clock), Judge(self._model, gate, self._keyframe(images))
        self._search: Search | None = None
        self._suspects: WeakKeyDictionary[Target, Hypothesis] = WeakKeyDictionary()
        self._candidate: Candidate | None = None  # this frame's
        self._judged: Candidate | None = None  # the last that was judged, so many `_frames` ago
        self._frames = 0
        self.life.believe()

    def join(self, gate: FrameGate) -> None:
        """Go on with another tracker's gate, which has come to the same frame. It has no id there yet."""
        self.id, self._gate, self._search = 0, gate, None
        self.appearance.join(gate)
        self.judge.join(gate)

    def predict(self, settings: CommonSettings) -> None:
        gate = self._gate
        for each in filter(None, (self.main, self._search.challenger if self._search else None)):
            if not settings.motion_prediction:
                each.motion.stop()
            each.motion.predict(
                gate.interval, gate.motion.shift if settings.motion_prediction else (0, 0), self.life.drift
            )
        self.life.age(gate.interval)
        self._images, self._frames = self.appearance.views(self.box, self.motion.velocity), self._frames + 1

    def look(self, settings: CommonSettings, scale: float = 1.0) -> Candidate | None:
        """Where it is expected. None if no camera that knows it has that in view."""
        box = self.motion.seen
        return self.appearance.candidate(
            self._images, box.resized(scale * box.width, scale * box.height), self.motion.spread, settings
        )

    def look_elsewhere(self, settings: CommonSettings) -> Candidate | None:
        """The search's place for this frame, while a given target is in doubt. For others a detector does better."""
        if not (self.life.given and self.life.doubted and settings.detect_loss):
            self._search = None
            return None
        self._search = self._search or Search(self.judge, self._gate)
        challenger = self._search.next(self._images)
        return self.look_at(challenger.motion, settings) if challenger else None

    def look_at(self, other: BoxFilter, settings: CommonSettings) -> Candidate | None:
        return self.appearance.candidate(self._images, other.seen, other.spread, settings)

    def urgency(self, candidate: Candidate, settings: CommonSettings) -> float:
        """How much it needs the network; 0 if the filters' answer will do."""
        last, box = self._judged, candidate.box.moved(*self.main.peak_offset)
        steady = (
            last
            and last.cameras == candidate.cameras
            and self.main.confidence > _STEADY_CONFIDENCE
            and candidate.peak > _STEADY_PEAK * last.peak
            and math.dist(box.centre, candidate.expected.centre) < _STEADY_SHIFT * math.sqrt(box.area)
        )
        return self._frames * (self._frames >= settings.network_interval if steady else 2)

    def update(self, near: Candidate | None, far: Candidate | None, settings: CommonSettings) -> Lesson | None:
        """Take in what was found at its own place and at the search's. Returns what there is to learn."""
        gate, search = self._gate, self._search
        judged = near if near and (near.proposed or settings.size_search != "network") else None
        if judged:
            weights = self.judge(self.main, judged, search.challenger.score if search and search.challenger else 0.0)
            if self.main.confidence >= LIKELY:
                self.appearance.weigh(judged, weights)
        elif near.peak < _FAINT_PEAK if near else not (gate.frozen or self.appearance.waits):
            self.main.confidence = self.main.score = 0.0
        if search and (winner := search.contest(self.main, judged, far)):
            self.main, near, judged = winner, far, far

        if gate.frozen:
            self.life.pause(gate.dead)
        else:
            self.life.judge(
                1.0 if near and not settings.detect_loss else self.main.confidence,
                self.main.searched,
                gate.interval,
                settings,
            )
        self._candidate = near
        self._move(near, bool(judged), settings)
        return self._learn(judged, settings) if judged else None

    def recognise(self, other: "Target", candidate: Candidate) -> float:
        """The confidence that this is the other, from a look at that. The evidence adds up over calls."""
        hypothesis = self._suspects.setdefault(other, Hypothesis.near(other.box, self._gate))
        hypothesis.motion = other.motion if hypothesis.sightings else hypothesis.motion
        self.judge(hypothesis, candidate, self.main.score * (self.life.lost_at is None))
        return hypothesis.confidence * (candidate.box.iou(other.box) > _TOUCHING)

    def box_at(self, time: float) -> Box | None:
        """None before it was followed."""
        mark = next((mark for then, mark in reversed(self._past) if then <= time), None)
        return None if mark is None else self.motion.recall(mark)

    def result(self, settings: CommonSettings) -> TargetResult:
        life, seen, state = self.life, self._candidate, self.life.state
        confidence = self.main.confidence if life.confirmed else min(self.main.confidence, life.score)
        if state is not TrackState.TRACKING:
            confidence = min(confidence * (not self._gate.frozen), _JUST_UNDER * settings.uncertain_below)
        shares = seen.shares if seen else {name: (not self._frames) / len(self._images) for name in self._images}
        weights = {name: shares.get(name, 0.0) for name in self._gate.cameras}
        response, convergence = (seen.located["response"], seen.convergence) if seen else (NO_RESPONSE, None)
        score = self.main.score if seen and settings.size_search == "network" else None
        return TargetResult(self.box, confidence, state, response, weights, convergence, score, self.id, self.label)

    def _move(self, candidate: Candidate | None, judged: bool, settings: CommonSettings) -> None:
        """Toward the candidate, as far as it is likely to be the target."""
        main, life, probability = self.main, self.life, 0.0
        if candidate and life.occlusion < _HIDDEN:
            probability = float(np.interp(main.confidence, _FOLLOWED, (0, 1))) if settings.detect_loss else 1.0
            main.follow(candidate, probability) if judged else main.follow_peak(candidate, probability)
        if life.doubted:
            self.motion.slow_down((1 - probability) * self._gate.interval)
        if self._images:
            self.motion.keep_within(joint_bounds(self._images))
        self._past.append((self._gate.clock, self.motion.mark()))

    def _learn(self, candidate: Candidate, settings: CommonSettings) -> Lesson | None:
        main, box, frames = self.main, self.motion.seen, min(self._frames, settings.network_interval)
        self._judged, self._frames = candidate, 0
        if self.life.doubted:
            self.judge.add(None)
        else:
            if main.searched:  # It is accepted. Doubts that no later frame can settle would make the state flicker.
                main.searched, main.memory = False, None
            images = covering(self._images, box)
            if strangers := self.appearance.strangers(images, candidate):
                self.appearance.start(strangers, box, settings)
                self.judge.keyframe = self._keyframe(images)  # The search must know them too.
                self.judge.add(None)
                return None
            if self.judge.wants_keyframe:
                self.judge.add(self._keyframe(images))
        # What the search found is not learnt on trial: it would soon match.
        share = (
            float(np.interp(main.confidence, _LEARNT, (0, 1))) * (not main.searched) if settings.detect_loss else 1.0
        )
        return (
            self.appearance.lesson(candidate, box, frames, share, settings)
            if share and self.life.occlusion < _HIDDEN
            else None
        )

    def _keyframe(self, images: Images) -> Keyframe:
        return Keyframe(images, self.motion.seen, self._gate.motion.offset, self._gate.clock)
