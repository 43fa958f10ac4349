"""Choosing the images of a frame that can say something new about the target."""

from collections.abc import Mapping

from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage, Images
from rgbt_tracker_ros.tracking.targets.cameras.camera_state import CameraState
from rgbt_tracker_ros.tracking.targets.cameras.image_faults import MAX_SHUTTER_SECONDS
from rgbt_tracker_ros.tracking.targets.motion import Motion

# Seconds. An image this much older than the other camera's would pull the box back.
_MAX_LAG = 0.08
_USUAL_INTERVAL = 1 / 30
_MAX_INTERVAL = 0.5


class FrameGate:
    """clock: seconds since the start, by the stamps where they run steadily and at their usual rate where not.

    interval: the clock's last step.
    frozen: whether the last frame had images, and all were repeats. dead: that has lasted too long for a shutter.
    """

    def __init__(self, cameras: Mapping[str, CameraState]) -> None:
        self._cameras = cameras
        self._stamp: float | None = None
        self.interval = self._usual_interval = _USUAL_INTERVAL
        self.clock = self._changed_at = 0.0
        self.frozen = self.dead = False

    def admit(self, frame: Frame, motion: Motion) -> Images:
        arrays = frame.images(self._cameras)
        stamps = {name: stamp for name in arrays if (stamp := frame.stamp(name)) is not None}
        newest = max(stamps.values(), default=None)
        self._advance(newest)

        fresh, repeated, box, (along_x, along_y) = {}, {}, motion.box, motion.velocity
        for name, array in arrays.items():
            camera, lag = self._cameras[name], newest - stamps[name] if newest is not None and name in stamps else 0.0
            resent = camera.is_resent(stamps.get(name))
            if lag > _MAX_LAG or (resent and lag > 0):
                continue
            offset = camera.parallax[0] * box.width - along_x * lag, camera.parallax[1] * box.height - along_y * lag
            image = CameraImage(frame, name, array, offset)
            if camera.is_frozen(image, box):
                repeated[name] = image
            else:
                fresh[name] = image
        self._changed_at = self.clock if fresh else self._changed_at
        self.dead = bool(repeated) and self.clock - self._changed_at > MAX_SHUTTER_SECONDS
        # A camera that has never changed may be showing a picture, or a simulation that has yet to start.
        still = not self.dead and not any(self._cameras[name].repeats.has_changed for name in repeated)
        self.frozen = bool(repeated) and not fresh and not still
        return fresh or (repeated if still else {})

    def _advance(self, stamp: float | None) -> None:
        self.interval = self._usual_interval
        if stamp is not None and self._stamp is not None and 0 < stamp - self._stamp < _MAX_INTERVAL:
            self.interval = stamp - self._stamp
            self._usual_interval += 0.3 * (self.interval - self._usual_interval)
        self.clock += self.interval
        self._stamp = stamp
