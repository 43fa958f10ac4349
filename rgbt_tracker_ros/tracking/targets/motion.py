"""Where the target is, how large, and where it is heading."""

import math

from rgbt_tracker_ros.tracking.box import Box

_MIN_SIZE = 2.0
_PREDICTED_SHARE = 0.7
# Seconds in which the velocity follows the measurements, and in which it dies away without any.
_VELOCITY_TIME, _COASTING_TIME = 0.094, 0.32


class Motion:
    """velocity: pixels a second, along x and y. Each `interval` is the seconds since the last frame."""

    def __init__(self, box: Box) -> None:
        self.box, self.velocity = box, (0.0, 0.0)
        self._smallest = min(box.width, _MIN_SIZE), min(box.height, _MIN_SIZE)

    def predicted(self, interval: float) -> Box:
        return self._ahead(_PREDICTED_SHARE * interval)

    def move_to(self, box: Box, interval: float) -> None:
        rate = 1 - math.exp(-interval / _VELOCITY_TIME)
        (x, y), (last_x, last_y), (along_x, along_y) = box.centre, self.box.centre, self.velocity
        self.jump_to(box)
        self.velocity = (
            along_x + rate * ((x - last_x) / interval - along_x),
            along_y + rate * ((y - last_y) / interval - along_y),
        )

    def jump_to(self, box: Box) -> None:
        width, height = self._smallest
        self.box, self.velocity = box.resized(max(box.width, width), max(box.height, height)), (0.0, 0.0)

    def coast(self, interval: float) -> None:
        decay = math.exp(-interval / _COASTING_TIME)
        self.box, self.velocity = self._ahead(interval), (decay * self.velocity[0], decay * self.velocity[1])

    def keep_within(self, bounds: Box) -> None:
        (x, y), largest = self.box.centre, 2 * max(bounds.width, bounds.height)
        x, y = min(max(x, bounds.x), bounds.x + bounds.width), min(max(y, bounds.y), bounds.y + bounds.height)
        self.box = Box.from_centre(x, y, min(self.box.width, largest), min(self.box.height, largest))

    def _ahead(self, seconds: float) -> Box:
        return self.box.moved(seconds * self.velocity[0], seconds * self.velocity[1])
