"""TRACKING, UNCERTAIN or LOST."""

from rgbt_tracker_ros.tracking.result import TrackState
from rgbt_tracker_ros.tracking.settings import CommonSettings

_ROUNDING = 1e-3  # seconds


class TrackStateMachine:
    """The longer the target is missed, the more it takes to believe in it again."""

    def __init__(self) -> None:
        self.state = TrackState.TRACKING
        self.missed_seconds = 0.0

    def needed(self, settings: CommonSettings) -> float:
        """The confidence at which what lies at the expected place is the target."""
        doubt = min(self.missed_seconds / settings.lost_after_seconds, 1.0)
        return settings.uncertain_below + doubt * max(settings.found_above - settings.uncertain_below, 0)

    def hit(self) -> None:
        self.state, self.missed_seconds = TrackState.TRACKING, 0.0

    def doubt(self) -> None:
        """Nothing new was seen, so nothing was missed."""
        if self.state is TrackState.TRACKING:
            self.state = TrackState.UNCERTAIN

    def miss(self, interval: float, settings: CommonSettings) -> None:
        self.missed_seconds += interval
        lost = self.missed_seconds > settings.lost_after_seconds + _ROUNDING
        self.state = TrackState.LOST if lost else TrackState.UNCERTAIN
