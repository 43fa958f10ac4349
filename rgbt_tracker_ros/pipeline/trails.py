"""Where each target has lately been, and its colour."""

import colorsys
from collections import deque
from collections.abc import Mapping

_LENGTH = 45  # frames
_GOLDEN_RATIO = 0.618


def colour_of(target_id: int) -> tuple[float, float, float]:
    """Red, green and blue from 0 to 1. Neighbouring ids differ most."""
    return colorsys.hsv_to_rgb((0.55 + target_id * _GOLDEN_RATIO) % 1, 0.7, 1.0)


class Trails(dict[int, deque]):
    def extend(self, points: Mapping[int, tuple[float, ...]]) -> None:
        """A target that has no point loses its trail."""
        for gone in self.keys() - points.keys():
            del self[gone]
        for target_id, point in points.items():
            self.setdefault(target_id, deque(maxlen=_LENGTH)).append(point)
