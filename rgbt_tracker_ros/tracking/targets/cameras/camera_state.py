"""What the host remembers of a target in one camera."""

import math
from copy import copy

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.normalisation import ContrastNormaliser
from rgbt_tracker_ros.tracking.targets.cameras import image_faults
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage
from rgbt_tracker_ros.tracking.targets.cameras.graphics import BurntInGraphics
from rgbt_tracker_ros.tracking.targets.motion import Motion
from rgbt_tracker_ros.tracking.targets.recovery import matching

_NOISE_REACH = 16
# Darkness, glare, smoke and thermal crossover all leave the target less than this share of its contrast.
_FADED = 0.3
_TEMPLATE_RATE = 0.15
_PARALLAX_RATE, _PARALLAX_DECAY = 0.08, 0.008
_MAX_SLIP, _NOISY_SLIP = 0.5, 6.0  # In target sizes; and pixels, which the measure may be off by.
_MAX_PARALLAX_STEP = 0.3  # Target sizes. Boxes farther apart belong to different things.


class CameraState:
    """parallax: where this camera sees the target, less where the reference does, in target sizes.

    template: the target's usual patch, for the search when it is lost.
    sight: the probability that this camera can see the target.
    updates: frames learnt; unsure_seconds: for how long it has missed a target that the tracker is sure of.
    """

    def __init__(self) -> None:
        self.normaliser = ContrastNormaliser()
        self._graphics = BurntInGraphics()
        self.parallax = (0.0, 0.0)
        self.forget()

    def forget(self) -> None:
        """All that was learnt of the target."""
        self.template: matching.Patch | None = None
        self.sight, self.updates, self.unsure_seconds = 1.0, 0, 0.0

    def view(self, image: CameraImage, motion: Motion, lag: float, time: float) -> CameraImage:
        """The image for this target: in line with the reference camera's, and without burnt-in graphics near it."""
        own, box, (along_x, along_y) = copy(image), motion.box, motion.image_velocity
        own.offset = self.parallax[0] * box.width - along_x * lag, self.parallax[1] * box.height - along_y * lag
        x, y, side = own.surroundings(box)
        own.pixels = self._graphics.erased(image.pixels, x, y, 2 * side, time)
        return own

    def note_slip(self, slip: float, box: Box) -> None:
        """One that was knocked out of line shows the target where the boxes' own camera does not."""
        if slip > max(_MAX_SLIP * min(box.width, box.height), _NOISY_SLIP):
            self.sight = 0.0

    def is_impaired(self, image: CameraImage, box: Box) -> bool:
        """Whether the image is noise there, or has lost its contrast."""
        if matching.cut_patch(image, box).contrast <= (_FADED * self.template.contrast if self.template else 0):
            return True
        x, y, side = image.surroundings(box)
        # The middle of a large, plain target shows nothing but noise, so all of it has a say.
        steps = 1, math.ceil(side / (2 * _NOISE_REACH))
        windows = (image_faults.window(image.pixels, x, y, step * _NOISE_REACH, step) for step in steps)
        return all(image_faults.is_noise(image.pixels[each]) for each in windows)

    def follow_parallax(self, gaps: list[float]) -> None:
        """`gaps`: this camera's own box less the reference's, along x and y, in target sizes."""
        if max(map(abs, gaps)) < _MAX_PARALLAX_STEP:
            x, y = (
                min(max(parallax * (1 - _PARALLAX_DECAY) + _PARALLAX_RATE * gap, -1.0), 1.0)
                for parallax, gap in zip(self.parallax, gaps, strict=True)
            )
            self.parallax = x, y

    def update_template(self, patch: matching.Patch) -> None:
        usual = self.template or patch
        pixels: np.ndarray = cv2.addWeighted(usual.pixels, 1 - _TEMPLATE_RATE, patch.pixels, _TEMPLATE_RATE, 0)
        self.template = matching.Patch(pixels, usual.contrast + _TEMPLATE_RATE * (patch.contrast - usual.contrast))
