"""The life of one target: followed, doubted, lost and found."""

from collections.abc import Sequence

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.result import Convergence, TrackResult, TrackState
from rgbt_tracker_ros.tracking.runner import StepRunner
from rgbt_tracker_ros.tracking.targets.anchor import Anchor, Anchors
from rgbt_tracker_ros.tracking.targets.appearance import Appearance, Place
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images, covering, frame_bounds, joint_bounds
from rgbt_tracker_ros.tracking.targets.cameras.frame_gate import FrameGate
from rgbt_tracker_ros.tracking.targets.candidate import Candidate
from rgbt_tracker_ros.tracking.targets.confidence.model import ConfidenceModel
from rgbt_tracker_ros.tracking.targets.confidence.quality import QualityFeatures
from rgbt_tracker_ros.tracking.targets.first_box.review import FirstBoxReview
from rgbt_tracker_ros.tracking.targets.hypothesis import Hypothesis
from rgbt_tracker_ros.tracking.targets.motion import Motion
from rgbt_tracker_ros.tracking.targets.recovery.distractors import DistractorModel
from rgbt_tracker_ros.tracking.targets.recovery.look_alikes import LookAlikes
from rgbt_tracker_ros.tracking.targets.recovery.redetector import Redetector
from rgbt_tracker_ros.tracking.targets.region import SearchRegion
from rgbt_tracker_ros.tracking.targets.state_machine import TrackStateMachine

# Seconds for which a camera that saw the target vouches for it; longer than a 9 Hz camera's period.
_HOLD = 0.15
_PYRAMID_STEP, _PYRAMID_PENALTY = 1.0275, 0.9925
_OFF_CENTRE = 0.1  # Share of the region past which the window has dimmed the target and biased its position.
_JOLT = 0.12  # of the region
_POSSIBLE = 0.25  # A candidate that is this likely, or matches this well, is followed.
_LIKELY = 0.5  # This one gives the size too, and is followed however hopeless.
_TWIN = 0.4  # A box this likely, such as one of two twins, is never LOST. Nor is one that still matches.
_HOPELESS = 0.1  # Under this confidence, nothing is learnt.
_JUST_UNDER = 0.99
_SHORT_GAP = 0.11  # Seconds of coasting over which the velocity still holds.
_LEAD = 0.25  # of confidence, with which a challenger takes over
_SAME_OVERLAP = 0.6


class Target:
    """The main hypothesis gives the box, and is learnt. While that is in doubt, a challenger is sought and followed."""

    def __init__(
        self,
        runner: StepRunner,
        model: ConfidenceModel,
        cameras: Sequence[str],
        frame: Frame,
        box: Box,
        settings: CommonSettings,
    ) -> None:
        motion = Motion(box := _visible_box(frame, cameras, box))
        self._model, self._appearance = model, Appearance(runner, cameras, frame.reference, box)
        self._gate = FrameGate(self._appearance.cameras)
        images = covering(self._gate.admit(frame, motion), box)
        if not images:
            raise ValueError("the box is in no camera's current image")
        self._gate.look_around(images, frame.reference, box)
        self._begin(images, motion, settings)
        self._review = FirstBoxReview(model, self._known(images), box, self._gate.scenery.offset, self._gate.clock)

    def _begin(self, images: Images, motion: Motion, settings: CommonSettings) -> None:
        self._main, self._followed_at = Hypothesis(motion, self._gate.clock), self._gate.clock
        self._redetector: Redetector | None = None
        self._states, self._look_alikes = TrackStateMachine(), LookAlikes()
        self._appearance.forget()
        images = self._healthy(images) or images
        self._main.descriptions = self._appearance.start(images, motion.box, settings)
        self._anchors = Anchors(self._anchor(images))
        self._quality = QualityFeatures(self._anchors, self._look_alikes)
        self._vouched = dict.fromkeys(images, self._gate.clock)

    def update(self, frame: Frame, settings: CommonSettings) -> TrackResult:
        gate, states = self._gate, self._states
        images = gate.admit(frame, self._main.motion)
        known = self._known(images)
        vouching = self._vouching(known) if states.state is TrackState.TRACKING else []
        # Between a slow camera's images, a blind one would lead the box astray.
        known = known if known.keys() & self._appearance.sighted([*known, *vouching]) else {}
        near, far = self._glide(known, settings), None
        if not near:
            unpanned = self._main.motion.gliding(gate.interval)
            gate.look_around(images, frame.reference, self._main.motion.box)
            self._pan(settings)
            near, far = self._localise(known, self._expected(unpanned, settings), settings)
            near = self._without_pan(known, unpanned, near, settings) or near
        confidence = self._main.confidence
        if near and near.learnt:
            self._assess(self._main, near, self._redetector.challenger if self._redetector else None)
        if self._challenges(near, far, settings):
            near = far
        main = self._main
        if near and (not settings.detect_loss or main.confidence >= states.needed(settings, main.searched)):
            self._accept(near, images, settings)
        elif vouching:
            main.motion.coast(gate.interval)
            main.confidence = confidence
        elif gate.frozen:
            main.confidence = 0.0
            states.doubt(lost=gate.dead)
        else:
            self._miss(near, settings)
        if images:
            main.motion.keep_within(joint_bounds(images))
        if settings.detect_loss:
            self._review_first_box(known, settings)
        return self._result(near, settings)

    def _glide(self, images: Images, settings: CommonSettings) -> Candidate | None:
        motion, gate, sure = self._main.motion, self._gate, self._states.state is TrackState.TRACKING
        expected = motion.gliding(gate.interval) if settings.motion_prediction else motion.box
        if found := self._appearance.glide(covering(images, expected) if sure else {}, expected, settings):
            gate.scenery.coast()
            self._pan(settings)
        return found

    def _pan(self, settings: CommonSettings) -> None:
        if settings.motion_prediction:
            self._main.motion.pan(self._gate.scenery.shift, self._gate.interval)
            if self._redetector:
                self._redetector.pan(self._gate.scenery.shift, self._gate.interval)

    def _expected(self, unpanned: Box, settings: CommonSettings) -> Box:
        """Short of a jolt, the target's own track through the image is smoother than the scenery's measured shift."""
        motion = self._main.motion
        if not settings.motion_prediction:
            return motion.box
        panned = motion.predicted(self._gate.interval)
        jolt = np.subtract(panned.centre, unpanned.centre) / SearchRegion.around(panned, settings).extent
        return unpanned if self._states.state is TrackState.TRACKING and abs(jolt).max() < _JOLT else panned

    def _localise(
        self, images: Images, expected: Box, settings: CommonSettings
    ) -> tuple[Candidate | None, Candidate | None]:
        """What lies where the main hypothesis and the challenger are expected, if that is in view."""
        pyramid, seeing = settings.size_search == "pyramid", covering(images, expected)
        scales = (1.0, 1 / _PYRAMID_STEP, _PYRAMID_STEP) if pyramid else (1.0,)
        places = [Place(seeing, expected.resized(expected.width * s, expected.height * s)) for s in scales if seeing]
        proposed = self._propose(images, settings)
        places += [proposed] if proposed else []
        candidates = self._appearance.localise(places, settings) if places else []
        far = candidates.pop() if proposed else None
        if not candidates:
            return None, far
        near = max(candidates, key=lambda each: each.peak * (1 if each is candidates[0] else _PYRAMID_PENALTY))
        if pyramid or (settings.size_search == "off" and near.shift > _OFF_CENTRE):
            (near,) = self._appearance.localise([Place(seeing, near.box)], settings)
        return near, far

    def _without_pan(
        self, images: Images, unpanned: Box, near: Candidate | None, settings: CommonSettings
    ) -> Candidate | None:
        """What lies where the target was expected before a jolt, if that is better: the jolt may be mismeasured."""
        seeing = covering(images, unpanned)
        if not (near and seeing and settings.size_search == "network" and self._states.state is TrackState.TRACKING):
            return None
        if not settings.motion_prediction or near.region.centre == unpanned.centre:
            return None
        (other,) = self._appearance.localise([Place(seeing, unpanned)], settings)
        return other if other.score > near.score else None

    def _propose(self, images: Images, settings: CommonSettings) -> Place | None:
        gate = self._gate
        if not settings.detect_loss or self._states.state is TrackState.TRACKING:
            self._redetector = None
        elif images:
            self._redetector = self._redetector or Redetector(self._anchors, self._look_alikes)
            box, anchor = self._redetector.propose(
                self._sighted(images), gate.scenery.offset, gate.clock, gate.interval
            )
            seeing = covering({name: image for name, image in images.items() if name in anchor.templates}, box)
            return Place(seeing, box, anchor.state) if seeing else None
        return None

    def _assess(self, hypothesis: Hypothesis, candidate: Candidate, other: Hypothesis | None) -> None:
        clock = self._gate.clock
        evidence = self._quality.gather(candidate, hypothesis, other, self._gate.scenery.offset, clock)
        hypothesis.confidence, sight, hypothesis.memory = self._model.judge(evidence, hypothesis.memory)
        if hypothesis is self._main:
            self._review.describe(candidate)
            self._look_alikes.follow(candidate, self._gate.scenery.offset, clock)
            if hypothesis.confidence >= _LIKELY:
                self._appearance.believe(sight)
                self._quality.accustom(evidence)
        hypothesis.descriptions |= candidate.descriptions
        hypothesis.match, hypothesis.assessed = candidate.confidence, clock
        hypothesis.sightings += 1

    def _challenges(self, near: Candidate | None, far: Candidate | None, settings: CommonSettings) -> bool:
        """Whether what the search found at `far` has become the main hypothesis."""
        main, clock = self._main, self._gate.clock
        if not near and not self._gate.frozen:
            main.confidence = main.match = 0.0
        if far and near and main.confidence >= _LIKELY and near.box.iou(far.box) > _SAME_OVERLAP:
            far = None
        challenger = self._redetector and self._redetector.take(far.box if far else None, clock)
        if not (self._redetector and challenger and far):
            return False
        interval = clock - challenger.assessed
        self._assess(challenger, far, None if near and near.box.iou(far.box) > _SAME_OVERLAP else main)
        # To give up a track that still holds something cannot be undone, so that takes more.
        needed = settings.found_above if main.match >= _LIKELY and main.confidence >= _HOPELESS else _LIKELY
        if challenger.sightings > 1 and challenger.confidence >= max(main.confidence + _LEAD, needed):
            self._main, self._followed_at = challenger, clock - interval
            self._appearance.restore((challenger.source or self._anchors.latest).state)
            return True
        self._redetector.keep(challenger, far.box, interval)
        return False

    def _move(self, box: Box) -> None:
        gate, motion = self._gate, self._main.motion
        if gate.clock - gate.interval - self._followed_at > _SHORT_GAP:
            motion.jump_to(box)
        else:
            motion.move_to(box, gate.interval)
        self._followed_at = gate.clock

    def _accept(self, candidate: Candidate, images: Images, settings: CommonSettings) -> None:
        main, appearance, clock = self._main, self._appearance, self._gate.clock
        appearance.update(candidate, self._gate.interval, settings)
        self._move(candidate.box)
        unknown = {name: image for name, image in images.items() if name not in appearance.known}
        if newcomers := self._healthy(covering(unknown, main.motion.box)):
            main.descriptions |= appearance.start(newcomers, main.motion.box, settings)
            latest = self._anchors.latest  # The search must know the new camera too.
            latest.state, latest.templates = appearance.snapshot(), appearance.templates()
            self._anchors.doubt()
        for camera, seen in candidate.cameras.items():
            if seen.confidence >= settings.uncertain_below:
                self._vouched[camera] = clock
        self._renew_anchor(candidate)
        main.source = None
        self._states.hit()

    def _miss(self, near: Candidate | None, settings: CommonSettings) -> None:
        """Go on with the best guess."""
        main, states, gate, last = self._main, self._states, self._gate, self._main.motion.box
        holds = main.match >= settings.uncertain_below and not main.searched
        states.miss(gate.interval, holds or main.confidence >= _TWIN, settings)
        self._anchors.doubt()
        belief = max(main.match, main.confidence)
        given_up = states.state is TrackState.LOST and main.confidence < _HOPELESS
        if not near or belief < (_LIKELY if given_up else _POSSIBLE):
            main.motion.coast(gate.interval)
            if states.state is TrackState.LOST:  # Unlike the box, the anchor goes on with the scenery out of view.
                main.motion.jump_to(self._anchors.latest.heading(gate.scenery.offset, gate.clock))
            return
        # It may only have changed. But what the search found is not learnt on trial: it would soon match.
        credible = main.confidence >= (settings.uncertain_below if main.searched else _HOPELESS)
        if credible and near.clarity and main.match >= _POSSIBLE:
            self._appearance.update(near, 0.0, settings)
        self._move(near.box if belief >= _LIKELY else near.box.resized(last.width, last.height))

    def _renew_anchor(self, candidate: Candidate) -> None:
        if self._look_alikes.is_crossing(self._gate.clock):
            self._anchors.doubt()
        elif candidate.learnt and self._anchors.wants(self._gate.clock):
            self._anchors.add(self._anchor({name: seen.image for name, seen in candidate.cameras.items()}))

    def _review_first_box(self, images: Images, settings: CommonSettings) -> None:
        moment = self._states.state, self._gate.scenery.offset, self._gate.clock
        if better := self._review.better(self._sighted(images), self._main.motion, *moment, settings.uncertain_below):
            self._begin(covering(images, better.box) or images, better, settings)

    def _sighted(self, images: Images) -> Images:
        return {name: images[name] for name in self._appearance.sighted(images)}

    def _known(self, images: Images) -> Images:
        return {name: image for name, image in images.items() if name in self._appearance.known}

    def _anchor(self, images: Images) -> Anchor:
        box, offset = self._main.motion.box, self._gate.scenery.offset
        templates = self._appearance.templates()
        picture, descriptions = DistractorModel(images, templates, box, offset), dict(self._main.descriptions)
        place = box.moved(-offset[0], -offset[1])
        return Anchor(place, self._gate.clock, self._appearance.snapshot(), descriptions, templates, picture)

    def _healthy(self, images: Images) -> Images:
        cameras, box = self._appearance.cameras, self._main.motion.box
        return {name: image for name, image in images.items() if not cameras[name].is_impaired(image, box)}

    def _vouching(self, images: Images) -> list[str]:
        """The cameras that have nothing new in this frame, and saw the target a moment ago."""
        return [name for name, time in self._vouched.items() if name not in images and self._gate.clock - time < _HOLD]

    def _result(self, candidate: Candidate | None, settings: CommonSettings) -> TrackResult:
        weights = dict.fromkeys(self._appearance.cameras, 0.0)
        box, state, confidence = (
            self._main.motion.box,
            self._states.state,
            min(self._main.confidence, self._review.likelihood),
        )
        if state is not TrackState.TRACKING:  # The confidence never says more than the state does.
            confidence = min(confidence, _JUST_UNDER * settings.uncertain_below)
        if candidate is None:
            return TrackResult(box, confidence, state, np.zeros((settings.cells,) * 2, np.float32), weights)
        weights.update({camera: seen.weight for camera, seen in candidate.cameras.items()})
        convergence = None
        if stats := max(candidate.cameras.values(), key=lambda seen: seen.weight).solver_stats:
            loss, multiplier_change, relative_change, iterations, tikhonov_weight = stats
            convergence = Convergence(loss, multiplier_change, relative_change, round(iterations), tikhonov_weight)
        predicted_iou = candidate.score if settings.size_search == "network" else None
        return TrackResult(box, confidence, state, candidate.response, weights, convergence, predicted_iou)


def _visible_box(frame: Frame, cameras: Sequence[str], box: Box) -> Box:
    """The box; or its part in the image, where that is less than half and the rest would be made-up pixels."""
    bounds = frame_bounds(frame, cameras)
    inside = box.intersection(bounds)
    if inside is None:
        raise ValueError(
            f"the box {box.x:g}, {box.y:g}, {box.width:g}, {box.height:g} is wholly outside "
            f"the {bounds.width:.0f} x {bounds.height:.0f} image"
        )
    if min(inside.width, inside.height) < 1:
        raise ValueError(f"the box covers {inside.width:g} x {inside.height:g} pixels; it needs at least 1 x 1")
    return box if inside.area >= box.area / 2 else inside
