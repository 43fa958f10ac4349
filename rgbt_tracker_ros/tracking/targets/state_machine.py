"""TRACKING, UNCERTAIN or LOST."""

from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.result import TrackState
from rgbt_tracker_ros.tracking.targets.cameras.image_faults import MAX_SHUTTER_SECONDS

_ROUNDING = 1e-3  # seconds
# What has been learnt in doubt for so many seconds looks familiar whatever it is, and needs this confidence.
_LONG_DOUBT, _AFTER_LONG_DOUBT = 2.5, 0.9


class TrackStateMachine:
    """The longer the target is missed, the more it takes to believe in it again."""

    def __init__(self) -> None:
        self.state = TrackState.TRACKING
        self.missed_seconds = 0.0
        self.trial_seconds = 0.0  # of those, in which the box was learnt all the same

    def needed(self, settings: CommonSettings, searched: bool) -> float:
        """The confidence for TRACKING. `searched` is for a box that was found away from the expected place."""
        if self.trial_seconds > _LONG_DOUBT and not searched:
            return max(settings.found_above, _AFTER_LONG_DOUBT)
        doubt = 1.0 if searched else min(self.missed_seconds / settings.lost_after_seconds, 1.0)
        return settings.uncertain_below + doubt * (settings.found_above - settings.uncertain_below)

    def hit(self) -> None:
        self.state, self.missed_seconds, self.trial_seconds = TrackState.TRACKING, 0.0, 0.0

    def doubt(self, lost: bool) -> None:
        """Nothing new was seen, so nothing was missed, unless it has been so long that the target is `lost`."""
        if lost:
            self.state, self.missed_seconds = TrackState.LOST, max(self.missed_seconds, MAX_SHUTTER_SECONDS)
        elif self.state is TrackState.TRACKING:
            self.state = TrackState.UNCERTAIN

    def miss(self, interval: float, possible: bool, settings: CommonSettings) -> None:
        self.missed_seconds += interval
        lost = self.missed_seconds > settings.lost_after_seconds + _ROUNDING and not possible
        self.state = TrackState.LOST if lost else TrackState.UNCERTAIN
