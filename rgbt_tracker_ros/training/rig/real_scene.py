"""A piece of a real track, as one camera saw it, in the form of a drawn scene."""

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage
from rgbt_tracker_ros.tracking.targets.region import SearchRegion
from rgbt_tracker_ros.training.rig.tracks import Track
from rgbt_tracker_ros.training.scenes.short_scene import MASK_CELLS, Truth

_MOST_PACE = 4
_COVERED_SHARE = 0.3


class RealScene:
    """It is made harder than what the teacher saw: one camera, larger steps, and something that passes in front."""

    def __init__(self, random: np.random.Generator, tracks: list[Track], camera: str, frames: int) -> None:
        self._random, self._camera = random, camera
        track = tracks[random.integers(len(tracks))]
        seen = [index for index, frame in enumerate(track.frames) if frame.image(camera) is not None]
        self.wildness, self.aged = random.random() ** 2, random.random() < 0.6
        steps = random.integers(2 * len(seen)) + np.arange(frames + 1) * random.integers(1, _MOST_PACE + 1)
        steps[0] = random.integers(len(seen)) if self.aged else steps[0]
        order = [seen[min(step, 2 * len(seen) - 1 - step)] for step in steps % (2 * len(seen))]
        self._boxes = [Box(*track.boxes[index].tolist()) for index in order]
        self._images = [
            CameraImage(frame, camera, frame.images()[camera]) for frame in (track.frames[index] for index in order)
        ]
        self._source = self.rival(0)
        self._meeting = random.uniform(2, frames + 1) if random.random() < _COVERED_SHARE else None
        self._crossing = random.choice([-1, 1]) * random.uniform(0.2, 0.6)  # target widths a frame

    def bounds(self, frame: int) -> Box:
        return self._images[frame].bounds

    def box(self, frame: int) -> Box:
        return self._boxes[frame]

    def rival(self, frame: int) -> tuple[float, float]:
        box, side = self._boxes[frame], self._random.choice([-1, 1]) * self._random.uniform(1.2, 4)
        return box.moved(side * box.width, self._random.normal(0, 0.5) * box.height).centre

    def crop(self, frame: int, region: SearchRegion, pixels: int, hide: bool = False) -> tuple[np.ndarray, Truth]:
        image, box = self._images[frame], self._boxes[frame]
        crop, visibility = image.sample(region.centre, region.extent, pixels), image.visible_share(box)
        cover = box.resized(1.5 * box.width, 1.5 * box.height) if hide else None
        if frame and self._meeting and not cover:
            cover = box.moved((frame - self._meeting) * self._crossing * box.width, 0)
        if cover:
            x, y, *sides = region.encode(cover)
            oval = np.zeros((pixels, pixels), np.float32)
            cv2.ellipse(
                oval,
                ((pixels * (x + 0.5), pixels * (y + 0.5)), (1.15 * pixels * np.exp(sides)).tolist(), 0),
                (1.0,),
                -1,
            )
            centre = np.add(self._source, region.centre) - cover.centre
            other, share = self._images[0].sample(tuple(centre), region.extent, pixels), cv2.blur(oval, (3, 3))
            crop = cv2.blendLinear(crop, other, 1 - share, share)
            visibility *= 1 - (shared.area / box.area if (shared := box.intersection(cover)) else 0)
        return crop, Truth(box, visibility, np.full((MASK_CELLS, MASK_CELLS), np.nan, np.float32))
