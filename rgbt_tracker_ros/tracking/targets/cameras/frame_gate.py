"""Choosing the images of a frame that can say something new about the target."""

from collections.abc import Mapping

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage, Images
from rgbt_tracker_ros.tracking.targets.cameras.camera_state import CameraState
from rgbt_tracker_ros.tracking.targets.cameras.image_faults import MAX_SHUTTER_SECONDS
from rgbt_tracker_ros.tracking.targets.cameras.scenery import Scenery
from rgbt_tracker_ros.tracking.targets.motion import Motion

# Seconds. An image this much older than the other camera's would pull the box back.
_MAX_LAG = 0.08
_USUAL_INTERVAL = 1 / 30
_MAX_INTERVAL = 0.5
_SIGHTED = 0.5
_MAX_SLIP, _NOISY_SLIP = 0.5, 6.0  # In target sizes; and pixels, which the measure may be off by.


class FrameGate:
    """clock: seconds since the start, by the stamps where they run steadily and at their usual rate where not.

    interval: the clock's last step.
    frozen: whether the last frame had images, and all were repeats. dead: that has lasted too long for a shutter.
    """

    def __init__(self, cameras: Mapping[str, CameraState]) -> None:
        self._cameras = cameras
        self._stamp: float | None = None
        self.scenery = Scenery()
        self.interval = self._usual_interval = _USUAL_INTERVAL
        self.clock = self._changed_at = 0.0
        self.frozen = self.dead = False

    def admit(self, frame: Frame, motion: Motion) -> Images:
        arrays = frame.images(self._cameras)
        stamps = {name: stamp for name in arrays if (stamp := frame.stamp(name)) is not None}
        newest = max(stamps.values(), default=None)
        self._advance(newest)

        fresh, repeated, box, (along_x, along_y) = {}, {}, motion.box, motion.image_velocity
        for name, array in arrays.items():
            camera, lag = self._cameras[name], newest - stamps[name] if newest is not None and name in stamps else 0.0
            resent = camera.is_resent(stamps.get(name))
            if lag > _MAX_LAG or (resent and lag > 0):
                continue
            offset = camera.parallax[0] * box.width - along_x * lag, camera.parallax[1] * box.height - along_y * lag
            image = CameraImage(frame, name, array, offset)
            image.negative = camera.negative
            if camera.is_frozen(image, box):
                repeated[name] = image
            else:
                camera.erase_graphics(image, box, self.clock)
                fresh[name] = image
        self._changed_at = self.clock if fresh else self._changed_at
        self.dead = bool(repeated) and self.clock - self._changed_at > MAX_SHUTTER_SECONDS
        # A camera that has never changed may be showing a picture, or a simulation that has yet to start.
        still = not self.dead and not any(self._cameras[name].repeats.has_changed for name in repeated)
        self.frozen = bool(repeated) and not fresh and not still
        return fresh or (repeated if still else {})

    def look_around(self, images: Images, reference: str, box: Box) -> None:
        """Measure how the scenery has moved in the images that were admitted, and undo a switch of polarity."""
        order = sorted(images, key=lambda name: (self._cameras[name].sight < _SIGHTED, name != reference))
        flipped, slips = self.scenery.follow({name: images[name] for name in order})
        if flipped:
            images["thermal"].negative = self._cameras["thermal"].negative = not images["thermal"].negative
        for name, slip in slips.items():
            # It was knocked out of line, and shows the target where the boxes' own camera does not.
            if name != reference and slip > max(_MAX_SLIP * min(box.width, box.height), _NOISY_SLIP):
                self._cameras[name].sight = 0.0

    def _advance(self, stamp: float | None) -> None:
        self.interval = self._usual_interval
        if stamp is not None and self._stamp is not None and 0 < stamp - self._stamp < _MAX_INTERVAL:
            self.interval = stamp - self._stamp
            self._usual_interval += 0.3 * (self.interval - self._usual_interval)
        self.clock += self.interval
        self._stamp = stamp
