"""How sure the tracker is, and the state that follows from it."""

from dataclasses import dataclass
from typing import NamedTuple

from rgbt_tracker_ros.tracking.result import TrackState
from rgbt_tracker_ros.tracking.settings import CommonSettings

_TYPICAL_RATE = 0.06
_MAX_RATIO = 1.2
# The first frame matches itself better than any later one will.
_FIRST_PEAK_SHARE = 0.7
_FIRST_SIMILARITY = 0.85


class Cues(NamedTuple):
    """Scores that fail differently: the filter's peak, the likeness of the edges and, in colour, of the colours."""

    peak: float = 0.0
    edges: float = 0.0
    colour: float | None = None


@dataclass
class Typical:
    """The usual level of a score on the target."""

    level: float
    count: int = 2

    def ratio(self, score: float) -> float:
        return min(max(score / max(self.level, 1e-3), 0.0), _MAX_RATIO)

    def learn(self, score: float) -> None:
        self.count += 1
        self.level += max(_TYPICAL_RATE, 1 / self.count) * (score - self.level)


class Habit:
    """The usual cues of one filter on one target."""

    def __init__(self, first_peak: float) -> None:
        self.peak, self._edges = Typical(_FIRST_PEAK_SHARE * first_peak), Typical(_FIRST_SIMILARITY)
        self._colour: Typical | None = None

    def confidence(self, cues: Cues) -> float:
        """0 to 1: a weighted geometric mean of each cue over its usual level."""
        shape = min((self.peak.ratio(cues.peak) * self._edges.ratio(cues.edges)) ** 0.5, 1.0)
        if cues.colour is None or self._colour is None:
            return shape
        return min(shape**0.75 * self._colour.ratio(cues.colour) ** 0.4, 1.0)

    def learn(self, cues: Cues) -> None:
        self.peak.learn(cues.peak)
        self._edges.learn(cues.edges)
        if cues.colour:
            self._colour = self._colour or Typical(cues.colour)
            self._colour.learn(cues.colour)


class Judge:
    """TRACKING, UNCERTAIN or LOST. The longer the target is missed, the more it takes to believe in it again."""

    def __init__(self) -> None:
        self.state = TrackState.TRACKING
        self.misses = 0

    def needed(self, settings: CommonSettings) -> float:
        """The confidence at which what lies at the expected place is the target."""
        doubt = min(self.misses / settings.lost_after, 1.0)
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
