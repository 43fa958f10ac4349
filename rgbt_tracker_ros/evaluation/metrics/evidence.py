"""How far a figure can be trusted: a jackknife over sequences, or over stretches of time where sequences are few.

Neighbouring frames hold or lose a target together, so they are never counted as separate evidence.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

LEAST_PARTS, _MOST_PARTS = 5, 20
_STRETCH_FRAMES, _STRETCH_LABELS = 30, 4  # The least of a stretch: frames from end to end, and frames scored.
_MOST_CORRELATION = 0.8
_LEAST_GAIN = {"eao": 0.001}  # and 0.1 for figures in percent: less is rounding

Selection = dict[int, np.ndarray]  # for some of the sequences, by their place, which frames count


class Parts:
    """Groups of frames that are nearly independent. `scored` says of each frame of each sequence whether it counts."""

    def __init__(self, scored: Sequence[np.ndarray], whole_sequences: bool = False) -> None:
        self._scored = {index: frames for index, frames in enumerate(scored) if frames.any()}
        self._in_time = len(self._scored) < LEAST_PARTS and not whole_sequences
        self._owners: dict[int, np.ndarray] = {}  # each frame's part
        self._count = 0
        for place, (index, frames) in enumerate(self._scored.items()):
            numbers, own = np.flatnonzero(frames), np.full(len(frames), place % _MOST_PARTS)
            if self._in_time:
                room = len(numbers) // _STRETCH_LABELS, int(np.ptp(numbers) + 1) // _STRETCH_FRAMES
                stretches = np.array_split(numbers, max(min(*room, _MOST_PARTS // 2), 1))
                own = self._count + np.searchsorted([each[0] for each in stretches[1:]], range(len(frames)), "right")
            self._owners[index], self._count = own, max(self._count, int(own.max()) + 1)

    def leaving_out(self, unscored: bool = False) -> Iterator[Selection]:
        """All but one part, for each part; nothing if they are too few. Frames that are `unscored` may be kept in."""
        for part in range(self._count if self._count >= LEAST_PARTS else 0):
            rest = {index: (own != part) & (unscored | self._scored[index]) for index, own in self._owners.items()}
            yield {index: frames for index, frames in rest.items() if frames.any()}

    def margin(self, rests: Sequence[float]) -> float:
        """Half of the 95% interval of a figure, from its value on each of `leaving_out`."""
        return jackknife_margin(rests, self._in_time)


def jackknife_margin(rests: Sequence[float], in_time: bool = False) -> float:
    """Infinite from too few parts. Parts that follow each other `in_time` count for less the more alike they are."""
    if (count := len(rests)) < LEAST_PARTS or not np.isfinite(rests).all():
        return math.inf
    gaps = np.subtract(rests, np.mean(rests))
    squares = float(gaps @ gaps)
    correlation = min(max(float(gaps[1:] @ gaps[:-1]) / squares, 0), _MOST_CORRELATION) if in_time and squares else 0
    variance = squares * (count - 1) / count * (1 + correlation) / (1 - correlation)
    return float(stdtrit(count - 1, 0.975)) * math.sqrt(variance)


def interval_text(value: float, margin: float, least: float, most: float, decimals: int) -> str:
    """As ±margin; or as its ends, where that would reach past what the figure can be."""
    if least <= value - margin and value + margin <= most:
        return f"±{margin:.{decimals}f}"
    return f"({max(value - margin, least):.{decimals}f} to {min(value + margin, most):.{decimals}f})"


@dataclass(frozen=True)
class Comparison:
    """gain: one tracker's figure less the other's, on the same frames. margin: half of its 95% interval."""

    figure: str
    gain: float
    margin: float
    frames: int
    sequences: int
    identical: bool = False

    @property
    def verdict(self) -> str:
        """Whether the first is "better" or "worse", or else "cannot tell"."""
        if self.identical or not abs(self.gain) > max(self.margin, _LEAST_GAIN.get(self.figure, 0.1)):
            return "cannot tell"
        return "better" if self.gain > 0 else "worse"

    def as_json(self) -> dict[str, Any]:
        unknown = {name: None for name in ("gain", "margin") if not math.isfinite(getattr(self, name))}
        return asdict(self) | unknown | {"verdict": self.verdict}

    def __str__(self) -> str:
        if not self.frames:
            return f"{self.verdict}. No frame was scored for both."
        decimals, most = (3, 1) if self.figure == "eao" else (1, 100)
        margin = interval_text(self.gain, self.margin, -most, most, decimals) if math.isfinite(self.margin) else "±?"
        return (
            f"{self.verdict}. The {self.figure} differs by {self.gain:+.{decimals}f} {margin}, on {self.frames} "
            f"frames of {self.sequences} sequence{'s' * (self.sequences != 1)}."
            + " Their settings and weights are the same."
            * self.identical
        )
