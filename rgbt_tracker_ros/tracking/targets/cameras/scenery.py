"""The camera's own motion and a switch of its polarity, both by phase correlation of whole images."""

import math
from collections.abc import Mapping, Set
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.tracking import crop
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage

_SIDE = 64
_WINDOW = np.sqrt(np.outer(*[np.hanning(_SIDE + 2)[1:-1]] * 2)).astype(np.float32)
_FREQUENCIES = np.fft.fftfreq(_SIDE) ** 2
# High frequencies are mostly aliasing. With this sum, an image's peak against itself is 1.
_BAND = np.exp(-(_FREQUENCIES + _FREQUENCIES[:, None]) / (2 * 0.22**2)).astype(np.float32)
_BAND /= _BAND.sum()
_CLEAR_PEAK = 0.25  # Unrelated images reach about 0.1.
_FRESH_PEAK, _FAR = 0.6, 5.0  # A keyframe serves until its peak is lower, or it is this many pixels away.
_STILL = 0.05  # of a thumbnail's pixel
_FADING = 0.8  # Without a clear peak, the camera is taken to slow down by this factor a frame.


class _Keyframe(NamedTuple):
    phases: np.ndarray
    offset: Pair


class Faults(NamedTuple):
    """flipped: the thermal image has turned into its negative. slips: pixels by which each camera's scenery has moved
    against the leading camera's."""

    flipped: bool
    slips: dict[str, float]


class Scenery:
    """offset: how far the scenery has moved through the image since the start; shift: on the last frame. In pixels.

    Each image is held against a keyframe, so that errors do not add up while the camera stands still.
    """

    def __init__(self) -> None:
        self.offset = self.shift = (0.0, 0.0)
        self._speed, self._measured, self._coasted = (0.0, 0.0), (0.0, 0.0), 0
        self._keyframes: dict[str, _Keyframe] = {}

    def forget(self, cameras: Set[str]) -> None:
        self._keyframes = {name: keyframe for name, keyframe in self._keyframes.items() if name not in cameras}

    def coast(self) -> None:
        """Let a frame pass unmeasured."""
        self.shift, self.offset = self._speed, (self.offset[0] + self._speed[0], self.offset[1] + self._speed[1])
        self._coasted += 1

    def follow(self, images: Mapping[str, CameraImage], known: Pair | None = None) -> Faults:
        """Take in a frame's images. The first with a clear peak gives the offset, unless a large shift is `known`."""
        last, flipped, offsets, phases, stale = self.offset, False, {}, {}, set()
        for name, image in images.items():
            phases[name], keyframe = _phases(image), self._keyframes.get(name)
            x, y, peak = _displacement(phases[name], keyframe.phases) if keyframe else (0.0, 0.0, 0.0)
            if name == "thermal" and peak < -_CLEAR_PEAK:
                flipped, phases[name], peak = True, -phases[name], -peak
            if peak < _FRESH_PEAK or max(abs(x), abs(y)) > _FAR:
                stale.add(name)
            if keyframe and peak > _CLEAR_PEAK:
                (then_x, then_y), bounds = keyframe.offset, image.bounds
                offsets[name] = then_x + x * bounds.width / _SIDE, then_y + y * bounds.height / _SIDE
        guess = last[0] + _FADING * self._speed[0], last[1] + _FADING * self._speed[1]
        if known:
            guess = last[0] + known[0], last[1] + known[1]
            if any(math.hypot(*known) > _FAR * image.bounds.width / _SIDE for image in images.values()):
                offsets, stale = (
                    {},
                    set(images),
                )  # In rows of windows or trees, a peak that far away may be a wrong one.
        self.offset = next(iter(offsets.values()), guess)
        self.shift = self.offset[0] - last[0], self.offset[1] - last[1]
        x, y = ((now - then) / (self._coasted + 1) for now, then in zip(self.offset, self._measured, strict=True))
        self._speed, self._measured, self._coasted = (x, y), self.offset, 0
        # Each camera is kept in step with the one that leads, so that only a sudden difference shows.
        stale |= set(list(offsets)[1:])
        self._keyframes |= {name: _Keyframe(phases[name], self.offset) for name in stale}
        return Faults(flipped, {name: math.dist(offset, self.offset) for name, offset in offsets.items()})


def _phases(image: CameraImage) -> np.ndarray:
    """(64, 64) complex: the whitened spectrum of a thumbnail."""
    thumbnail = crop.grey(image.thumbnail(_SIDE)).astype(np.float32)
    detail = thumbnail - cv2.blur(thumbnail, (5, 5))
    # So each part of the image has one vote, and a few bright things that move do not outvote the scenery.
    limit = 0.5 * cv2.norm(detail, cv2.NORM_L1) / detail.size
    spectrum = cv2.dft(detail.clip(-limit, limit) * _WINDOW, flags=cv2.DFT_COMPLEX_OUTPUT).view(np.complex64)[..., 0]
    return spectrum * (1 / (abs(spectrum) + np.float32(1e-6)))


def _displacement(now: np.ndarray, then: np.ndarray) -> tuple[float, float, float]:
    """Along x and y in a thumbnail's pixels, and the peak, which is negative for a negative image."""
    cross = (now * then.conj() * _BAND)[..., None].view(np.float32)
    surface = cv2.idft(cross, flags=cv2.DFT_REAL_OUTPUT)
    low, high, low_at, high_at = cv2.minMaxLoc(surface)
    peak, (column, row) = (low, low_at) if -low > 2 * high else (high, high_at)
    steps = []
    for line, index in ((surface[row], column), (surface[:, column], row)):
        before, after = float(line[index - 1]), float(line[(index + 1) % _SIDE])
        step = (index + _SIDE // 2) % _SIDE - _SIDE // 2 + (after - before) / (2 * (2 * peak - before - after) or 1)
        steps.append(step if abs(step) > _STILL else 0.0)
    return steps[0], steps[1], peak
