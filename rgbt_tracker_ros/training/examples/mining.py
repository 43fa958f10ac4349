"""Finding things to track in unlabelled video, and following them by optical flow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from rgbt_tracker_ros.schema import Settings, setting
from rgbt_tracker_ros.tracking.crop import sample
from rgbt_tracker_ros.tracking.normalisation import LIMIT, ContrastNormaliser
from rgbt_tracker_ros.training.examples.frame_windows import Picture

PATCH_PIXELS = 160
TARGET_PIXELS = 32  # Geometric mean of the target's sides in a patch.
CLIP_FRAMES = 4
_CANDIDATES_PER_CLIP = 48
_MIN_SIMILARITY = 0.35


@dataclass(frozen=True)
class ClipSettings(Settings):
    choice: str = setting(
        "salient",
        "salient follows what moves, is warm or stands out; centre is the paper's fixed centre crop",
        choices=("salient", "centre"),
    )
    count: int = setting(2000, "Clips to cache, at 0.4 MB each", 8, 200_000)
    gap: int = setting(6, "Video frames between the frames of a clip", 1, 30)


@dataclass(frozen=True, eq=False)
class Clip:
    """One target over time.

    patches: (CLIP_FRAMES, PATCH_PIXELS, PATCH_PIXELS, 4) uint8, red, green, blue and thermal, centred on the target.
    aspect: the target's width over its height.
    """

    patches: np.ndarray
    aspect: float


def cut_clip(pictures: Sequence[Picture], centres: np.ndarray, size: np.ndarray) -> Clip:
    """The clip of a target of `size` (width, height) at `centres` (CLIP_FRAMES, 2)."""
    side, contrast = math.sqrt(size[0] * size[1]) * PATCH_PIXELS / TARGET_PIXELS, ContrastNormaliser()
    patches = np.empty((CLIP_FRAMES, PATCH_PIXELS, PATCH_PIXELS, 4), np.uint8)
    for patch, picture, (x, y) in zip(patches, pictures, centres, strict=True):
        patch[:] = sample(picture.image, (x, y), (side, side), PATCH_PIXELS)
        # Set around the target as in the tracker, so that 8 bits hold what matters of a raw image.
        heat = contrast.apply(sample(picture.heat, (x, y), (side, side), PATCH_PIXELS))
        patch[..., 3] = cv2.convertScaleAbs(heat, None, 127.5 / LIMIT, 127.5)
    return Clip(patches, float(size[0] / size[1]))


def centre_clips(window: Sequence[Picture], gap: int) -> list[Clip]:
    """The paper's sample: whatever is in the middle of the image, with a target a sixth of its height."""
    height, width = window[0].heat.shape
    centres = np.tile((width / 2, height / 2), (CLIP_FRAMES, 1))
    return [cut_clip(window[::gap], centres, np.full(2, min(width, height) / 6))]


def salient_clips(window: Sequence[Picture], gap: int, count: int, rng: np.random.Generator) -> list[Clip]:
    """Up to `count` clips from consecutive pictures. Targets that the flow loses are left out."""
    flows = _flows([picture.image for picture in window])
    centres, sizes = _choose_boxes(window[0].image, flows, 2 * count, rng)
    path = [centres]
    for flow in flows:
        sums = _box_means(flow, path[-1] / 2, sizes * 0.35)
        path.append(path[-1] + 2 * sums[:, :2] / np.maximum(sums[:, 2:], 1e-6))
    clips: list[Clip] = []
    for track, size in zip(np.stack(path[::gap], 1), sizes, strict=True):
        if len(clips) < count and (track > 0).all() and (track < window[0].heat.shape[::-1]).all():
            clip = cut_clip(window[::gap], track, size)
            if _stays_alike(clip):
                clips.append(clip)
    return clips


def small_greys(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each camera of an (H, W, 4) image in grey, at half size."""
    small = cv2.resize(image, None, None, 0.5, 0.5, cv2.INTER_AREA)
    return cv2.cvtColor(small, cv2.COLOR_RGBA2GRAY), np.ascontiguousarray(small[..., 3])


def edges(grey: np.ndarray) -> np.ndarray:
    """Gradient magnitude, float32."""
    # cv2.magnitude rounds differently with the alignment of its arrays, so seeds would not reproduce.
    return np.sqrt(cv2.Sobel(grey, cv2.CV_32F, 1, 0) ** 2 + cv2.Sobel(grey, cv2.CV_32F, 0, 1) ** 2)


def _flows(window: Sequence[np.ndarray]) -> list[np.ndarray]:
    """(H / 2, W / 2, 3) per step: flow times weight, and weight. Each camera counts where it has edges."""
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    estimator.setFinestScale(0)
    greys = [small_greys(image) for image in window]
    flows = []
    for before, after in pairwise(greys):
        total = np.zeros((*before[0].shape, 3), np.float32)
        for first, second in zip(before, after, strict=True):
            weight = (edges(first) / 255) ** 2 + 1e-4
            flow = estimator.calc(first, second, None)  # type: ignore[call-overload]
            total += cv2.merge([flow[..., 0] * weight, flow[..., 1] * weight, weight])
        flows.append(total)
    return flows


def _choose_boxes(
    image: np.ndarray, flows: Sequence[np.ndarray], count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Centres and sizes, (count, 2) each, of boxes that differ from their surroundings in motion, heat or colour."""
    extent = np.array(image.shape[1::-1])
    shape = (count, _CANDIDATES_PER_CLIP)
    sides = extent.min() * np.exp(rng.uniform(math.log(0.03), math.log(0.25), (count, 1, 1)))
    stretch = np.exp(rng.uniform(-0.55, 0.35, (*shape, 1)) * (1, -1))
    sizes = (sides * stretch).reshape(-1, 2)
    centres = sizes / 2 + rng.random(sizes.shape) * (extent - sizes)

    early = np.sum(flows[:3], axis=0)
    cues = [(early[..., :2] / early[..., 2:], 2), (image[..., 3:], 1), (image[..., :3], 1)]
    contrasts = []
    for cue, shrink in cues:
        inside = _box_means(cue, centres / shrink, sizes / shrink)
        # The least of the four sides' contrasts prefers whole objects to edges and corners.
        sides_contrast = [
            np.linalg.norm(inside - _box_means(cue, (centres + sizes * step) / shrink, sizes / shrink), axis=1)
            for step in ((1, 0), (-1, 0), (0, 1), (0, -1))
        ]
        contrasts.append(np.min(sides_contrast, axis=0).reshape(shape))
    scores = np.stack(contrasts)[rng.integers(len(cues), size=count), np.arange(count)]
    best = scores.argmax(1) + np.arange(count) * shape[1]
    return centres[best], sizes[best]


def _box_means(image: np.ndarray, centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(N, channels) means of an (H, W, channels) image over boxes, which are cut to the image."""
    height, width = image.shape[:2]
    table = cv2.integral(np.ascontiguousarray(image), sdepth=cv2.CV_64F).reshape(height + 1, width + 1, -1)
    first = np.clip(np.rint(centres - sizes / 2), 0, (width - 1, height - 1)).astype(int)
    last = np.clip(np.rint(centres + sizes / 2), first + 1, (width, height)).astype(int)
    (left, top), (right, bottom) = first.T, last.T
    sums = table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
    return sums / (last - first).prod(1, keepdims=True)


def _stays_alike(clip: Clip) -> bool:
    inner = slice((PATCH_PIXELS - TARGET_PIXELS) // 2, (PATCH_PIXELS + TARGET_PIXELS) // 2, 2)
    targets = clip.patches[:, inner, inner].astype(np.float32)
    targets = (targets - targets.mean((1, 2), keepdims=True)).reshape(CLIP_FRAMES, -1)
    targets /= np.linalg.norm(targets, axis=1, keepdims=True) + 1e-6
    return bool((targets[1:] @ targets[0]).min() > _MIN_SIMILARITY)
