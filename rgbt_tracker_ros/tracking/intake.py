"""Choosing the images of a frame that can say something new about the target."""

from collections.abc import Mapping

from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.motion import Motion
from rgbt_tracker_ros.tracking.view import Shot, View

# Seconds. An image this much older than the other camera's would pull the box back.
_MAX_LAG = 0.08
_USUAL_INTERVAL = 1 / 30
_MAX_INTERVAL = 0.5


class Intake:
    """clock: seconds since the start, by the stamps where they run steadily and at 30 Hz where they do not.

    frozen: whether the last frame had images, and all were repeats.
    """

    def __init__(self, views: Mapping[str, View]) -> None:
        self._views = views
        self._stamp: float | None = None
        self._interval = _USUAL_INTERVAL
        self.clock = 0.0
        self.frozen = False

    def shots(self, frame: Frame, motion: Motion) -> dict[str, Shot]:
        images = frame.images(self._views)
        stamps = {name: stamp for name in images if (stamp := frame.stamp(name)) is not None}
        newest = max(stamps.values(), default=None)
        self._advance(newest)

        fresh, repeated = {}, {}
        for name, image in images.items():
            view, lag = self._views[name], newest - stamps[name] if newest is not None and name in stamps else 0.0
            resent = view.is_resent(stamps.get(name))
            if lag > _MAX_LAG or (resent and lag > 0):
                continue
            shot = Shot(frame, name, image, view.parallax * motion.size - motion.velocity * (lag / self._interval))
            if view.is_frozen(shot, motion.centre, motion.size):
                repeated[name] = shot
            else:
                fresh[name] = shot
        # Two cameras do not freeze together, and one that never changed shows a picture: the scene is still.
        still = len(repeated) > 1 or not any(self._views[name].has_changed for name in repeated)
        self.frozen = bool(repeated) and not fresh and not still
        return fresh or (repeated if still else {})

    def _advance(self, stamp: float | None) -> None:
        if stamp is not None and self._stamp is not None and 0 < stamp - self._stamp < _MAX_INTERVAL:
            self.clock += stamp - self._stamp
            self._interval += 0.3 * (stamp - self._stamp - self._interval)
        else:
            self.clock += self._interval
        self._stamp = stamp
