"""Random changes of pose and appearance. Images are (H, W, 4) uint8: red, green, blue and thermal."""

import functools
import math
from collections.abc import Sequence

import cv2
import numpy as np

_KNOT_SPACING = 16  # Pixels between the points that bend independently.
_NOISE_SIDE = 320
_GREY = np.full((3, 3), 1 / 3)


def base_pose(rng: np.random.Generator) -> np.ndarray:
    """A (2, 2) mirroring, turn and stretch that all frames of an example share."""
    angle = rng.uniform(-math.pi, math.pi) if rng.random() < 0.3 else 0.0
    return (
        _rotation(angle) * np.exp(rng.normal(0.05, 0.18) + rng.normal(0, 0.1, 2)) * (1 if rng.random() < 0.5 else -1, 1)
    )


def warp_grid(pose: np.ndarray, shift: np.ndarray, side: int, strength: float, rng: np.random.Generator) -> np.ndarray:
    """(side, side, 2) float32: for each output pixel, the source point (x, y) relative to the source's centre.

    The source's centre lands `shift` from the output's. `strength` adds a random turn, scaling and bending.
    """
    knots = _knots(side)
    if strength:
        turn = _rotation(strength * 0.2 * rng.laplace())
        pose = turn @ pose * np.exp(strength * (rng.normal(0, 0.08) + rng.normal(0, 0.07, 2)))
    (a, b), (c, d) = pose.tolist()
    points = (knots - shift) @ (np.array([[d, -c], [-b, a]]) / (a * d - b * c))
    if strength:
        points += rng.normal(0, 3 * strength * rng.random(), points.shape)
    dense = cv2.resize(points.astype(np.float32), None, None, _KNOT_SPACING, _KNOT_SPACING, cv2.INTER_LINEAR)
    inner = slice(_KNOT_SPACING // 2, _KNOT_SPACING // 2 + side)
    return dense[inner, inner]


def warp(image: np.ndarray, grid: np.ndarray, border: int) -> np.ndarray:
    """`image` at the points of `grid`, whose origin is the outer corner of the top-left pixel."""
    return cv2.remap(image, grid - 0.5, None, cv2.INTER_LINEAR, borderMode=border)  # type: ignore[call-overload]


def palette(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """A (4, 5) matrix for `cv2.transform` that gives an image other hues, contrast, and thermal polarity."""
    matrix = np.eye(4, 5)
    if not strength:
        return matrix
    hue = np.eye(3)[rng.permutation(3)] - _GREY
    gains = np.exp(rng.normal(0, 0.3 * strength, 3))
    matrix[:3, :3] = gains[0] * (_GREY + gains[1] * hue)
    if rng.random() < 0.25:  # Thermal images by day are as textured as grey ones.
        matrix[3, :4] = 0.25
    matrix[3] *= gains[2] * (-1 if rng.random() < 0.25 else 1)
    mean = np.array(cv2.mean(image[2::5, 2::5]))
    levels = mean + strength * (rng.normal(0, 6, 4) + rng.normal(0, 20, 2)[[0, 0, 0, 1]])
    levels[:3] = levels[:3].mean() + hue @ levels[:3]
    matrix[:, 4] = 0.75 * levels + 32 - matrix[:, :4] @ mean
    return matrix


def outlines(sprites: Sequence[np.ndarray], size: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """A float32 mask for each frame of a centred target: its warm silhouette, or else a body with moving limbs."""
    side = len(sprites[0])
    left, top = np.maximum(np.rint((side - size) / 2), 0).astype(int)
    box = np.s_[top : side - top, left : side - left]
    masks = np.zeros((len(sprites), side, side), np.float32)
    heat = sprites[0][..., 3]
    inside, overall = cv2.mean(heat[box])[0], cv2.mean(heat)[0]
    if inside > overall + 15 and rng.random() < 0.7:
        for mask, sprite in zip(masks, sprites, strict=True):
            mask[box] = sprite[..., 3][box] > (inside + overall) / 2
    else:
        body = size * rng.uniform(0.55, 1.05, 2)
        limbs = rng.uniform((-0.3, -0.3, 0.2, 0.4, 0), (0.3, 0.3, 0.4, 0.7, 180), (3, 5))
        for mask in masks:
            cv2.ellipse(mask, ((side / 2 - 0.5,) * 2, body.tolist(), 0), (1,), -1)
            for x, y, width, length, angle in limbs + rng.normal(0, (0.05, 0.05, 0, 0, 20), limbs.shape):
                centre = side / 2 - 0.5 + size * (x, y)
                cv2.ellipse(mask, (centre.tolist(), (width * size.min(), length * size.max()), angle), (1,), -1)
    return [cv2.blur(mask, (2 * int(rng.random() < 0.5) + 1,) * 2) for mask in masks]


def photograph(images: Sequence[np.ndarray], strength: float, rng: np.random.Generator) -> list[np.ndarray]:
    """The frames as a camera would give them: a small target has few pixels, and light, blur and noise vary."""
    side = len(images[0])
    coarse = round(side / 2 ** rng.uniform(0.3, 2)) if rng.random() < 0.4 * strength else side
    noise = strength * rng.exponential(2.0)
    photographs = []
    for image in images:
        if rng.random() < 0.2 * strength:
            image = cv2.blur(image, (2 * rng.integers(0, 4, 2) + 1).tolist())
        if coarse != side:
            image = cv2.resize(image, (coarse, coarse), interpolation=cv2.INTER_AREA)
        gains = np.exp(strength * (rng.normal(0, 0.02, 4) + rng.normal(0, 0.1)))
        image = _add_noise(cv2.transform(image, np.diag(gains)), noise, rng)
        photographs.append(cv2.resize(image, (side, side)))
    return photographs


def degrade_one_camera(images: Sequence[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """Darkness or thermal crossover: one camera's picture sinks into its noise."""
    channels = slice(0, 3) if rng.random() < 0.5 else slice(3, 4)
    gain = rng.uniform(0.03, 0.2)
    for image in images:
        image[..., channels] = _add_noise(cv2.convertScaleAbs(image, None, gain, 16), 2.0, rng)[..., channels]
    return list(images)


def _add_noise(image: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    top, left = rng.integers(_NOISE_SIDE - len(image), size=2)
    noise = _noise()[top : top + len(image), left : left + len(image)]
    return cv2.addWeighted(image, 1, noise, sigma / 32, -4 * sigma)


@functools.cache
def _noise() -> np.ndarray:
    """Mean 128 and spread 32. Cutting from one field is far cheaper than drawing anew."""
    return np.random.default_rng(0).normal(128.5, 32, (_NOISE_SIDE, _NOISE_SIDE, 4)).clip(0, 255).astype(np.uint8)


@functools.cache
def _knots(side: int) -> np.ndarray:
    steps = np.arange(math.ceil(side / _KNOT_SPACING) + 1) * _KNOT_SPACING - side / 2
    return np.stack(np.meshgrid(steps, steps), -1)


def _rotation(angle: float) -> np.ndarray:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
