"""A recording's frames one at a time and in any order, as pictures in the reference camera's pixels."""

import cv2
import numpy as np

from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.normalisation import as_picture

Pictures = dict[str, np.ndarray]  # (H, W, 3) uint8 by camera, the reference first


class Stills:
    """numbers: of the reference camera's images within the recording's span. Label files count by these."""

    def __init__(self, recording: Recording) -> None:
        if recording.reference not in recording.cameras:
            raise ValueError(f"{recording.path} has no {recording.reference} camera to give the boxes' pixels")
        self.camera, self._recording = recording.reference, recording
        images = recording.timeline.images[self.camera]
        self._frames = {int(images[frame]): frame for frame in recording.span() if images[frame] >= 0}
        self.numbers = sorted(self._frames)
        if not self.numbers:
            raise ValueError(f"{recording.path} has no {self.camera} image from --start to --end")
        self._framer = recording.framer()

    def __contains__(self, number: int) -> bool:
        return number in self._frames

    def at(self, number: int, around: Box | None = None) -> Pictures:
        """Empty if the image is damaged. The other camera's is there if the two are aligned."""
        frame = self._framer.frame(self._recording.pair_at(self._frames[number]), around)
        images = frame.images()
        if self.camera not in images:
            return {}
        pictures = {self.camera: as_picture(images.pop(self.camera))}
        size, flags = pictures[self.camera].shape[1::-1], cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        for camera, image in images.items():
            picture, to_camera = as_picture(image), frame.reference_to(camera)
            pictures[camera] = (
                picture if to_camera is None else cv2.warpPerspective(picture, to_camera, size, flags=flags)
            )
        return pictures
