"""Where the target is, how large, and where it is heading."""

import math

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair

_MIN_SIZE = 2.0
_PREDICTED_SHARE = 0.7
_JOLT = 0.2  # target sizes
# Seconds in which the velocity follows the measurements, and in which it dies away without any.
_VELOCITY_TIME, _COASTING_TIME = 0.094, 0.32


class Motion:
    """velocity: the target's own, over the scenery. It is in pixels a second, along x and y.

    Each `interval` is the seconds since the last frame.
    """

    def __init__(self, box: Box, velocity: Pair = (0.0, 0.0)) -> None:
        self.box, self.velocity = box, velocity
        self._smallest = min(box.width, _MIN_SIZE), min(box.height, _MIN_SIZE)
        self._panning = (0.0, 0.0)  # the scenery's velocity

    @property
    def image_velocity(self) -> Pair:
        return self.velocity[0] + self._panning[0], self.velocity[1] + self._panning[1]

    def pan(self, shift: Pair, interval: float) -> None:
        """The scenery has moved by `shift`, and the target with it."""
        self.box, self._panning = self.box.moved(*shift), _followed(self._panning, shift, interval)

    def predicted(self, interval: float) -> Box:
        """Short of where it is heading in the image, so that a camera that follows it leaves it in place."""
        (own_x, own_y), (x, y), short = self.velocity, self.image_velocity, 1 - _PREDICTED_SHARE
        return self.box.moved(interval * (own_x - short * x), interval * (own_y - short * y))

    def gliding(self, interval: float) -> Box:
        """The prediction on a frame on which the scenery's shift is not measured."""
        return self.box.moved(*(_PREDICTED_SHARE * interval * each for each in self.image_velocity))

    def jolt(self, shift: Pair, interval: float) -> Pair:
        """What the scenery's shift has beyond its usual one, if that is much for a target of this size."""
        x, y = (now - interval * usual for now, usual in zip(shift, self._panning, strict=True))
        return (x, y) if math.hypot(x, y) > _JOLT * math.sqrt(self.box.area) else (0.0, 0.0)

    def move_to(self, box: Box, interval: float) -> None:
        (x, y), (last_x, last_y) = box.centre, self.box.centre
        self.velocity = _followed(self.velocity, (x - last_x, y - last_y), interval)
        self._place(box)

    def jump_to(self, box: Box) -> None:
        self._place(box)
        self.velocity = (0.0, 0.0)

    def coast(self, interval: float) -> None:
        decay, (along_x, along_y) = math.exp(-interval / _COASTING_TIME), self.velocity
        self.box = self.box.moved(interval * along_x, interval * along_y)
        self.velocity = decay * along_x, decay * along_y

    def keep_within(self, bounds: Box) -> None:
        (x, y), largest = self.box.centre, 2 * max(bounds.width, bounds.height)
        x, y = min(max(x, bounds.x), bounds.x + bounds.width), min(max(y, bounds.y), bounds.y + bounds.height)
        self.box = Box.from_centre(x, y, min(self.box.width, largest), min(self.box.height, largest))

    def _place(self, box: Box) -> None:
        width, height = self._smallest
        self.box = box.resized(max(box.width, width), max(box.height, height))


def _followed(velocity: Pair, step: Pair, interval: float) -> Pair:
    rate, (along_x, along_y) = 1 - math.exp(-interval / _VELOCITY_TIME), velocity
    return along_x + rate * (step[0] / interval - along_x), along_y + rate * (step[1] / interval - along_y)
