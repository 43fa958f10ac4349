"""A piece of a real track, as one camera saw it, in the form of a drawn scene."""

import math

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage
from rgbt_tracker_ros.tracking.targets.region import SearchRegion
from rgbt_tracker_ros.training.rig.tracks import Track
from rgbt_tracker_ros.training.scenes.short_scene import MASK_CELLS, Truth

_MOST_PACE = 3
_ZOOM, _AGED_ZOOM = 0.015, 0.2  # Deviations of log size: for each frame, and over the frames that are skipped.
_LOOSENESS = 0.04, 0.08  # The mean and the deviation of a log side. People draw boxes less tightly than a detector.
_PASSED_SHARE, _BEHIND_SHARE = 0.75, 0.4
_NEIGHBOURS = 8  # A passer is one of the next tracks, which come from the same place.
_OVAL = math.sqrt(math.pi / 4)  # the side of a box with the area of its oval


class _Clip:
    """Frames of a track at a random pace, either way. They may be mirrored, and the target nears or recedes."""

    def __init__(self, random: np.random.Generator, track: Track, camera: str, frames: int, aged: bool) -> None:
        seen = [index for index, frame in enumerate(track.frames) if frame.image(camera) is not None]
        steps = random.integers(2 * len(seen)) + np.arange(frames + 1) * random.integers(1, _MOST_PACE + 1)
        steps[0] = random.integers(len(seen)) if aged else steps[0]
        order = [seen[min(step, 2 * len(seen) - 1 - step)] for step in steps % (2 * len(seen))]
        self._images = [CameraImage(each, camera, each.images()[camera]) for each in (track.frames[i] for i in order)]
        self._boxes = [Box(*track.boxes[index].tolist()) for index in order]
        zooms = random.normal(0, _ZOOM) * random.random() * np.arange(frames + 1)
        zooms[1:] += aged * random.normal(0, _AGED_ZOOM) * random.random()
        self._scales = np.exp(zooms)[:, None] * (random.choice([-1, 1]), 1)

    def box(self, frame: int) -> Box:
        return self._shown(frame, self._boxes[frame])

    def bounds(self, frame: int) -> Box:
        return self._shown(frame, self._images[frame].bounds)

    def sample(self, frame: int, centre: Pair, extent: Pair, pixels: int) -> np.ndarray:
        scale = self._scales[frame]
        real = self._boxes[frame].centre + np.subtract(centre, self.box(frame).centre) / scale
        crop = self._images[frame].sample(tuple(real), tuple(extent / abs(scale)), pixels)
        return cv2.flip(crop, 1) if scale[0] < 0 else crop

    def _shown(self, frame: int, box: Box) -> Box:
        scale, target = self._scales[frame], np.array(self._boxes[frame].centre)
        centre = np.sign(scale) * target + scale * (box.centre - target)
        return Box.from_centre(*centre.tolist(), *(abs(scale) * (box.width, box.height)).tolist())


class RealScene:
    """It is made harder than what the teacher saw: one camera, larger steps, and another thing that crosses it."""

    def __init__(self, random: np.random.Generator, tracks: list[Track], camera: str, frames: int) -> None:
        self._random = random
        self.wildness, self.aged = random.random() ** 2, random.random() < 0.6
        index = random.integers(len(tracks))
        other = (index + random.integers(1, _NEIGHBOURS)) % len(tracks)
        self._clip = _Clip(random, tracks[index], camera, frames, self.aged)
        self._passer = _Clip(random, tracks[other], camera, frames, False)
        self._looseness = np.exp(random.normal(*_LOOSENESS, 2)).tolist()
        self._meeting = random.uniform(2, frames + 1) if random.random() < _PASSED_SHARE else None
        self._crossing = random.choice([-1, 1]) * random.uniform(0.1, 0.5)  # target widths a frame
        self._behind = random.random() < _BEHIND_SHARE
        self._nearness, self._drop = random.uniform(0.85, 1.5), random.normal(0.1, 0.2)

    def bounds(self, frame: int) -> Box:
        return self._clip.bounds(frame)

    def box(self, frame: int) -> Box:
        box = self._clip.box(frame)
        return box.resized(self._looseness[0] * box.width, self._looseness[1] * box.height)

    def rival(self, frame: int) -> tuple[float, float]:
        box, side = self.box(frame), self._random.choice([-1, 1]) * self._random.uniform(1.2, 4)
        return box.moved(side * box.width, self._random.normal(0, 0.5) * box.height).centre

    def crop(self, frame: int, region: SearchRegion, pixels: int, hide: bool = False) -> tuple[np.ndarray, Truth]:
        box, crop = self.box(frame), self._clip.sample(frame, region.centre, region.extent, pixels)
        visibility = _share(box, self.bounds(frame))
        if cover := box.resized(1.5 * box.width, 1.5 * box.height) if hide else self._passing(frame):
            passer, shape = self._passer.box(frame), _oval(cover, region, pixels)
            if self._behind and not hide:
                shape *= 1 - _oval(box, region, pixels)
            else:
                visibility *= 1 - _share(box, cover.resized(_OVAL * cover.width, _OVAL * cover.height))
            scales = np.divide((passer.width, passer.height), (cover.width, cover.height))
            centre = passer.centre + scales * np.subtract(region.centre, cover.centre)
            other = self._passer.sample(frame, tuple(centre), tuple(scales * region.extent), pixels)
            crop = cv2.blendLinear(crop, other, 1 - shape, shape)
        return crop, Truth(box, visibility, np.full((MASK_CELLS, MASK_CELLS), np.nan, np.float32))

    def _passing(self, frame: int) -> Box | None:
        if not (frame and self._meeting):
            return None
        box, passer = self.box(frame), self._passer.box(frame)
        scale = self._nearness * math.sqrt(box.area / passer.area)
        along = (frame - self._meeting) * self._crossing * box.width
        return box.resized(scale * passer.width, scale * passer.height).moved(along, self._drop * box.height)


def _oval(box: Box, region: SearchRegion, pixels: int) -> np.ndarray:
    """(pixels, pixels): 1 within the box's oval, with a soft edge."""
    x, y, *sides = region.encode(box)
    oval = np.zeros((pixels, pixels), np.float32)
    cv2.ellipse(oval, ((pixels * (x + 0.5), pixels * (y + 0.5)), (pixels * np.exp(sides)).tolist(), 0), (1.0,), -1)
    return cv2.blur(oval, (3, 3))


def _share(box: Box, within: Box) -> float:
    return shared.area / box.area if (shared := box.intersection(within)) else 0.0
