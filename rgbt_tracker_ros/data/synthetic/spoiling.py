"""What keeps a camera from seeing, laid over 8-bit video."""

import math

import cv2
import numpy as np

from rgbt_tracker_ros.tracking import crop
from rgbt_tracker_ros.tracking.box import Box

SPOILS = {
    "rgb": ("smoke", "darkness", "glare", "night mode", "graphics"),
    "thermal": ("crossover", "glare", "misalignment", "polarity", "graphics"),
}
SWITCHES = ("night mode", "polarity", "graphics", "misalignment")  # These are on or off.
_CLOUD = 96
_COMPARED = 20


class Spoiler:
    """One of `SPOILS` in one camera, drawn at random. `first` is the target's first box."""

    def __init__(self, random: np.random.Generator, spoil: str, first: Box) -> None:
        self._random, self._first, self._draw = random, first, getattr(self, "_" + spoil.replace(" ", "_"))
        octaves = [cv2.resize(random.normal(size=(n, n, 2)), (_CLOUD, _CLOUD), None, 0, 0, 2) / n for n in (5, 11, 23)]
        self._cloud = (sum(octaves) / np.std(sum(octaves))).astype(np.float32)
        angle = random.uniform(0, 2 * math.pi)
        self._direction, self._traits = np.array([math.cos(angle), math.sin(angle)]), random.random(6)

    def apply(self, image: np.ndarray, box: Box, seconds: float, strength: float = 1.0) -> np.ndarray:
        """The image of a target in `box`, spoilt by `strength`, 0 to 1."""
        return self._draw(image, box, seconds, strength) if strength > 0 else image

    def _smoke(self, image: np.ndarray, box: Box, seconds: float, strength: float) -> np.ndarray:
        """Billows that drift and curl, and hide most of what is behind them."""
        speed, billows, level, tint, grain, _ = self._traits
        layers = []
        for way in (1, -0.6):
            move = np.c_[np.eye(2) * (0.4 + grain), way * self._direction * seconds * (2 + 25 * speed**2)]
            layers.append(cv2.warpAffine(self._cloud, move, (_CLOUD,) * 2, None, 17, cv2.BORDER_REFLECT))
        density, light = cv2.split(0.8 * layers[0] + 0.5 * layers[1])
        opacity = (1.25 * strength + 0.25 * min(3 * strength, 1) * density - 0.1).clip(0, 0.995)
        colour = (90 + 110 * level + (4 + 22 * billows) * light)[..., None] * (1 + 0.3 * (tint - 0.5) * np.r_[-1, 0, 1])
        size = image.shape[1::-1]
        opacity, smoke = cv2.resize(opacity, size), cv2.resize(colour.clip(0, 255).astype(np.uint8), size)
        return self._noisy(cv2.blendLinear(image, smoke, 1 - opacity, opacity), 1.0)

    def _darkness(self, image: np.ndarray, box: Box, seconds: float, strength: float) -> np.ndarray:
        """All but the lamps sinks into the noise."""
        levels = np.arange(256) / 255
        curve = levels * (0.01 + 0.05 * self._traits[0]) ** strength + strength * levels**14
        dark = cv2.LUT(image, (8 * strength + 245 * curve).clip(0, 255).astype(np.uint8))
        return self._noisy(dark, strength * (1.5 + 5 * self._traits[1]))

    def _glare(self, image: np.ndarray, box: Box, seconds: float, strength: float) -> np.ndarray:
        """The sun or a fire, beside the target."""
        reach = max(math.sqrt(box.area), 12) * (1 + 2 * self._traits[0])
        centre = box.centre + reach * self._direction * (0.2 + 0.4 * math.sin(seconds))
        along_x, along_y = (
            np.exp(-0.5 * ((np.arange(side) - middle) / reach) ** 2).astype(np.float32)
            for side, middle in zip(image.shape[1::-1], centre, strict=True)
        )
        bloom = cv2.convertScaleAbs(np.outer(along_y, along_x), None, 450 * strength)
        return cv2.add(image, bloom if image.ndim == 2 else cv2.merge([bloom] * 3))

    def _crossover(self, image: np.ndarray, box: Box, seconds: float, strength: float) -> np.ndarray:
        """The target takes the temperature of its surroundings."""
        hole = np.zeros(image.shape, np.float32)
        (left, top), _, (right, bottom), _ = box.resized(1.3 * box.width + 2, 1.2 * box.height + 2).corners
        cv2.rectangle(hole, (int(left), int(top)), (int(right), int(bottom)), (1.0,), -1)
        reach = (2 * int(min(box.width, box.height)) + 7,) * 2
        around = cv2.blur(image * (1 - hole), reach) / (cv2.blur(1 - hole, reach) + 1e-6)
        share = strength * cv2.blur(hole, (3, 3))
        return self._noisy(cv2.blendLinear(image, cv2.convertScaleAbs(around), 1 - share, share), 1.0)

    def _misalignment(self, image: np.ndarray, box: Box, seconds: float, strength: float) -> np.ndarray:
        shift = self._direction * (self._first.width, self._first.height) * (0.7 + 1.3 * self._traits[0])
        return cv2.warpAffine(image, np.c_[np.eye(2), shift], image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)

    def _polarity(self, image: np.ndarray, box: Box, seconds: float, strength: float) -> np.ndarray:
        return 255 - image

    def _night_mode(self, image: np.ndarray, box: Box, seconds: float, strength: float) -> np.ndarray:
        """Near infrared: no colour, and dyes that were dark may be bright."""
        mix = np.array([0.8, 0.4, -0.2]) + 0.8 * (self._traits[:3] - self._traits[:3].mean())
        return self._noisy(cv2.transform(image, np.tile(np.append(0.8 * mix, 30), (3, 1))), 2.0)

    def _graphics(self, image: np.ndarray, box: Box, seconds: float, strength: float) -> np.ndarray:
        """A crosshair and a reading, where the target starts."""
        (x, y), ink = map(int, self._first.centre), (255,) * 3 if self._traits[0] < 0.8 else (0,) * 3
        marked = cv2.drawMarker(image.copy(), (x, y), ink, cv2.MARKER_CROSS, int(15 + 30 * self._traits[1]))
        return cv2.putText(marked, f"{20 + 0.7 * int(seconds):.1f}", (x + 14, y - 8), 0, 0.35, ink)

    def _noisy(self, image: np.ndarray, deviation: float) -> np.ndarray:
        height, width = image.shape[:2]
        grain = self._random.integers(0, 256, (height // 2 + 1, width // 2 + 1, *image.shape[2:]), np.uint8)
        gain = deviation / 50  # That is the grain's own deviation, once it is enlarged.
        return cv2.addWeighted(image, 1, cv2.resize(grain, (width, height)), gain, -127.5 * gain)


def sight(clean: np.ndarray, spoilt: np.ndarray, box: Box) -> float:
    """0 to 1: how well the edges in `box` have survived, in either polarity."""
    edges = []
    for image in (clean, spoilt):
        extent = 1.1 * box.width + 2, 1.1 * box.height + 2
        patch = crop.grey(crop.sample(image, box.centre, extent, _COMPARED)).astype(np.float32)
        edges.append(np.ravel(np.gradient(patch)))
    cosine = abs(edges[0] @ edges[1]) / (np.linalg.norm(edges[0]) * np.linalg.norm(edges[1]) + 1e-6)
    return float(np.interp(cosine, (0.35, 0.8), (0, 1)))
