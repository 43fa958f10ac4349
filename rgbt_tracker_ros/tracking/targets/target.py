"""The life of one target: followed, doubted, lost and found."""

from collections.abc import Sequence

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.result import Convergence, TrackResult, TrackState
from rgbt_tracker_ros.tracking.runner import StepRunner
from rgbt_tracker_ros.tracking.targets.appearance import Appearance
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images, covering, frame_bounds, joint_bounds
from rgbt_tracker_ros.tracking.targets.cameras.frame_gate import FrameGate
from rgbt_tracker_ros.tracking.targets.candidate import Candidate
from rgbt_tracker_ros.tracking.targets.motion import Motion
from rgbt_tracker_ros.tracking.targets.recovery.distractors import DistractorModel
from rgbt_tracker_ros.tracking.targets.recovery.redetector import Redetector
from rgbt_tracker_ros.tracking.targets.state_machine import TrackStateMachine

# Seconds for which a camera that saw the target vouches for it; longer than a 9 Hz camera's period.
_HOLD = 0.15
_PYRAMID_STEP, _PYRAMID_PENALTY = 1.0275, 0.9925
_OFF_CENTRE = 0.1  # Share of the region past which the window has dimmed the target and biased its position.
# A leap of this share of the region, or a fall of confidence this large, may be a change of target.
_LEAP, _SLUMP = 0.06, 0.15
_FOLLOW_ABOVE = 0.25  # While UNCERTAIN, a candidate this confident is a better guess than coasting.
_LIKELY = 0.5  # One this confident is followed even when LOST, and gives the size.
_JUST_UNDER = 0.99
_SHORT_GAP = 0.11  # Missed seconds over which the velocity still holds.
_PICTURE_INTERVAL, _PICTURE_ABOVE = 0.52, 0.85  # Seconds between pictures of the surroundings, and their confidence.


class Target:
    def __init__(
        self, runner: StepRunner, cameras: Sequence[str], frame: Frame, box: Box, settings: CommonSettings
    ) -> None:
        self._motion = Motion(box := _visible_box(frame, cameras, box))
        self._appearance = Appearance(runner, cameras, frame.reference, box)
        self._gate = FrameGate(self._appearance.cameras)
        self._states = TrackStateMachine()
        self._redetector: Redetector | None = None
        self._confidence = 1.0
        images = covering(self._gate.admit(frame, self._motion), box)
        if not images:
            raise ValueError("the box is in no camera's current image")
        images = self._healthy(images) or images
        self._appearance.start(images, box, settings)
        self._distractors, self._pictured_at = DistractorModel(images, box), self._gate.clock
        self._vouched = dict.fromkeys(images, self._gate.clock)

    def update(self, frame: Frame, settings: CommonSettings) -> TrackResult:
        motion, states = self._motion, self._states
        images = self._gate.admit(frame, motion)
        known = {camera: image for camera, image in images.items() if camera in self._appearance.known}
        expected = motion.predicted(self._gate.interval) if settings.motion_prediction else motion.box
        proposed = self._redetector.propose(known) if self._redetector and known else None
        near, far = self._localise(known, expected, proposed, settings)
        score = self._score(near) if near and settings.detect_loss else 0.0
        if near and (not settings.detect_loss or score >= states.needed(settings)):
            self._accept(near, images, settings, jumped=states.missed_seconds > _SHORT_GAP)
        elif self._is_vouched_for(known) and states.state is TrackState.TRACKING:
            motion.coast(self._gate.interval)
        elif self._gate.frozen:
            self._confidence = 0.0
            states.doubt(lost=self._gate.dead)
        elif self._miss(near, score, far, known, settings) and far:
            self._accept(near := far, images, settings, jumped=True)
        if images:
            motion.keep_within(joint_bounds(images))
        return self._result(near, settings)

    def _localise(
        self, images: Images, expected: Box, proposed: Box | None, settings: CommonSettings
    ) -> tuple[Candidate | None, Candidate | None]:
        """What lies at the expected place and at the proposed one, where they are in view."""
        pyramid = settings.size_search == "pyramid"
        seeing, seeing_proposed = covering(images, expected), covering(images, proposed) if proposed else {}
        scales = (1.0, 1 / _PYRAMID_STEP, _PYRAMID_STEP) if pyramid else (1.0,)
        places = [(seeing, expected.resized(expected.width * s, expected.height * s), False) for s in scales if seeing]
        if proposed and seeing_proposed:
            places.append((seeing_proposed, proposed, True))
        candidates = self._appearance.localise(places, settings) if places else []
        far = candidates.pop() if seeing_proposed else None
        if not candidates:
            return None, far
        near = max(candidates, key=lambda each: each.peak * (1 if each is candidates[0] else _PYRAMID_PENALTY))
        if pyramid or (settings.size_search == "off" and near.shift > _OFF_CENTRE):
            (near,) = self._appearance.localise([(seeing, near.box, False)], settings)
        return near, far

    def _score(self, candidate: Candidate) -> float:
        """Its confidence, after a check for look-alikes if the track may have changed hands."""
        in_doubt = (
            self._states.missed_seconds or candidate.shift > _LEAP or candidate.confidence < self._confidence - _SLUMP
        )
        if in_doubt and candidate.confidence >= _LIKELY:
            return max(self._distractors.score(candidate), 0.0)
        return candidate.confidence

    def _accept(self, candidate: Candidate, images: Images, settings: CommonSettings, jumped: bool) -> None:
        motion, appearance, clock = self._motion, self._appearance, self._gate.clock
        appearance.update(candidate, self._gate.interval, settings)
        if jumped:
            motion.jump_to(candidate.box)
        else:
            motion.move_to(candidate.box, self._gate.interval)
        unknown = {name: image for name, image in images.items() if name not in appearance.known}
        if newcomers := self._healthy(covering(unknown, motion.box)):
            appearance.start(newcomers, motion.box, settings)
        for camera, seen in candidate.cameras.items():
            if seen.confidence >= settings.uncertain_below:
                self._vouched[camera] = clock
        sure = candidate.confidence >= _PICTURE_ABOVE and not self._states.missed_seconds
        if sure and clock - self._pictured_at >= _PICTURE_INTERVAL:
            self._distractors, self._pictured_at = DistractorModel(images, motion.box), clock
        self._confidence, self._redetector = candidate.confidence, None
        self._states.hit()

    def _miss(
        self, near: Candidate | None, score: float, far: Candidate | None, images: Images, settings: CommonSettings
    ) -> bool:
        """Go on with the best guess. Returns whether `far` is the target."""
        motion, states, interval, last = self._motion, self._states, self._gate.interval, self._motion.box
        states.miss(interval, settings)
        # The confidence never says more than the state does.
        self._confidence = min(score, _JUST_UNDER * settings.uncertain_below)
        uncertain = states.state is TrackState.UNCERTAIN
        if near and score >= (_FOLLOW_ABOVE if uncertain else _LIKELY):
            if near.clarity:  # It may only have changed, so it is learnt as far as the step's gate allows.
                self._appearance.update(near, 0.0, settings)
            motion.move_to(near.box if score >= _LIKELY else near.box.resized(last.width, last.height), interval)
        else:
            motion.coast(interval)
        if not images or not settings.detect_loss:
            return False
        self._redetector = self._redetector or Redetector(
            self._appearance, self._distractors, last, joint_bounds(images)
        )
        return self._redetector.confirms(far, motion.box, score * uncertain, states.missed_seconds, settings)

    def _healthy(self, images: Images) -> Images:
        cameras, box = self._appearance.cameras, self._motion.box
        return {name: image for name, image in images.items() if not cameras[name].is_impaired(image, box)}

    def _is_vouched_for(self, images: Images) -> bool:
        """Whether a camera that has nothing new in this frame saw the target a moment ago."""
        return any(self._gate.clock - time < _HOLD for camera, time in self._vouched.items() if camera not in images)

    def _result(self, candidate: Candidate | None, settings: CommonSettings) -> TrackResult:
        weights = dict.fromkeys(self._appearance.cameras, 0.0)
        box, state = self._motion.box, self._states.state
        if candidate is None:
            return TrackResult(box, self._confidence, state, np.zeros((settings.cells,) * 2, np.float32), weights)
        weights.update({camera: seen.weight for camera, seen in candidate.cameras.items()})
        convergence = None
        if stats := max(candidate.cameras.values(), key=lambda seen: seen.weight).solver_stats:
            loss, multiplier_change, relative_change, iterations, tikhonov_weight = stats
            convergence = Convergence(loss, multiplier_change, relative_change, round(iterations), tikhonov_weight)
        predicted_iou = candidate.score if settings.size_search == "network" else None
        return TrackResult(box, self._confidence, state, candidate.response, weights, convergence, predicted_iou)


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
