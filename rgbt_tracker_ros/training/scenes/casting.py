"""Choosing a scene's layers from the pictures: a backdrop, a target, look-alikes and occluders."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.training.scenes import figures, looks
from rgbt_tracker_ros.training.scenes.backdrops import Backdrops, mean_around
from rgbt_tracker_ros.training.scenes.layers import OUTLINE_POINTS, STILL, Layer, Pose, rounded_outline
from rgbt_tracker_ros.training.scenes.library import Library, one_of
from rgbt_tracker_ros.training.scenes.looks import Style, graded, log_uniform
from rgbt_tracker_ros.training.scenes.pictures import read_boxes, read_cut_outs, read_picture, shrunk

_TARGET_PIXELS = 32  # in a crop
_OVERSAMPLING = 1.3
_OCCLUDED_SHARE = 0.3


@dataclass
class Cast:
    """outline: (N, 2) points around the target, in its image. pixels: the target's side on the camera.

    first_look: the target's layer as it was long ago. is_masked: that layer is the target and nothing else.
    """

    behind: list[Layer]
    target: Layer
    in_front: list[Layer]
    outline: np.ndarray
    pixels: float
    first_look: Layer
    is_masked: bool = False


class Casting:
    """Draws one cast. `wildness`, 0 to 1, is how fast things move and change."""

    def __init__(
        self, random: np.random.Generator, library: Library, thermal: bool, frames: int, wildness: float
    ) -> None:
        self._random, self._library, self._thermal, self._frames = random, library, thermal, frames
        tiny = random.random() < (0.22 if thermal else 0.03)
        self._pixels = log_uniform(random, 1.5, 12) if tiny else log_uniform(random, 10, 90 if thermal else 160)
        self._vigour = 0.0 if random.random() < 0.12 else random.random() ** (1.0 if thermal else 0.6)
        self._wildness, self._pace = wildness, graded(random, wildness, 0.025, 0.9)
        self._speed = graded(random, wildness, 0.004, 0.45) * (random.uniform(1, 5) if self._pixels < 5 else 1)

    def cast(self, occluded_share: float = _OCCLUDED_SHARE) -> Cast:
        self._occluded_share = occluded_share
        random, library = self._random, self._library
        if self._pixels < 6 and library.has("masks"):
            return self._masked()
        if random.random() < (0.33 if self._thermal else 0.15):
            return self._figure()
        if library.has("boxes") and (random.random() < 0.3 or not library.has("masks")):
            return self._boxed()
        return self._masked()

    def _figure(self) -> Cast:
        self._vigour *= 0.15 + 0.5 * self._wildness
        backdrop = self._backdrops.any()
        style = Style(self._random, mean_around(backdrop), False)
        return self._pasted(backdrop, style, self._clothes(), figures.USUAL_BOX, np.empty((0, 2)), False, jointed=True)

    def _clothes(self) -> np.ndarray:
        return figures.clothes(self._random, read_picture(self._library.backdrop(self._random, False).path))

    def _masked(self) -> Cast:
        random = self._random
        real = self._thermal and random.random() < 0.3
        picture, cut_outs = self._library.labelled(random, "masks", real, read_cut_outs)
        pixels, box = one_of(random, cut_outs)
        if random.random() < (0.3 if self._thermal else 0.5) * (self._pixels > 10):
            backdrop, style = self._backdrops.without_object(picture, pixels, box)
        else:
            backdrop = self._backdrops.any()
            style = Style(random, mean_around(backdrop), picture.thermal)
            pixels = self._reshaped(pixels)
        height, width = pixels.shape[:2]
        if random.random() < 0.1 and (part := _part(random, pixels)):
            outline = rounded_outline(part)
        else:
            part = Box(0, 0, width, height)
            # The whole contour, as any part of it may be bent outward.
            solid = (pixels[..., 3] >= pixels[..., 3].max() / 2).view(np.uint8)
            contour = np.vstack(cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])[:, 0]
            outline = np.vstack([contour[:: len(contour) // OUTLINE_POINTS + 1], cv2.convexHull(contour)[:, 0]]) + 0.5
            outline += 0.5 * np.sign(outline - part.centre)
        return self._pasted(backdrop, style, pixels, part, outline, picture.thermal)

    def _boxed(self) -> Cast:
        """The whole picture moves, with its real crowd; or the box is cut out with a soft edge."""
        random = self._random
        picture, boxes = self._library.labelled(random, "boxes", self._thermal and random.random() < 0.75, read_boxes)
        image, box = read_picture(picture.path), one_of(random, boxes)
        if random.random() < 0.08 * (self._pixels > 15):  # Any patch may be a target.
            box = _part(random, np.full((*image.shape[:2], 4), 255, np.uint8), 0.08, 0.3) or box
        self._pixels = min(max(self._pixels, 6), math.sqrt(box.area))
        whole = self._backdrops.around(image, box, flat=False)
        scale = whole.side / math.sqrt(box.area)
        part = Box.from_centre(whole.anchor[0], whole.anchor[1], box.width * scale, box.height * scale)
        style = Style(random, mean_around(whole), picture.thermal)
        if random.random() < 0.5:
            target = self._moving(replace(whole, pose=Pose(random, 0.7 * self._vigour, self._pace)))
            tones = looks.recoloured(np.dstack([whole.image] * 3), *looks.changed_tones(random, whole.image.shape[2]))
            first = replace(target, image=tones, stretch=self._foreshortening())
            return Cast([], target, self._occluders(target, style), rounded_outline(part), self._pixels, first)

        size = max(round(1.3 * part.width), 4), max(round(1.3 * part.height), 4)
        patch = cv2.getRectSubPix(whole.image, size, tuple(whole.anchor - 0.5)).reshape(size[1], size[0], -1)
        x, y = (abs(np.linspace(-1, 1, side)) ** 3 for side in size)
        alpha = (255 * ((1 - (x + y[:, None]) ** (1 / 3)) / 0.2).clip(0, 1)).astype(np.uint8)
        pixels = np.dstack([np.dstack([patch] * 3)[..., :3], alpha])
        # Elsewhere in the same picture, the patch's rim fits in.
        away = whole.anchor + whole.side * random.uniform(1.2, 2.5) * _direction(random)
        part = Box.from_centre(size[0] / 2, size[1] / 2, part.width, part.height)
        return self._pasted(replace(whole, anchor=away), None, pixels, part, rounded_outline(part), picture.thermal)

    def _pasted(
        self,
        backdrop: Layer,
        style: Style | None,
        pixels: np.ndarray,
        part: Box,
        outline: np.ndarray,
        real: bool,
        jointed: bool = False,
    ) -> Cast:
        """`part` of the cut-out is the target. Without a `style` it keeps its own tones."""
        random = self._random
        small = shrunk(pixels, self._drawn_side() / math.sqrt(part.area))
        scales = np.divide(small.shape[1::-1], pixels.shape[1::-1])
        channels = 1 if self._thermal else 3

        # Part of a real object often fades into its background, as cold legs do.
        fading = random.random() < (0.4 if self._thermal else 0.2) and self._pixels > 8

        def paint(source: np.ndarray, change: float) -> np.ndarray:
            if fading:
                strength = cv2.resize(random.uniform(0, 1.6, (3, 3)), source.shape[1::-1]).clip(0.25, 1)
                source = np.dstack([source[..., :3], (source[..., 3] * strength).astype(np.uint8)])
            if style:
                return style.paint(random, source, change)
            return looks.premultiplied(
                looks.recoloured(source, *looks.changed_tones(random, channels, change)), source[..., 3]
            )

        def turned(change: float) -> np.ndarray:
            """The same outline, with its pattern slid along and perhaps mirrored."""
            slide = np.rint(random.normal(0, 0.15 * change, 2) * small.shape[:2]).astype(int)
            pattern = np.roll(small[:, :: random.choice([1, -1]) if style else 1], slide, (0, 1))
            if change > 0.6 and random.random() < 0.5:  # Its far side has little in common with the near one.
                foreign = cv2.resize(self._clothes(), small.shape[1::-1]).astype(np.float32)
                foreign += random.uniform(0.5, 1) * (np.array(cv2.mean(small)) - cv2.mean(foreign))
                pattern = np.dstack([foreign[..., :3].clip(0, 255).astype(np.uint8), pattern[..., 3]])
            mixed = np.where(pattern[..., 3:] > 127, pattern, small)
            return paint(np.dstack([mixed[..., :3], small[..., 3]]), change)

        whole_object = jointed or part.width > 0.7 * pixels.shape[1]
        is_masked = not fading and whole_object and (jointed or part.width == pixels.shape[1])
        pose = Pose(random, self._vigour * (1 if whole_object else 0.6), self._pace)
        anchor, side = np.array(part.centre) * scales, math.sqrt(part.area * scales.prod())
        target = self._moving(Layer(paint(small, 0), anchor, side, pose, STILL, STILL, STILL))
        target.figure = figures.Figure(random, self._pace) if jointed else None
        first = replace(target, image=paint(small, random.random()))
        if jointed and random.random() < 0.6:
            first.figure = figures.Figure(random, self._pace)
        if style or not whole_object or random.random() < 0.5:
            target.other_look = turned(0.7)
            first = replace(first, image=turned(random.random())) if random.random() < 0.5 else first

        style = style or Style(random, mean_around(backdrop), real)
        behind, in_front = [backdrop], self._occluders(target, style)
        first.velocity, first.stretch = target.velocity, self._foreshortening() if whole_object else 1.0
        for _ in range(random.choice([0, 1, 2, 3, 5], p=[0.2, 0.25, 0.25, 0.18, 0.12])):
            twin = random.random() < 0.4 or not self._library.has("masks")
            if jointed and random.random() < 0.85:
                image = paint(shrunk(self._clothes(), len(small) / figures.PIXELS), 0.5)
                layer = replace(target, image=image, other_look=None, figure=figures.Figure(random, self._pace))
                twin = False
            elif twin:
                image = turned(1.0)[:, :: random.choice([1, -1])].copy()
                layer = replace(target, image=image, other_look=None, anchor=np.array(image.shape[1::-1]) / 2)
            else:
                layer = self._sprite(style, real, small.shape[1] / small.shape[0] if random.random() < 0.6 else None)
            pose = Pose(random, max(self._vigour, 0.4 * twin), self._pace, bends=twin and random.random() < 0.5)
            nearer, close = random.random() < 0.4, random.random() < (0.6 if jointed else 0.35)
            scale = log_uniform(random, 0.9, 1.9) if nearer else log_uniform(random, 0.65, 1.2)
            (in_front if nearer else behind).append(
                self._passing(replace(layer, pose=pose, scale=scale), target, close)
            )
        return Cast(behind, target, in_front, outline * scales, self._pixels, first, is_masked)

    def _occluders(self, target: Layer, style: Style) -> list[Layer]:
        random = self._random
        if random.random() > self._occluded_share:
            return []
        if self._library.has("masks") and random.random() < 0.5:
            layer = self._sprite(style, False, None)
        else:  # A post, a wall or a roof.
            scenery = self._backdrops.any()
            size = [max(round(self._drawn_side() * each), 2) for each in (log_uniform(random, 0.12, 2), 3)]
            size = size[:: 1 if random.random() < 0.7 else -1]
            patch = cv2.getRectSubPix(scenery.image, size, tuple(scenery.anchor)).reshape(size[1], size[0], -1)
            image = np.dstack([patch, np.full(patch.shape[:2], 255, np.uint8)])
            layer = replace(scenery, image=image, anchor=np.divide(size, 2), side=self._drawn_side(), opaque=False)
        layer = self._passing(replace(layer, scale=log_uniform(random, 0.6, 1.7)), target, True)
        if not target.opaque and random.random() < 0.5:  # It stands still, and the target passes behind it.
            target.velocity, layer.velocity = target.velocity - layer.velocity, STILL
        return [layer]

    def _sprite(self, style: Style, real: bool, aspect: float | None) -> Layer:
        """Some other object, perhaps squeezed to the target's `aspect`."""
        random = self._random
        pixels = one_of(random, self._library.labelled(random, "masks", real, read_cut_outs)[1]).pixels
        root, side = math.sqrt(aspect or pixels.shape[1] / pixels.shape[0]), self._drawn_side()
        size = max(round(side * root), 2), max(round(side / root), 2)
        image = style.paint(random, cv2.resize(shrunk(pixels, 1.5 * side / min(pixels.shape[:2])), size), 0.5)
        return Layer(image, np.divide(size, 2), side, Pose(random, 0.3, self._pace, False), STILL, STILL, STILL)

    def _foreshortening(self) -> float:
        """How much wider and lower the target was at first, seen from another side."""
        return math.exp(self._random.normal(0, 0.25) * (self._random.random() < (0.35 if self._thermal else 0.55)))

    def _moving(self, layer: Layer) -> Layer:
        random = self._random
        growth = 0.0 if random.random() < 0.45 else float(np.clip(random.laplace(0, 0.009), -0.05, 0.05))
        growth *= 0.35 + 0.65 * self._wildness
        swerve = 0.6 / self._frames * self._speed * random.normal(size=2)
        return replace(layer, velocity=self._speed * _direction(random), swerve=swerve, growth=growth)

    def _passing(self, layer: Layer, target: Layer, close: bool) -> Layer:
        """The layer on a path that crosses the target's if `close`, and else keeps some way off."""
        random = self._random
        moment, heading = random.uniform(0.3, 0.85) * max(self._frames, 8), _direction(random)
        if close:
            relative = heading * random.uniform(0.7, 1.8) * max(layer.scale, 1) / moment
            gap = random.normal(0, 0.3, 2)
        else:
            relative = -target.velocity if random.random() < 0.3 else random.normal(0, 0.012, 2)
            gap = heading * log_uniform(random, 0.45, 1.9)
        velocity = target.velocity + relative
        return replace(layer, place=target.position(moment) + gap - moment * velocity, velocity=velocity, swerve=STILL)

    def _reshaped(self, pixels: np.ndarray) -> np.ndarray:
        """Perhaps mirrored, and often as upright as a person."""
        random = self._random
        height, width = pixels.shape[:2]
        if random.random() < (0.35 if self._thermal else 0.2):
            pixels = np.rot90(pixels) if width > 1.3 * height else pixels
            pixels = cv2.resize(pixels, (max(round(len(pixels) / random.uniform(1.8, 3.5)), 2), len(pixels)))
        return np.ascontiguousarray(pixels[:, :: random.choice([1, -1])])

    @property
    def _backdrops(self) -> Backdrops:
        return Backdrops(self._random, self._library, self._thermal, self._drawn_side())

    def _drawn_side(self) -> float:
        return _OVERSAMPLING * min(self._pixels, _TARGET_PIXELS)


def _direction(random: np.random.Generator) -> np.ndarray:
    """A unit vector, more often sideways than up or down."""
    vector = random.normal(size=2) * (1, 0.6)
    return vector / np.linalg.norm(vector)


def _part(random: np.random.Generator, pixels: np.ndarray, low: float = 0.3, high: float = 0.6) -> Box | None:
    """A box that lies mostly on the cut-out, as a face does on a person."""
    height, width = pixels.shape[:2]
    for _ in range(5):
        size = np.minimum(math.sqrt(width * height) * random.uniform(low, high, 2), (0.65 * width, height))
        x, y = random.random(2) * ((width, height) - size)
        if size.min() >= 6 and pixels[int(y) : int(y + size[1]), int(x) : int(x + size[0]), 3].mean() > 170:
            return Box(x, y, *size)
    return None
