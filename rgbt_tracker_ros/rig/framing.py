"""From a pair of undecoded images to a `Frame` whose cameras are known to be aligned."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rgbt_tracker_ros.rig import decoding
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.pairs import Capture, Pair
from rgbt_tracker_ros.rig.telemetry import without_telemetry
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import CAMERAS, Frame

Size = tuple[int, int]
Decoder = Callable[[Any, str], np.ndarray]

_HOW_TO_ALIGN = (
    "record both cameras, run 'rgbt-tracker align' on the recording and set 'calibration' to its file, "
    "or set 'alignment' to tf"
)


class Framer:
    """Decodes each capture once, and only if it can be used.

    A capture's message is an Image or CompressedImage, an array, or an object whose `decode()` gives an array.

    sizes: each camera's latest (width, height).
    refused: how many images of each camera could not be decoded. `refusals` has each camera's latest cause.
    unaligned: why only the reference camera is used, with the remedy; empty while both are.
    """

    def __init__(
        self,
        reference: str = "rgb",
        calibration: Calibration | None = None,
        cameras: Sequence[str] = CAMERAS,
        decode: Decoder = decoding.decode,
        same_size_is_aligned: bool = True,
    ) -> None:
        """`cameras` are those to decode."""
        self.reference = reference
        self.calibration = calibration
        self.sizes: dict[str, Size] = {}
        self.refused: Counter[str] = Counter()
        self.refusals: dict[str, str] = {}
        self.unaligned = ""
        self._cameras = tuple(cameras)
        self._decode = decode
        self._same_size_is_aligned = same_size_is_aligned
        self._measured: dict[str, Capture] = {}
        self._decoded: dict[str, tuple[Capture, np.ndarray | None]] = {}

    def frame(self, pair: Pair, around: Box | None = None) -> Frame:
        """The pair's usable images, which may be none. With lens distortion, alignment is exact at `around`."""
        for capture in pair.captures:
            self._measure(capture)
        homography = self._align(around)
        images = {
            capture.camera: self._image(capture)
            for capture in pair.captures
            if capture.camera in self._cameras and (capture.camera == self.reference or not self.unaligned)
        }
        rgb, thermal = images.get("rgb"), images.get("thermal")
        return Frame(
            rgb,
            thermal,
            homography,
            pair.rgb.seconds if pair.rgb and rgb is not None else None,
            pair.thermal.seconds if pair.thermal and thermal is not None else None,
            self.reference,
        )

    def _measure(self, capture: Capture) -> None:
        camera = capture.camera
        if self._measured.get(camera) is capture:
            return
        self._measured[camera] = capture
        try:
            if _is_message(capture.message) and decoding.image_size(capture.message) == self.sizes.get(camera):
                return
        except ValueError as error:
            self._refuse(capture, error)
            return
        # A new size counts only once the image proves sound.
        if (image := self._image(capture)) is not None:
            self.sizes[camera] = (image.shape[1], image.shape[0])

    def _align(self, around: Box | None) -> np.ndarray | None:
        rgb, thermal = self.sizes.get("rgb"), self.sizes.get("thermal")
        cause, homography = "", None
        if self.calibration is not None:
            try:
                homography = self.calibration.homography(around, self.reference, rgb, thermal)
            except ValueError as error:
                cause = str(error)
        elif rgb and thermal and rgb != thermal:
            cause = f"rgb is {rgb[0]} x {rgb[1]} and thermal is {thermal[0]} x {thermal[1]}, with no calibration"
        elif not self._same_size_is_aligned:
            cause = "the cameras are not aligned"
        self.unaligned = cause and f"{cause}, so only {self.reference} is used. To use both, {_HOW_TO_ALIGN}"
        return homography

    def _image(self, capture: Capture) -> np.ndarray | None:
        camera, message = capture.camera, capture.message
        if camera not in self._decoded or self._decoded[camera][0] is not capture:
            try:
                if _is_message(message):
                    image = self._decode(message, camera)
                else:
                    image = message if isinstance(message, np.ndarray) else message.decode()
                self._decoded[camera] = capture, without_telemetry(image) if camera == "thermal" else image
            except ValueError as error:
                self._refuse(capture, error)
        return self._decoded[camera][1]

    def _refuse(self, capture: Capture, error: ValueError) -> None:
        self._decoded[capture.camera] = capture, None
        self.refused[capture.camera] += 1
        self.refusals[capture.camera] = str(error)


def _is_message(message: Any) -> bool:
    return hasattr(message, "encoding") or hasattr(message, "format")
