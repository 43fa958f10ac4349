"""How objects and backgrounds look to a colour or a thermal camera, and what the camera does to its image."""

import math
from functools import cache

import cv2
import numpy as np

_GREY = np.array([[0.299, 0.587, 0.114]])


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def graded(random: np.random.Generator, wildness: float, low: float, high: float) -> float:
    """A number that is near `low` in calm scenes and near `high` in wild ones."""
    return low * (high / low) ** (0.7 * wildness + 0.3 * random.random())


def recoloured(image: np.ndarray, matrix: np.ndarray, offset: np.ndarray | float) -> np.ndarray:
    """(H, W, channels) uint8: `matrix` (channels, 3) times each colour of an RGB image, plus `offset`."""
    affine = np.c_[matrix, np.broadcast_to(offset, len(matrix))]
    return cv2.transform(np.ascontiguousarray(image[..., :3]), affine).reshape(*image.shape[:2], -1)


def backdrop_tones(random: np.random.Generator, thermal: bool, flat: bool) -> tuple[np.ndarray, float]:
    """A matrix and an offset for `recoloured`. A `flat` backdrop is like the sky."""
    if not thermal:
        gain = random.uniform(0.05, 0.3) if flat else random.uniform(0.6, 1.2)
        return np.diag(gain * random.uniform(0.85, 1.15, 3)), random.uniform(0, 1) * max(1 - gain, 0) * 200
    gain = random.uniform(0.02, 0.2) if flat else random.uniform(0.3, 1.1)
    if random.random() < 0.12:
        return -gain * _GREY, 255 - random.uniform(0, 1) * max(1 - gain, 0) * 200
    return gain * _GREY, random.uniform(0, 1) * max(1 - gain, 0) * 140


def changed_tones(random: np.random.Generator, channels: int, change: float = 0.7) -> tuple[np.ndarray, float]:
    """A matrix and an offset for `recoloured` that alter a picture by `change`, 0 to 1."""
    gains = np.exp(change * (random.normal(0, 0.2) + random.normal(0, 0.07, 3)))
    return np.diag(gains) if channels == 3 else gains[None] / 3, change * random.normal(0, 8)


class Style:
    """The look that a scene's objects share. `surroundings` is the backdrop's mean, (channels,)."""

    def __init__(self, random: np.random.Generator, surroundings: np.ndarray, real_thermal: bool) -> None:
        self._surroundings, self._thermal = surroundings, len(surroundings) == 1
        if self._thermal:
            warm = random.random() < (0.85 if surroundings[0] < 170 else 0.4)
            self._level = np.clip(surroundings + log_uniform(random, 22, 170) * (1 if warm else -0.6), 10, 245)
            self._texture = random.uniform(0.5, 1.3) if real_thermal else random.uniform(0.05, 0.95)
        else:
            self._camouflage = random.random() * (random.random() < 0.4)
            self._texture = random.uniform(0.6, 1.15)

    def paint(self, random: np.random.Generator, pixels: np.ndarray, change: float = 0.0) -> np.ndarray:
        """RGB and alpha `pixels` in this style, off by `change` (0 to 1), and multiplied by their alpha."""
        mean = np.array(cv2.mean(pixels, pixels[..., 3].copy())[:3])
        gain = self._texture * math.exp(0.3 * change * random.normal())
        if self._thermal:
            matrix = gain * _GREY
            level = self._surroundings + (self._level - self._surroundings) * math.exp(0.4 * change * random.normal())
        else:
            matrix = gain * (np.eye(3) + 0.08 * change * random.normal(size=(3, 3)))
            level = mean + self._camouflage * (self._surroundings - mean)
            level = level * math.exp(0.25 * change * random.normal()) + 12 * change * random.normal(size=3)
        return premultiplied(recoloured(pixels, matrix, level - matrix @ mean), pixels[..., 3])


def premultiplied(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return np.dstack([(colours * (alpha[..., None] * np.float32(1 / 255))).astype(np.uint8), alpha])


class Sensor:
    """Blur, exposure and noise, as they change from frame to frame."""

    def __init__(self, random: np.random.Generator, thermal: bool) -> None:
        self._blur = random.uniform(0, 1.3 if thermal else 0.9)
        self._exposure = random.uniform(0.3, 1.0) * (random.random() < 0.3)
        self._noise = log_uniform(random, 0.4, 7.0 if thermal else 5.0)
        self._gain = log_uniform(random, 0.15, 1.0) if random.random() < 0.12 else 1.0
        self._flicker = 0.15 if random.random() < 0.15 else 0.02
        self._grey = not thermal and random.random() < 0.07

    def capture(
        self, random: np.random.Generator, canvas: np.ndarray, fineness: float, shift: np.ndarray
    ) -> np.ndarray:
        """The canvas as uint8. It has `fineness` pixels to each of the camera's, and moved by `shift` of its own."""
        if self._grey:
            canvas = cv2.cvtColor(cv2.cvtColor(canvas, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        if (sigma := self._blur * fineness) > 0.35:
            canvas = cv2.GaussianBlur(canvas, (5, 5), sigma)
        smear = (shift * self._exposure * random.random()).clip(-10, 10)
        if (reach := round(abs(smear).max() / 2)) >= 1:
            kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
            x, y = np.rint(smear / 2).astype(int).tolist()
            cv2.line(kernel, (reach - x, reach - y), (reach + x, reach + y), (1.0,))
            canvas = cv2.filter2D(canvas, -1, kernel / kernel.sum())
        first = random.integers(len(_noise()) - canvas.size)
        noise = _noise()[first : first + canvas.size].reshape(canvas.shape)
        gain = self._gain * math.exp(self._flicker * random.normal())
        return cv2.addWeighted(canvas, gain, noise, self._noise * max(fineness, 0.4), 0, dtype=cv2.CV_8U)


@cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(1 << 20, np.float32)
