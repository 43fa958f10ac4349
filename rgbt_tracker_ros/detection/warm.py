"""Things that are warmer than their surroundings, or that move against them, in a thermal image."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.detection import blobs
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.result import Detection
from rgbt_tracker_ros.tracking.telemetry import picture_rows

_WIDEST = 1280  # pixels; a larger image is shrunk first
_LOOK_BACK, _TOO_OLD = 0.3, 2.0  # seconds
_SEEDS = 6  # of each scale
_FLOW_WIDTH, _CORNERS, _LEAST_CORNERS = 160, 80, 10
_SLACK = np.ones((3, 3), np.uint8)  # for what the camera's measured motion misses
# A blob scores 0.5 at this many times the clutter around it: if it stands; and if it moves, by its sign.
_STANDING, _MOVING = 4.0, {1: 2.5, -1: 5.0}
_SCENE_SHARE = 0.25  # Of the whole scene's spread. It counts as clutter against one that stands.
_LEAST_SCORE, _LEAST_SIDE, _LONGEST, _PART = 0.3, 4.0, 6.0, 0.6
_CHECK_SECONDS, _CHECKS, _POLARITY_ODDS, _POLARITY_MARGIN = 0.5, 10, 1.25, 0.25

_Scored = tuple[float, Box, int]  # A score, a box, and 1 for a warm thing or -1 for a cold one.


class _Past(NamedTuple):
    time: float
    image: np.ndarray
    small: np.ndarray


class WarmDetector:
    """Give it a camera's images in turn.

    problem: that the images seem to have the other polarity, in which it finds next to nothing; or empty.
    """

    camera = "thermal"

    def __init__(self, black_hot: bool = False) -> None:
        self._black_hot, self.problem = black_hot, ""
        self._past: deque[_Past] = deque(maxlen=32)
        self._merits: deque[tuple[float, float]] = deque(maxlen=_CHECKS)  # of the images as they are, and inverted
        self._checked = -math.inf

    def __call__(self, pixels: np.ndarray, time: float) -> list[Detection]:
        """`time` is in seconds. The boxes are in the image's own pixels."""
        picture, top = picture_rows(pixels)
        step = math.ceil(picture.shape[1] / _WIDEST)
        image = -_finite(picture) if self._black_hot else _finite(picture)
        image = cv2.resize(image, None, None, 1 / step, 1 / step, cv2.INTER_AREA) if step > 1 else image
        if min(image.shape) < 16:
            return []
        changes = self._changes(image, time)
        scored = _scored(image, changes)
        if changes and not 0 <= time - self._checked < _CHECK_SECONDS:
            self._checked = time
            self._check_polarity(scored, _scored(-image, {1: changes[-1]}))
        # A camera's sharpening leaves a cold halo around each warm thing.
        warm = [box for score, box, sign in scored if sign > 0 and score > _LEAST_SCORE]
        kept = [(score, box) for score, box, sign in scored if sign > 0 or not any(map(_grown(box).intersection, warm))]
        return [
            Detection(
                _widened(Box(step * box.x, step * box.y + top, step * box.width, step * box.height)), score, "warm"
            )
            for score, box in _distinct(kept)
        ]

    def _check_polarity(self, scored: list[_Scored], inverted: list[_Scored]) -> None:
        """Sunlit ground can be warmer than the people on it, so this is too unsure to act on."""
        self._merits.append((_merit(scored), _merit(inverted)))
        own, other = np.mean(self._merits, 0).tolist()
        shade, polarity = ("bright", "white-hot") if self._black_hot else ("dark", "black-hot")
        self.problem = (len(self._merits) > 1 and other > _POLARITY_ODDS * own + _POLARITY_MARGIN) * (
            f"the detector warm is blind to most of what stands out, which is {shade}: "
            f"if the camera is {polarity}, set detection.black_hot to {str(not self._black_hot).lower()}"
        )

    def _changes(self, image: np.ndarray, time: float) -> dict[int, np.ndarray]:
        """By sign, how much warmer or colder each pixel is than anything that was near it a moment ago."""
        now = _Past(time, image, _for_flow(image))
        usable = [each for each in self._past if 0 < time - each.time < _TOO_OLD and each.image.shape == image.shape]
        old_enough = [index for index, each in enumerate(usable) if time - each.time >= _LOOK_BACK - 1e-3]
        usable = usable[old_enough[-1] :] if old_enough else usable
        self._past = deque([*usable, now], self._past.maxlen)
        if not usable:
            return {}
        # What is burnt into the picture moves against the scenery too, so a change must show with and without the warp.
        then = usable[0].image
        then = then + np.median((image - then)[::8, ::8])  # a shutter correction, or the camera's gain control
        warped = _warped(then, _camera_motion(usable[0].small, now.small), image)
        warmest, coldest = cv2.dilate(cv2.max(then, warped), _SLACK), cv2.erode(cv2.min(then, warped), _SLACK)
        return {1: (image - warmest).clip(0), -1: (coldest - image).clip(0)}


def _scored(image: np.ndarray, changes: dict[int, np.ndarray]) -> list[_Scored]:
    noise, spread = blobs.noise_of(image), float(image[::4, ::4].std())
    found = [(blobs.outline(image, seed), 1) for seed in blobs.seeds(image, noise, _SEEDS)]
    for sign, change in changes.items():
        found += [(blobs.outline(image, seed, sign), sign) for seed in blobs.seeds(change, noise, _SEEDS // 2)]
    return [(_score(blob, sign, changes.get(sign), noise, spread), blob.box, sign) for blob, sign in found if blob]


def _merit(scored: list[_Scored]) -> float:
    """How much that is warm stands out. A speck counts for less, as either polarity has many."""
    warm = _distinct([(score, box) for score, box, sign in scored if sign > 0])
    return sum((score - _LEAST_SCORE) * math.log2(2 + box.area) for score, box in warm)


def _score(blob: blobs.Blob, sign: int, change: np.ndarray | None, noise: float, spread: float) -> float:
    sides, floor = (blob.box.width, blob.box.height), noise / len(blob.inside[0]) ** 0.25
    if max(sides) > _LONGEST * min(sides):
        return 0.0
    ratio = blob.contrast / (blob.rival + floor + _SCENE_SHARE * spread) / _STANDING * (sign > 0)
    if change is not None:
        news, unrest = (blobs.quantile(change[each], 0.85) for each in (blob.inside, blob.beside))
        ratio = max(ratio, min(news, blob.contrast) / (blob.clutter / 2 + unrest + floor) / _MOVING[sign])
    return ratio**2 / (1 + ratio**2)


def _grown(box: Box) -> Box:
    return box.resized(2 * box.width, 2 * box.height)


def _finite(pixels: np.ndarray) -> np.ndarray:
    image = pixels.astype(np.float32)
    if pixels.dtype == np.float32 and not (finite := np.isfinite(image)).all():
        image[~finite] = np.median(image[finite]) if finite.any() else 0
    return image


def _for_flow(image: np.ndarray) -> np.ndarray:
    """Small, 8-bit and without slow changes of level."""
    size = _FLOW_WIDTH, max(round(_FLOW_WIDTH * len(image) / image.shape[1]), 1)
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    detail = small - cv2.blur(small, (25, 25))
    return (detail * (40 / (float(detail.std()) or 1)) + 128).clip(0, 255).astype(np.uint8)


def _camera_motion(then: np.ndarray, now: np.ndarray) -> np.ndarray | None:
    """(2, 3), the shift, turn and zoom of most corners. None where the scenery has too few."""
    corners = cv2.goodFeaturesToTrack(then, _CORNERS, 0.02, 6)
    if corners is None or len(corners) < _LEAST_CORNERS:
        return None
    moved, found, _ = cv2.calcOpticalFlowPyrLK(then, now, corners, corners.copy(), winSize=(13, 13), maxLevel=3)
    if found.sum() < _LEAST_CORNERS:
        return None
    return cv2.estimateAffinePartial2D(corners[found > 0], moved[found > 0], ransacReprojThreshold=0.5)[0]


def _warped(then: np.ndarray, motion: np.ndarray | None, now: np.ndarray) -> np.ndarray:
    """What has only just come into view is taken from `now`, so that it is no change."""
    if motion is None:
        return then
    matrix = motion * [1, 1, then.shape[1] / _FLOW_WIDTH]
    return cv2.warpAffine(then, matrix, then.shape[::-1], now.copy(), borderMode=cv2.BORDER_TRANSPARENT)


def _distinct(scored: list[tuple[float, Box]]) -> list[tuple[float, Box]]:
    """One box for each thing: the whole of it, unless a part scores far higher, as a hot spot on a warm wall does."""
    kept: list[tuple[float, Box]] = []
    for score, box in sorted(scored, key=lambda each: -(each[0] + 0.05 * math.log(each[1].area))):
        shares = ((box.intersection(other), min(box.area, other.area)) for _, other in kept)
        if score >= _LEAST_SCORE and not any(shared and shared.area > _PART * area for shared, area in shares):
            kept.append((score, box))
    return kept


def _widened(box: Box) -> Box:
    """By the blur that the outline leaves out."""
    return box.resized(max(box.width + 1, _LEAST_SIDE), max(box.height + 1, _LEAST_SIDE))
