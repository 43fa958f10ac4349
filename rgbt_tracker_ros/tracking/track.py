"""The life of one target: followed, doubted, lost and found."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from rgbt_tracker_ros.tracking.appearance import Appearance
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.confidence import Judge
from rgbt_tracker_ros.tracking.correlator import Correlator
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.intake import Intake
from rgbt_tracker_ros.tracking.motion import Motion
from rgbt_tracker_ros.tracking.recovery import SUSPECT, Recovery
from rgbt_tracker_ros.tracking.region import Region
from rgbt_tracker_ros.tracking.result import Convergence, TrackResult, TrackState
from rgbt_tracker_ros.tracking.settings import CommonSettings
from rgbt_tracker_ros.tracking.sighting import Sighting
from rgbt_tracker_ros.tracking.surroundings import Surroundings
from rgbt_tracker_ros.tracking.view import Shot

# Seconds for which a camera that saw the target vouches for it; longer than a 9 Hz camera's period.
_HOLD = 0.15
_PYRAMID_STEP = 1.0275
_PYRAMID_PENALTY = 0.9925
_OFF_CENTRE = 0.1  # Share of the region past which the window has dimmed the target and biased its position.
# A leap of this many target sizes, or a fall of confidence this large, may be a change of target.
_LEAP, _SLUMP = 0.25, 0.15
_FOLLOW_ABOVE = 0.25  # While UNCERTAIN, a sighting this confident is a better guess than coasting.
_LIKELY = 0.5  # One this confident is followed even when LOST, and gives the size while UNCERTAIN.
_JUST_UNDER = 0.99
_SHORT_GAP = 3  # Missed frames over which the velocity still holds.
_PICTURE_INTERVAL, _PICTURE_ABOVE = 16, 0.85  # Frames between pictures of the surroundings, and their confidence.


class Track:
    def __init__(self, correlators: Sequence[Correlator], frame: Frame, box: Box, settings: CommonSettings) -> None:
        cameras = [camera for correlator in correlators for camera in correlator.cameras]
        self._motion = motion = Motion(_visible_box(frame, cameras, box))
        self._appearance = Appearance(correlators, Region(motion.size, settings), frame.reference)
        self._intake = Intake(self._appearance.views)
        self._judge = Judge()
        self._recovery: Recovery | None = None
        self._confidence = 1.0
        shots = self._covering(self._intake.shots(frame, motion), motion.centre)
        if not shots:
            raise ValueError("the box is in no camera's current image")
        self._appearance.start(shots, motion.centre, motion.size, settings)
        self._surroundings = Surroundings(shots, motion.centre, motion.size)
        self._picture_age = 2  # So that pictures fall between the frames that solve the filters.
        self._vouched = dict.fromkeys(shots, self._intake.clock)

    def update(self, frame: Frame, settings: CommonSettings) -> TrackResult:
        motion = self._motion
        shots = self._intake.shots(frame, motion)
        known = {camera: shot for camera, shot in shots.items() if camera in self._appearance.known}
        expected = motion.predicted() if settings.motion_prediction else motion.centre
        sighting = self._look(known, settings, expected, motion.size)
        belief = self._belief(sighting, expected) if sighting and settings.detect_loss else 0.0
        if sighting and (not settings.detect_loss or belief >= self._needed(settings)):
            self._accept(sighting, shots, settings, jumped=self._judge.misses > _SHORT_GAP)
        elif self._is_vouched_for(known) and self._judge.state is TrackState.TRACKING:
            motion.coast()
        elif self._intake.frozen:
            self._confidence = 0.0
            self._judge.doubt()
        else:
            sighting = self._look_elsewhere(sighting, belief, known, settings)
        if shots:
            motion.keep_within(_bounds(shots))
        return self._result(sighting)

    def _look(
        self, shots: Mapping[str, Shot], settings: CommonSettings, centre: np.ndarray, size: np.ndarray
    ) -> Sighting | None:
        shots, look = self._covering(shots, centre), self._appearance.look
        if not shots:
            return None
        sighting = look(shots, centre, size, settings)
        if settings.size_search == "pyramid":
            others = [look(shots, centre, size * scale, settings) for scale in (1 / _PYRAMID_STEP, _PYRAMID_STEP)]
            best = max(others, key=lambda other: other.peak)
            sighting = best if best.peak * _PYRAMID_PENALTY > sighting.peak else sighting
        elif abs(sighting.displacement).max() < _OFF_CENTRE * settings.cells:
            return sighting
        return look(shots, sighting.centre, sighting.size, settings)

    def _needed(self, settings: CommonSettings) -> float:
        needed = self._judge.needed(settings)
        return min(needed, self._recovery.bar(settings)) if self._recovery else needed

    def _belief(self, sighting: Sighting, expected: np.ndarray) -> float:
        """Its confidence, after a check for look-alikes wherever the track may have changed hands."""
        leap = abs((sighting.centre - expected) / sighting.size).max() > _LEAP
        in_doubt = self._judge.misses or leap or sighting.confidence < self._confidence - _SLUMP
        if in_doubt and sighting.confidence >= _LIKELY:
            return max(self._surroundings.belief(sighting), 0.0)
        return sighting.confidence

    def _accept(self, sighting: Sighting, shots: Mapping[str, Shot], settings: CommonSettings, jumped: bool) -> None:
        motion, appearance = self._motion, self._appearance
        step = appearance.measure_size(sighting, motion.growth) if settings.size_search == "separate" else np.zeros(4)
        appearance.learn(sighting, shots, step, settings)
        (motion.jump_to if jumped else motion.move_to)(sighting.centre)
        motion.resize(step[:2] + np.log(sighting.size / motion.size))
        if newcomers := self._covering({name: shots[name] for name in shots.keys() - appearance.known}, motion.centre):
            appearance.start(newcomers, motion.centre, motion.size, settings)
        for opinion in sighting.opinions:
            if opinion.confidence >= settings.uncertain_below:
                self._vouched.update(dict.fromkeys(opinion.glimpses, self._intake.clock))
        self._picture_age += 1
        if self._picture_age >= _PICTURE_INTERVAL and sighting.confidence >= _PICTURE_ABOVE and not self._judge.misses:
            self._surroundings, self._picture_age = Surroundings(shots, motion.centre, motion.size), 0
        self._confidence, self._recovery = sighting.confidence, None
        self._judge.hit()

    def _look_elsewhere(
        self, near: Sighting | None, belief: float, shots: Mapping[str, Shot], settings: CommonSettings
    ) -> Sighting | None:
        self._judge.miss(settings)
        # The score never says more than the state does.
        self._confidence = min(belief, _JUST_UNDER * settings.uncertain_below)
        uncertain = self._judge.state is TrackState.UNCERTAIN
        if near and belief >= (_FOLLOW_ABOVE if uncertain else _LIKELY):
            self._motion.move_to(near.centre)
            if uncertain and belief >= max(_LIKELY, near.confidence - SUSPECT) and settings.size_search == "separate":
                self._motion.resize(self._appearance.measure_size(near, self._motion.growth)[:2])
        else:
            self._motion.coast()
        if not shots or not settings.detect_loss:
            return near
        self._recovery = self._recovery or Recovery(self._appearance, self._surroundings, self._motion, _bounds(shots))
        found = self._recovery.step(shots, partial(self._look, shots, settings), belief, uncertain, settings)
        if found:
            self._accept(found, shots, settings, jumped=True)
        return found or near

    def _covering(self, shots: Mapping[str, Shot], centre: np.ndarray) -> dict[str, Shot]:
        """The cameras that have most of a box at `centre` in view, or else those that have any of it."""
        shares = {camera: shot.visible_share(centre, self._motion.size) for camera, shot in shots.items()}
        enough = 0.7 * max(shares.values(), default=0.0)
        return {camera: shots[camera] for camera, share in shares.items() if share > enough}

    def _is_vouched_for(self, shots: Mapping[str, Shot]) -> bool:
        """Whether a camera that has nothing new in this frame saw the target a moment ago."""
        return any(self._intake.clock - time < _HOLD for camera, time in self._vouched.items() if camera not in shots)

    def _result(self, sighting: Sighting | None) -> TrackResult:
        weights, cells = dict.fromkeys(self._appearance.views, 0.0), self._appearance.region.cells
        box, state = self._motion.box, self._judge.state
        if sighting is None:
            return TrackResult(box, self._confidence, state, np.zeros((cells, cells), np.float32), weights)
        for opinion in sighting.opinions:
            weights.update(dict.fromkeys(opinion.glimpses, opinion.share / len(opinion.glimpses)))
        convergence = None
        if figures := max(sighting.opinions, key=lambda opinion: opinion.share).figures:
            loss, multiplier_change, relative_change, iterations, tikhonov_weight = figures
            convergence = Convergence(loss, multiplier_change, relative_change, int(iterations), tikhonov_weight)
        return TrackResult(box, self._confidence, state, sighting.response, weights, convergence)


def _bounds(shots: Mapping[str, Shot]) -> Box:
    return Box.around(corner for shot in shots.values() for corner in shot.bounds.corners[::2])


def _visible_box(frame: Frame, cameras: Sequence[str], box: Box) -> Box:
    """The box; or its part in the image, where that is less than half and the rest would be made-up pixels."""
    images = frame.images(cameras)
    bounds = _bounds({camera: Shot(frame, camera, image, np.zeros(2)) for camera, image in images.items()})
    inside = box.intersection(bounds)
    if inside is None:
        raise ValueError(
            f"the box {box.x:g}, {box.y:g}, {box.width:g}, {box.height:g} is wholly outside "
            f"the {bounds.width:.0f} x {bounds.height:.0f} image"
        )
    if min(inside.width, inside.height) < 1:
        raise ValueError(f"the box covers {inside.width:g} x {inside.height:g} pixels; it needs at least 1 x 1")
    return box if inside.area >= box.area / 2 else inside
