"""Where the target is, how large, and where it is heading."""

import numpy as np

from rgbt_tracker_ros.tracking.box import Box

_MIN_SIZE = 2.0
_PREDICTED_SHARE = 0.7
_VELOCITY_RATE = 0.3
_COASTING_DECAY = 0.9
_SHAPE_PULL = 0.005


class Motion:
    """centre and size: pixels. velocity: pixels per update. growth: change of log size per update."""

    def __init__(self, box: Box) -> None:
        self.centre, self.size = np.array(box.centre), np.array([box.width, box.height])
        self.velocity = np.zeros(2)
        self.growth = 0.0
        self._smallest = np.minimum(self.size, _MIN_SIZE)
        self._first_aspect = np.log(box.width / box.height)

    @property
    def box(self) -> Box:
        return Box.from_centre(*self.centre.tolist(), *self.size.tolist())

    def predicted(self) -> np.ndarray:
        return self.centre + _PREDICTED_SHARE * self.velocity

    def move_to(self, centre: np.ndarray) -> None:
        self.velocity += _VELOCITY_RATE * (centre - self.centre - self.velocity)
        self.centre = centre

    def jump_to(self, centre: np.ndarray) -> None:
        self.centre, self.velocity = centre, np.zeros(2)

    def coast(self) -> None:
        self.centre = self.centre + self.velocity
        self.velocity *= _COASTING_DECAY

    def resize(self, log_change: np.ndarray) -> None:
        self.growth += 0.1 * (float(log_change.sum()) / 2 - self.growth)
        # Errors of shape add up over a long run unless something pulls them back.
        drift = _SHAPE_PULL * (np.log(self.size[0] / self.size[1]) - self._first_aspect) / 2
        self.size = np.maximum(self.size * np.exp(log_change - (drift, -drift)), self._smallest)

    def keep_within(self, bounds: Box) -> None:
        self.centre = np.minimum(np.maximum(self.centre, (bounds.x, bounds.y)), bounds.corners[2])
        self.size = np.minimum(self.size, 2 * max(bounds.width, bounds.height))
