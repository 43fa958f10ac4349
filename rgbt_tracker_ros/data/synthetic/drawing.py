"""The street and the people of the generated scene, as either camera sees them.

Lengths are in world units: the view is 512 high, and y points down.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

VIEW_HEIGHT = 512
HORIZON = 250
_SUBPIXEL_BITS = 4

Colour = tuple[float, float, float]
Point = tuple[float, float]


@dataclass(frozen=True)
class Canvas:
    """Draws each shape in its colour on an RGB image, or in its heat (0 to 255) on a thermal one."""

    image: np.ndarray
    scale: float  # pixels per unit
    left: float = 0.0  # of the image in the world, in pixels

    def polygon(self, points: Sequence[Point], colour: Colour, heat: float) -> None:
        pixels = (np.array(points) * self.scale - (self.left + 0.5, 0.5)) * 2**_SUBPIXEL_BITS
        ink = colour if self.image.ndim == 3 else (heat,)
        cv2.fillPoly(self.image, [pixels.round().astype(np.int32)], ink, cv2.LINE_AA, _SUBPIXEL_BITS)

    def rectangle(self, x: float, y: float, width: float, height: float, colour: Colour, heat: float) -> None:
        self.polygon([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], colour, heat)

    def disc(self, x: float, y: float, radius: float, colour: Colour, heat: float) -> None:
        self.limb((x, y), (x, y), radius, radius, colour, heat)

    def limb(self, start: Point, end: Point, radius: float, end_radius: float, colour: Colour, heat: float) -> None:
        """A tapering stroke with round ends."""
        side = math.atan2(end[1] - start[1], end[0] - start[0]) + math.pi / 2
        ends = ((start, radius, side), (end, end_radius, side + math.pi))
        turns = [step * math.pi / 7 for step in range(8)]
        outline = [(x + r * math.cos(a + t), y + r * math.sin(a + t)) for (x, y), r, a in ends for t in turns]
        self.polygon(outline, colour, heat)


def shade(colour: Colour, factor: float) -> Colour:
    return colour[0] * factor, colour[1] * factor, colour[2] * factor


def clouds(random: np.random.Generator, width: int, height: int, cells: int, octaves: int = 4) -> np.ndarray:
    """(height, width) float32 noise around 0, whose largest blobs are height / cells wide."""
    total = np.zeros((height, width), np.float32)
    for octave in range(octaves):
        rows = cells << octave
        grid = random.standard_normal((rows, max(2, round(rows * width / height))), np.float32)
        total += cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC) * 0.6**octave
    return total


def draw_person(canvas: Canvas, x: float, feet: float, height: float, stride: float, jacket: Colour) -> None:
    """A walker who fills a box 0.42 * height wide. `stride` is the phase of the gait, in radians."""

    def at(across: float, up: float) -> Point:
        return x + across * height, feet - up * height

    def limb(start: Point, end: Point, radius: float, end_radius: float, colour: Colour, heat: float) -> None:
        canvas.limb(start, end, radius * height, end_radius * height, colour, heat)

    skin, trousers = (222, 172, 138), (44, 52, 78)
    for side, light in ((-1, 0.75), (1, 1.0)):
        swing = side * math.sin(stride)
        knee = at(0.02 * side + 0.08 * swing + 0.015, 0.26)
        foot = at(0.03 * side + 0.13 * swing, 0.035 + 0.03 * max(0.0, side * math.cos(stride)))
        limb(at(0.03 * side, 0.48), knee, 0.062, 0.047, shade(trousers, light), 200 + 8 * side)
        limb(knee, foot, 0.047, 0.032, shade(trousers, light), 212 + 8 * side)
        canvas.disc(*foot, 0.036 * height, (225, 225, 220), 165)
    limb(at(0, 0.73), at(0, 0.54), 0.112, 0.098, jacket, 182)
    canvas.rectangle(*at(-0.102, 0.63), 0.204 * height, 0.03 * height, (235, 235, 225), 158)
    for side in (-1, 1):
        swing = -side * math.sin(stride)
        elbow, hand = at(0.125 * side + 0.025 * swing, 0.63), at(0.125 * side + 0.055 * swing, 0.48)
        limb(at(0.09 * side, 0.77), elbow, 0.042, 0.036, shade(jacket, 0.8), 204)
        limb(elbow, hand, 0.036, 0.028, shade(jacket, 0.86), 208)
        canvas.disc(*hand, 0.03 * height, skin, 240)
    canvas.disc(*at(0, 0.932), 0.068 * height, (58, 40, 30), 205)
    canvas.disc(*at(0.008, 0.898), 0.058 * height, skin, 248)


def draw_street(seed: int, length: float, scale: float, thermal: bool) -> np.ndarray:
    """The whole street at dusk. One seed gives the same street for each camera and scale."""
    random = np.random.default_rng([seed, 1])
    width, height = math.ceil(length * scale), math.ceil(VIEW_HEIGHT * scale)
    levels = (0, 130, 260, 330, 331, VIEW_HEIGHT)
    colours = [(40, 62, 120), (150, 130, 165), (250, 190, 130), (250, 190, 130), (140, 132, 128), (98, 96, 104)]
    shades = np.array([[12], [24], [48], [48], [92], [108]] if thermal else colours)
    column = np.stack([np.interp(np.arange(height) / scale, levels, channel) for channel in shades.T], 1)
    image = np.repeat(column.astype(np.uint8)[:, None], width, 1)
    canvas = Canvas(image[..., 0] if thermal else image, scale)
    _draw_buildings(canvas, random, length)
    _draw_pavement(canvas, random, length)
    for x in np.arange(40, length, 210):
        _draw_tree(canvas, random, x + random.uniform(-45, 45))
        canvas.limb((x + 110, 352), (x + 110, 212), 2.4, 1.5, (36, 38, 44), 70)
        canvas.disc(x + 110, 209, 6, (255, 240, 190), 225)
    texture = clouds(np.random.default_rng([seed, 2, thermal]), width, height, 12, 5)
    texture[: round(130 * scale)] *= np.linspace(0.2, 1, round(130 * scale), dtype=np.float32)[:, None]
    textured = np.clip(image * (1 + 0.028 * texture[..., None]), 0, 255).astype(np.uint8)
    return textured[..., 0] if thermal else textured


def _draw_buildings(canvas: Canvas, random: np.random.Generator, length: float) -> None:
    for x in np.arange(0, length, 46):
        canvas.rectangle(x, random.uniform(110, 220), 50, 220, shade((112, 104, 140), random.uniform(0.9, 1.1)), 52)
    walls = [(150, 92, 76), (172, 150, 122), (104, 116, 134), (128, 104, 100), (96, 120, 116)]
    left = 0.0
    while left < length:
        columns, floors = int(random.integers(3, 6)), int(random.integers(3, 7))
        width, top = 26 * columns + 12, 316 - 36 * floors
        wall, heat = walls[random.integers(len(walls))], random.uniform(72, 112)
        canvas.rectangle(left, top, width, 331 - top, wall, heat)
        canvas.rectangle(left - 3, top - 5, width + 6, 6, shade(wall, 0.55), heat - 24)
        for column, floor in np.ndindex(columns, floors):
            lit = random.random() < 0.35
            glass = shade((255, 214, 130) if lit else (48, 58, 82), random.uniform(0.8, 1.0))
            canvas.rectangle(left + 12 + 26 * column, top + 12 + 36 * floor, 14, 21, glass, heat + (42 if lit else -18))
        left += width + random.uniform(4, 46)


def _draw_pavement(canvas: Canvas, random: np.random.Generator, length: float) -> None:
    canvas.rectangle(0, 329, length, 17, (62, 88, 56), 70)
    rows = (346, 361, 379, 401, 427, 458)
    for row, (top, bottom) in enumerate(pairwise(rows)):
        slab = 2.6 * (bottom - top)
        for x in np.arange(-slab * (row % 2) / 2, length, slab):
            colour = shade((150, 142, 136), random.uniform(0.88, 1.06))
            canvas.rectangle(x, top, slab - 2, bottom - top - 1.8, colour, random.uniform(94, 108))
    canvas.rectangle(0, 458, length, 60, (58, 60, 70), 122)
    canvas.rectangle(0, 457, length, 7, (178, 174, 168), 84)
    for x in np.arange(0, length, 130):
        canvas.rectangle(x, 494, 66, 5, (220, 214, 190), 100)


def _draw_tree(canvas: Canvas, random: np.random.Generator, x: float) -> None:
    canvas.limb((x, 338), (x, 270), 4.5, 3, (62, 46, 38), 96)
    for light in np.linspace(0.55, 1.25, 46):
        across, down = random.normal(0, 1, 2).clip(-1.8, 1.8) * (17, 15)
        radius, heat = random.uniform(7, 13), random.uniform(58, 80)
        canvas.disc(x + across, 268 + down - 14 * light, radius, shade((58, 104, 60), light), heat)
