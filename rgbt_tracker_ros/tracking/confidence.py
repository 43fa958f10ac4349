"""How sure the tracker is, and the state that follows from it."""

from rgbt_tracker_ros.tracking.knobs import K
from rgbt_tracker_ros.tracking.result import TrackState
from rgbt_tracker_ros.tracking.settings import CommonSettings


class Typical:
    """The usual level of a score on the target. It starts from the first frame's match with itself."""

    def __init__(self, first: float) -> None:
        self.level, self._count = max(first, 1e-3), 2

    def ratio(self, score: float) -> float:
        return min(max(score / self.level, 0.0), 1.2)

    def learn(self, score: float) -> None:
        self._count += 1
        self.level = max(self.level + max(K.get("typ", 0.03), 1 / self._count) * (score - self.level), 1e-3)


def confidence(peak_ratio: float, similarity_ratio: float) -> float:
    """0 to 1, from two cues that fail differently: the filter's peak and the likeness of the edges."""
    return min(peak_ratio ** K.get("cp", 0.5) * similarity_ratio ** K.get("cs", 0.5), 1.0)


class Judge:
    """TRACKING, UNCERTAIN or LOST. The longer the target is missed, the more it takes to believe in it again."""

    def __init__(self) -> None:
        self.state = TrackState.TRACKING
        self.misses = 0

    def needed(self, settings: CommonSettings) -> float:
        """The confidence at which what lies at the expected place is the target."""
        doubt = min(self.misses / settings.lost_after, 1.0) * K.get("doubt", 1.0)
        return settings.uncertain_below + doubt * max(settings.found_above - settings.uncertain_below, 0)

    def hit(self) -> None:
        self.state, self.misses = TrackState.TRACKING, 0

    def doubt(self) -> None:
        """Nothing new was seen, so nothing was missed."""
        if self.state is TrackState.TRACKING:
            self.state = TrackState.UNCERTAIN

    def miss(self, settings: CommonSettings) -> None:
        self.misses += 1
        self.state = TrackState.LOST if self.misses > settings.lost_after else TrackState.UNCERTAIN
