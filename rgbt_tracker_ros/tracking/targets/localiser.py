"""Where to look for a target on a frame, and whether the filter alone can answer."""

from dataclasses import replace

import numpy as np

from rgbt_tracker_ros.tracking.box import POINT_AREA, Box
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.runner import Task
from rgbt_tracker_ros.tracking.targets.appearance import Appearance, Place
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images, covering
from rgbt_tracker_ros.tracking.targets.candidate import Candidate
from rgbt_tracker_ros.tracking.targets.region import SearchRegion

# A steady target is clearly seen and hardly changes size; then it keeps this share of its peak, and hardly leaps.
_CLARITY, _GROWTH, _PEAK, _SHIFT = 0.7, 0.03, 0.8, 0.03
# Of the usual peak. A target that waits for the network is followed down to the first, and may rest above the second.
_FAINT_PEAK, _CALM_PEAK = 0.4, 0.7
_PYRAMID_STEP, _PYRAMID_PENALTY = 1.0275, 0.9925
_OFF_CENTRE = 0.1  # Share of the region past which the window has dimmed the target and biased its position.
_JOLT = 0.12  # of the region


class Localiser:
    """steady: the filter may follow on from the network's last answer."""

    def __init__(self, appearance: Appearance) -> None:
        self._appearance, self.steady = appearance, False
        self._last: Candidate | None = None
        self._calm: Candidate | None = None

    def note_learnt(self, candidate: Candidate, settings: CommonSettings) -> None:
        self._last = candidate
        self._calm = candidate if candidate.peak > _CALM_PEAK and candidate.shift < _SHIFT else None
        steady = candidate.clarity > _CLARITY and candidate.growth < _GROWTH
        # A point is so noisy that the filter needs every frame.
        self.steady = steady and candidate.box.area > POINT_AREA and settings.size_search == "network"

    def glide(
        self, images: Images, box: Box, waits: bool, may_rest: bool, settings: CommonSettings
    ) -> Task[Candidate | None]:
        """The filters' answer around the box, if that will do. Less will do while it `waits` for the network's turn.

        If it also `may_rest`, a target that was just found where it was expected is taken to be there again.
        """
        last, steady, self.steady = self._last, self.steady, False
        self._appearance.frames_unlearnt += 1
        steady = steady and last is not None and images.keys() == last.cameras.keys()
        if not images or not (waits or (steady and self._appearance.frames_unlearnt < settings.network_interval)):
            return None
        calm, self._calm = self._calm, None
        if waits and calm and may_rest:
            self.steady = steady
            return replace(calm, box=box, learnt={})
        (quick,) = yield from self._appearance.localise([Place(images, box)], settings, "locate")
        self._calm = quick if quick.peak > _CALM_PEAK and quick.shift < _SHIFT else None
        if last and steady and quick.peak > _PEAK * last.peak and quick.shift < _SHIFT:
            self.steady = True
            return replace(last, box=quick.box, response=quick.response, learnt={})
        return quick if waits and quick.peak > _FAINT_PEAK else None

    def search(
        self, images: Images, expected: Box, unpanned: Box | None, elsewhere: Place | None, settings: CommonSettings
    ) -> Task[tuple[Candidate | None, Candidate | None]]:
        """What lies where the target is expected, if that is in view, and what lies `elsewhere`.

        A target that is TRACKING comes with its `unpanned` place, by its own track through the image. Short of a jolt,
        that is smoother than the scenery's measured shift; and a jolt may be mismeasured.
        """
        if unpanned:
            jolt = np.subtract(expected.centre, unpanned.centre) / SearchRegion.around(expected, settings).extent
            expected, unpanned = (unpanned, None) if abs(jolt).max() < _JOLT else (expected, unpanned)
        pyramid, seeing = settings.size_search == "pyramid", covering(images, expected)
        scales = (1.0, 1 / _PYRAMID_STEP, _PYRAMID_STEP) if pyramid else (1.0,)
        places = [Place(seeing, expected.resized(expected.width * s, expected.height * s)) for s in scales if seeing]
        places += [elsewhere] if elsewhere else []
        candidates = (yield from self._appearance.localise(places, settings)) if places else []
        far = candidates.pop() if elsewhere else None
        if not candidates:
            return None, far
        near = max(candidates, key=lambda each: each.peak * (1 if each is candidates[0] else _PYRAMID_PENALTY))
        if pyramid or (settings.size_search == "off" and near.shift > _OFF_CENTRE):
            (near,) = yield from self._appearance.localise([Place(seeing, near.box)], settings)
        if unpanned and settings.size_search == "network" and (seeing := covering(images, unpanned)):
            (other,) = yield from self._appearance.localise([Place(seeing, unpanned)], settings)
            near = other if other.score > near.score else near
        return near, far
