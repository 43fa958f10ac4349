"""Whether to begin again on a better box than the one that was given."""

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.result import TrackState
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images, covering
from rgbt_tracker_ros.tracking.targets.candidate import Candidate
from rgbt_tracker_ros.tracking.targets.confidence.model import ConfidenceModel
from rgbt_tracker_ros.tracking.targets.first_box.emergence import Emergence
from rgbt_tracker_ros.tracking.targets.first_box.parting import Parting
from rgbt_tracker_ros.tracking.targets.motion import Motion

_LIKELY = 0.5
_CERTAIN = 0.9  # To leave a thing that moves for one that stands, which is mostly the scenery behind it.


class FirstBoxReview:
    """likelihood: that what is followed is what was meant. `offset` is always the scenery's."""

    def __init__(self, model: ConfidenceModel, images: Images, box: Box, offset: Pair, time: float) -> None:
        self._model, self.likelihood = model, 1.0
        self._emergence = Emergence(images.get("thermal"), box, offset, time)
        self._parting: Parting | None = Parting(box, offset)
        self._parting.departures(images, box, offset, time)

    def describe(self, candidate: Candidate) -> None:
        if self._parting:
            self._parting.describe(candidate)

    def better(
        self, images: Images, motion: Motion, state: TrackState, offset: Pair, time: float, needed: float
    ) -> Motion | None:
        """All of a target that has come out; or a thing that has left the box, if it has the `needed` likelihood."""
        whole = self._emergence.whole(images.get("thermal"), motion.box, offset, time)
        better = Motion(whole, motion.velocity) if whole and state is TrackState.TRACKING else None
        if better or state is TrackState.LOST:
            self._parting = None
        for departure in self._parting.departures(images, motion.box, offset, time) if self._parting else ():
            likelihood = self._model.weigh(departure)
            if covering(images, departure.box) and likelihood >= max(needed, _LIKELY if departure.moves else _CERTAIN):
                self._parting, self.likelihood = None, likelihood
                return Motion(departure.box, departure.velocity)
        return better
