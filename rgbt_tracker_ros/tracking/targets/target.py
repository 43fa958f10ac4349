"""The life of one target: followed, doubted, lost and found."""

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.result import NO_RESPONSE, Convergence, TrackResult, TrackState
from rgbt_tracker_ros.tracking.runner import StepRunner, Task
from rgbt_tracker_ros.tracking.targets.anchor import Anchor, Anchors
from rgbt_tracker_ros.tracking.targets.appearance import Appearance
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images, covering, joint_bounds
from rgbt_tracker_ros.tracking.targets.cameras.camera_state import CameraState
from rgbt_tracker_ros.tracking.targets.cameras.frame_gate import FrameGate
from rgbt_tracker_ros.tracking.targets.candidate import Candidate
from rgbt_tracker_ros.tracking.targets.confidence.model import ConfidenceModel
from rgbt_tracker_ros.tracking.targets.confidence.quality import QualityFeatures
from rgbt_tracker_ros.tracking.targets.first_box.review import FirstBoxReview
from rgbt_tracker_ros.tracking.targets.hypothesis import HOPELESS, LIKELY, Hypothesis
from rgbt_tracker_ros.tracking.targets.localiser import Localiser
from rgbt_tracker_ros.tracking.targets.motion import Motion
from rgbt_tracker_ros.tracking.targets.recovery.distractors import DistractorModel
from rgbt_tracker_ros.tracking.targets.recovery.look_alikes import LookAlikes
from rgbt_tracker_ros.tracking.targets.recovery.redetector import Redetector
from rgbt_tracker_ros.tracking.targets.state_machine import TrackStateMachine

# Seconds for which a camera that saw the target vouches for it; longer than a 9 Hz camera's period.
_HOLD = 0.15
_POSSIBLE = 0.25  # A candidate that is this likely, or matches this well, is followed.
_TWIN = 0.4  # A box this likely, such as one of two twins, is never LOST. Nor is one that still matches.
_JUST_UNDER = 0.99
_SIGHTED = 0.5
_RESTING_INTERVAL = 0.045  # Seconds. At a lower frame rate, the filter looks at every frame.


class Target:
    """The main hypothesis gives the box, and is learnt. While that is in doubt, a challenger is sought and followed.

    It starts on the gate's present images. A target that is `detected` neither searches nor reviews its first box: the
    detector does both better.
    """

    def __init__(
        self,
        runner: StepRunner,
        model: ConfidenceModel,
        gate: FrameGate,
        box: Box,
        settings: CommonSettings,
        detected: bool = False,
    ) -> None:
        self._model, self._gate, self._detected = model, gate, detected
        self._appearance = Appearance(runner, gate.cameras, gate.reference, box)
        self._images = images = covering(self._views(motion := Motion(box)), box)
        if not images:
            raise ValueError("the box is in no camera's current image")
        self._begin(images, motion, settings)
        self._review = None if detected else FirstBoxReview(model, self._known(), box, gate.scenery.offset, gate.clock)

    @property
    def box(self) -> Box:
        return self._main.motion.box

    @property
    def blind(self) -> set[str]:
        """The cameras that are unlikely to see it."""
        return {name for name, camera in self._appearance.cameras.items() if camera.sight < _SIGHTED}

    @property
    def urgency(self) -> float:
        """How much it needs the box network."""
        return (self._gate.clock - self._main.assessed) * (1 if self._localiser.steady else 2)

    def _begin(self, images: Images, motion: Motion, settings: CommonSettings) -> None:
        clock = self._gate.clock
        self._main, self._localiser = Hypothesis(motion, clock, followed=clock), Localiser(self._appearance)
        self._redetector: Redetector | None = None
        self._states, self._look_alikes = TrackStateMachine(), LookAlikes()
        self._appearance.forget()
        images = self._healthy(images) or images
        self._main.descriptions = self._appearance.start(images, motion.box, settings)
        self._remember(images)

    def _remember(self, images: Images) -> None:
        """Take the present look as that of the target that was given."""
        self._anchors, self._realigning = Anchors(self._anchor(images)), False
        self._quality = QualityFeatures(self._anchors, self._look_alikes)
        self._vouched = dict.fromkeys(images, self._gate.clock)

    def realign(self) -> None:
        """Go on with the reference camera alone, unless it is blind, and learn the other afresh."""
        if (reference := self._gate.reference) in self._appearance.known - self.blind:
            self._appearance.known, self._realigning = {reference}, True
            self._appearance.cameras |= {name: CameraState() for name in self._gate.cameras if name != reference}

    def guide(self, box: Box, velocity: Pair) -> None:
        """Look for it there, whatever the last frame showed."""
        self._main.motion.jump_to(box)
        self._main.motion.velocity = velocity

    def glide(self, waits: bool, settings: CommonSettings) -> Task[Candidate | None]:
        """The first half of a frame: the filters' answer, if that will do. See `Localiser.glide`."""
        gate, motion, sure = self._gate, self._main.motion, self._states.state is TrackState.TRACKING
        self._images = self._views(motion)
        jolt = motion.jolt(gate.scenery.shift, gate.interval) if gate.has_looked else (0.0, 0.0)
        expected = motion.gliding(gate.interval).moved(*jolt) if settings.motion_prediction else motion.box
        images = covering(self._usable(), expected) if sure or waits else {}
        return self._localiser.glide(images, expected, waits, sure and gate.interval < _RESTING_INTERVAL, settings)

    def update(self, glided: Candidate | None, waits: bool, settings: CommonSettings) -> Task[TrackResult]:
        """The second half, once the gate has followed the scenery."""
        gate, states, near = self._gate, self._states, glided
        usable, vouched, confidence = self._usable(), bool(self._vouching()), self._main.confidence
        unpanned = self._main.motion.gliding(gate.interval)
        self._follow_scenery(settings)
        if not near and not waits:
            near = yield from self._search(usable, unpanned, settings)
        main = self._main
        if near and (not settings.detect_loss or main.confidence >= states.needed(settings, main.searched)):
            self._accept(near, settings)
        elif vouched:
            main.motion.coast(gate.interval)
            main.confidence = confidence
        elif gate.frozen:
            main.confidence = 0.0
            states.doubt(lost=gate.dead)
        else:
            self._miss(near, settings)
        yield from self._appearance.refit()
        if self._images:
            main.motion.keep_within(joint_bounds(self._images))
        if settings.detect_loss:
            self._review_first_box(usable, settings)
        return self._result(near, settings)

    def _views(self, motion: Motion) -> Images:
        gate, cameras = self._gate, self._appearance.cameras
        return {
            name: cameras[name].view(each, motion, gate.lags[name], gate.clock) for name, each in gate.images.items()
        }

    def _follow_scenery(self, settings: CommonSettings) -> None:
        gate = self._gate
        for name, image in self._images.items():
            image.negative = gate.images[name].negative
            if name != gate.reference:
                self._appearance.cameras[name].note_slip(gate.slips.get(name, 0.0), self.box)
        if settings.motion_prediction:
            self._main.motion.pan(gate.scenery.shift, gate.interval)
            if self._redetector:
                self._redetector.pan(gate.scenery.shift, gate.interval)

    def _search(self, images: Images, unpanned: Box, settings: CommonSettings) -> Task[Candidate | None]:
        """Run the network and judge what it finds. A challenger may become the main hypothesis."""
        gate, main, sure = self._gate, self._main, self._states.state is TrackState.TRACKING
        proposed = None
        if sure or self._detected or not settings.detect_loss:
            self._redetector = None
        elif images:
            self._redetector = self._redetector or Redetector(self._anchors, self._look_alikes)
            moment = gate.scenery.offset, gate.clock, gate.interval
            proposed = self._redetector.propose(images, self._sighted(images), *moment)
        predicts, search = settings.motion_prediction, self._redetector
        expected = main.motion.predicted(gate.interval) if predicts else main.motion.box
        near, far = yield from self._localiser.search(
            images, expected, unpanned if sure and predicts else None, proposed, settings
        )
        if near:
            self._assess(main, near, search.challenger if search else None)
        elif not gate.frozen:
            main.confidence = main.match = 0.0
        if search and (winner := search.contest(main, near, far, self._assess, gate.clock, settings.found_above)):
            self._main = winner
            self._appearance.restore((winner.source or self._anchors.latest).state)
            return far
        return near

    def _assess(self, hypothesis: Hypothesis, candidate: Candidate, other: Hypothesis | None) -> None:
        clock = self._gate.clock
        evidence = self._quality.gather(candidate, hypothesis, other, self._gate.scenery.offset, clock)
        hypothesis.confidence, sight, hypothesis.memory = self._model.judge(evidence, hypothesis.memory)
        if hypothesis is self._main:
            if self._review:
                self._review.describe(candidate)
            self._look_alikes.follow(candidate, self._gate.scenery.offset, clock)
            if hypothesis.confidence >= LIKELY:
                self._appearance.believe(sight)
                self._quality.accustom(evidence)
        hypothesis.descriptions |= candidate.descriptions
        hypothesis.match, hypothesis.assessed = candidate.confidence, clock
        hypothesis.sightings += 1

    def _accept(self, candidate: Candidate, settings: CommonSettings) -> None:
        main, appearance, clock = self._main, self._appearance, self._gate.clock
        self._learn(candidate, self._gate.interval, settings)
        main.follow(candidate.box, clock, self._gate.interval)
        unknown = {name: image for name, image in self._images.items() if name not in appearance.known}
        if newcomers := self._healthy(covering(unknown, main.motion.box)):
            main.descriptions |= appearance.start(newcomers, main.motion.box, settings)
            latest = self._anchors.latest  # The search must know the new camera too.
            latest.state, latest.templates = appearance.snapshot(), appearance.templates()
            self._anchors.doubt()
            if self._realigning:
                self._remember(self._known())
        for camera, seen in candidate.cameras.items():
            if seen.confidence >= settings.uncertain_below:
                self._vouched[camera] = clock
        self._renew_anchor(candidate)
        main.source = None
        self._states.hit()

    def _miss(self, near: Candidate | None, settings: CommonSettings) -> None:
        """Go on with the best guess."""
        main, states, gate, last = self._main, self._states, self._gate, self._main.motion.box
        holds = main.match >= settings.uncertain_below and not main.searched and main.confidence >= HOPELESS
        states.miss(gate.interval, holds or main.confidence >= _TWIN, settings)
        self._anchors.doubt()
        belief = max(main.match, main.confidence)
        given_up = states.state is TrackState.LOST and main.confidence < HOPELESS
        if not near or belief < (LIKELY if given_up else _POSSIBLE):
            main.motion.coast(gate.interval)
            if states.state is TrackState.LOST:  # Unlike the box, the anchor goes on with the scenery out of view.
                main.motion.jump_to(self._anchors.latest.heading(gate.scenery.offset, gate.clock))
            return
        # It may only have changed. But what the search found is not learnt on trial: it would soon match.
        credible = main.confidence >= (settings.uncertain_below if main.searched else HOPELESS)
        if credible and near.clarity and main.match >= _POSSIBLE:
            self._learn(near, 0.0, settings)
            states.trial_seconds += gate.interval
        main.follow(
            near.box if belief >= LIKELY else near.box.resized(last.width, last.height), gate.clock, gate.interval
        )

    def _learn(self, candidate: Candidate, interval: float, settings: CommonSettings) -> None:
        if candidate.learnt:
            self._appearance.update(candidate, interval, settings)
            self._localiser.note_learnt(candidate, settings)

    def _renew_anchor(self, candidate: Candidate) -> None:
        if self._look_alikes.is_crossing(self._gate.clock):
            self._anchors.doubt()
        elif candidate.learnt and self._anchors.wants(self._gate.clock):
            self._anchors.add(self._anchor({name: seen.image for name, seen in candidate.cameras.items()}))

    def _review_first_box(self, images: Images, settings: CommonSettings) -> None:
        moment = self._states.state, self._gate.scenery.offset, self._gate.clock
        review, motion = self._review, self._main.motion
        if review and (better := review.better(self._sighted(images), motion, *moment, settings.uncertain_below)):
            self._begin(covering(images, better.box) or images, better, settings)

    def _sighted(self, images: Images) -> Images:
        return {name: images[name] for name in self._appearance.sighted(images)}

    def _known(self) -> Images:
        return {name: image for name, image in self._images.items() if name in self._appearance.known}

    def _usable(self) -> Images:
        """Between a slow camera's images, a blind one would lead the box astray."""
        known = self._known()
        return known if known.keys() & self._appearance.sighted([*known, *self._vouching()]) else {}

    def _anchor(self, images: Images) -> Anchor:
        box, offset = self._main.motion.box, self._gate.scenery.offset
        templates = self._appearance.templates()
        picture, descriptions = DistractorModel(images, templates, box, offset), dict(self._main.descriptions)
        place = box.moved(-offset[0], -offset[1])
        return Anchor(place, self._gate.clock, self._appearance.snapshot(), descriptions, templates, picture)

    def _healthy(self, images: Images) -> Images:
        cameras, box = self._appearance.cameras, self._main.motion.box
        return {name: image for name, image in images.items() if not cameras[name].is_impaired(image, box)}

    def _vouching(self) -> list[str]:
        """The cameras that have nothing new in this frame, and saw the target a moment ago."""
        vouched = self._vouched if self._states.state is TrackState.TRACKING else {}
        return [name for name, time in vouched.items() if name not in self._images and self._gate.clock - time < _HOLD]

    def first_result(self) -> TrackResult:
        weights = {name: (name in self._vouched) / len(self._vouched) for name in self._appearance.cameras}
        return TrackResult(self.box, 1.0, TrackState.TRACKING, NO_RESPONSE, weights)

    def _result(self, candidate: Candidate | None, settings: CommonSettings) -> TrackResult:
        weights = dict.fromkeys(self._appearance.cameras, 0.0)
        box, state = self.box, self._states.state
        confidence = min(self._main.confidence, self._review.likelihood if self._review else 1.0)
        if state is not TrackState.TRACKING:  # The confidence never says more than the state does.
            confidence = min(confidence, _JUST_UNDER * settings.uncertain_below)
        if candidate is None:
            return TrackResult(box, confidence, state, np.zeros((settings.cells,) * 2, np.float32), weights)
        weights.update({camera: seen.weight for camera, seen in candidate.cameras.items()})
        convergence = None
        if stats := max(candidate.cameras.values(), key=lambda seen: seen.weight).solver_stats:
            loss, multiplier_change, relative_change, iterations, tikhonov_weight = stats
            convergence = Convergence(loss, multiplier_change, relative_change, round(iterations), tikhonov_weight)
        predicted_iou = candidate.score if candidate.descriptions else None
        return TrackResult(box, confidence, state, candidate.response, weights, convergence, predicted_iou)
