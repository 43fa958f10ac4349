"""Choosing the images of a frame that can say something new. All targets share this."""

from collections.abc import Collection, Sequence

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage, Images
from rgbt_tracker_ros.tracking.targets.cameras.image_faults import MAX_SHUTTER_SECONDS, RepeatDetector
from rgbt_tracker_ros.tracking.targets.cameras.scenery import Scenery

# Seconds. An image this much older than the other camera's would pull the box back.
_MAX_LAG = 0.08
_USUAL_INTERVAL = 1 / 30
_MAX_INTERVAL = 0.5


class FrameGate:
    """clock: seconds since the start, by the stamps where they run steadily and at their usual rate where not.

    interval: the clock's last step.
    images: those of the last frame that were admitted. lags: seconds by which each is older than the newest.
    frozen: whether the last frame had images, and all were repeats. dead: that has lasted too long for a shutter.
    slips: see `Faults`; empty unless it `has_looked` around on this frame.
    """

    def __init__(self, cameras: Sequence[str]) -> None:
        self.cameras, self.reference = cameras, cameras[0]
        self._repeats = {camera: RepeatDetector() for camera in cameras}
        self._stamps: dict[str, float | None] = {}
        self._stamp: float | None = None
        self._negative = False
        self._known_shift: Pair | None = None
        self.scenery = Scenery()
        self.images: Images = {}
        self.lags: dict[str, float] = {}
        self.slips: dict[str, float] = {}
        self.interval = self._usual_interval = _USUAL_INTERVAL
        self.clock = self._changed_at = 0.0
        self.frozen = self.dead = self.has_looked = False

    def admit(self, frame: Frame, boxes: Sequence[Box]) -> None:
        """`boxes` are the targets', where an image is likeliest to change."""
        images = self.as_images(frame)
        stamps = {name: stamp for name in images if (stamp := frame.stamp(name)) is not None}
        newest = max(stamps.values(), default=None)
        self._advance(newest)
        self.reference, self.slips, self.has_looked = frame.reference, {}, False
        self._known_shift = frame.scenery_shift

        fresh: Images = {}
        repeated: Images = {}
        for name, image in images.items():
            lag = self.lags[name] = newest - stamps[name] if newest is not None and name in stamps else 0.0
            # A slow camera's last image comes again beside a fast one's.
            resent, self._stamps[name] = lag > 0 and stamps[name] == self._stamps.get(name), stamps.get(name)
            if lag > _MAX_LAG or resent:
                continue
            is_repeat = self._repeats[name].is_repeat(image.pixels, [image.surroundings(box) for box in boxes])
            (repeated if is_repeat else fresh)[name] = image
        self._changed_at = self.clock if fresh else self._changed_at
        self.dead = bool(repeated) and self.clock - self._changed_at > MAX_SHUTTER_SECONDS
        # A camera that has never changed may be showing a picture, or a simulation that has yet to start.
        still = not self.dead and not any(self._repeats[name].has_changed for name in repeated)
        self.frozen = bool(repeated) and not fresh and not still
        self.images = fresh or (repeated if still else {})

    def as_images(self, frame: Frame) -> Images:
        """All of a frame's, in the polarity that the targets know."""
        images = {name: CameraImage(frame, name, array) for name, array in frame.images(self.cameras).items()}
        if "thermal" in images:
            images["thermal"].negative = self._negative
        return images

    def look_around(self, blind: Collection[str] = ()) -> None:
        """Measure how the scenery has moved, by a camera that is not `blind`, and undo a switch of polarity."""
        self.has_looked = True
        order = sorted(self.images, key=lambda name: (name in blind, name != self.reference))
        flipped, self.slips = self.scenery.follow({name: self.images[name] for name in order}, self._known_shift)
        if flipped:
            self.images["thermal"].negative = self._negative = not self._negative

    def _advance(self, stamp: float | None) -> None:
        self.interval = self._usual_interval
        if stamp is not None and self._stamp is not None and 0 < stamp - self._stamp < _MAX_INTERVAL:
            self.interval = stamp - self._stamp
            self._usual_interval += 0.3 * (self.interval - self._usual_interval)
        self.clock += self.interval
        self._stamp = stamp
