"""A few seconds of video from still pictures: the box network's casts, on long paths and in one camera or two."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.training.scenes import looks
from rgbt_tracker_ros.training.scenes.backdrops import mean_around
from rgbt_tracker_ros.training.scenes.casting import Cast, Casting
from rgbt_tracker_ros.training.scenes.figures import Figure
from rgbt_tracker_ros.training.scenes.layers import STILL, Layer, Pose
from rgbt_tracker_ros.training.scenes.library import Library
from rgbt_tracker_ros.training.scenes.pictures import read_picture
from rgbt_tracker_ros.training.videos.moment import Moment, spell
from rgbt_tracker_ros.training.videos.paths import Paths

_WIDTH, _HEIGHT = 288, 216
_LARGEST = 54.0  # pixels of the target's side at the start
_PEACEFUL_SHARE, _ABSENT_SHARE = 0.4, 0.35
_IMAGE = Box(0, 0, _WIDTH, _HEIGHT)


class GeneratedVideo:
    def __init__(self, random: np.random.Generator, library: Library, cameras: Sequence[str], crowded: bool) -> None:
        """`crowded`: something else is in the first box too."""
        self._random, rate = random, random.choice([30, 15, 10, 60], p=[0.72, 0.1, 0.15, 0.03])
        # Events teach most in short videos, and long ones show that time alone is no cause for doubt.
        frames = looks.log_uniform(random, 60, 150) * (3 if random.random() < 0.1 else 1)
        frames *= (rate / 30) ** 0.7
        # The seconds at which it starts to go, has gone, starts to return and is back.
        absence = np.cumsum(random.uniform((0.4, 0.03, 0.2, 0.03), (1.2, 0.6, 3.0, 0.6)))
        if absent := random.random() < _ABSENT_SHARE:
            frames = rate * (absence[-1] + 1)
        self._seconds = seconds = np.arange(int(frames)) / rate
        wildness = random.random() ** (1.1 if "rgb" in cameras else 1.6)
        self._cast = cast = Casting(random, library, "rgb" not in cameras, len(seconds), wildness).cast(
            0.8 if crowded else 0.45
        )
        pixels = min(cast.pixels, _LARGEST)
        _widen(
            cast, read_picture(library.backdrop(random, "rgb" not in cameras and random.random() < 0.7).path), pixels
        )
        paths = Paths(random, seconds, np.array([_WIDTH, _HEIGHT]) / (2 * pixels), wildness, cast.target.opaque)
        if random.random() < 0.25:  # A crowd.
            cast.behind += cast.behind[1:] * 2
            cast.in_front += cast.in_front
        # Most of the time, a target that looks new is still the target.
        if peaceful := random.random() < _PEACEFUL_SHARE and not crowded:
            cast.behind, cast.in_front = cast.behind[:1], []
        if not cast.target.opaque and random.random() < 0.45:
            _disguise(random, cast.first_look, read_picture(library.backdrop(random, False).path))
        twin = None if cast.target.opaque or peaceful or random.random() > 0.3 else _twin(random, cast)
        if twin:
            (cast.in_front if random.random() < 0.65 else cast.behind).append(twin)
        others, crowded = cast.behind[1:] + cast.in_front, crowded or random.random() < 0.06
        intruder = cast.in_front[0] if cast.in_front and random.random() < 0.6 else others[0] if others else None
        self._paths = [
            paths.neighbour(index >= len(cast.behind) - 1, crowded and each is intruder, each is twin)
            for index, each in enumerate(others)
        ]
        self._paths.insert(max(len(cast.behind) - 1, 0), paths.target)
        self._paths[:0] = [np.zeros_like(paths.target)] * len(cast.behind[:1])
        self._centres = paths.camera()

        # The camera zooms, the target nears or recedes, its light changes, and it turns from its first look.
        courses = [paths.wander(2.5)[:, 0] for _ in range(3)]
        zoom, nearing, light = (random.exponential(0.2) * (each - each[0]) for each in courses)
        self._zooms = pixels * np.exp(zoom.clip(-0.9, 0.7) * (random.random() < 0.3))
        self._scales = np.exp(1.5 * nearing.clip(-0.6, 0.5) * (not cast.target.opaque))
        self._lights = np.exp(light.clip(-0.6, 0.4))
        self._aging = np.interp(
            seconds, np.cumsum(random.uniform((0.1, 0.05), (0.5, 0.6))) * seconds[-1], (0, min(2 * random.random(), 1))
        )
        self._slack = np.exp(random.normal(0.08, 0.12, 2) * (random.random() < 0.5))
        self._margin = random.uniform(0.5, 6) * (random.random() < 1.3 - pixels / 20)

        self._layers = {cameras[0]: [*cast.behind, cast.target, *cast.in_front, cast.first_look]}
        if len(cameras) == 2:
            self._layers["thermal"] = _warmed(random, self._layers["rgb"], cast)
        self._sensors = {camera: looks.Sensor(random, camera == "thermal") for camera in cameras}
        self._presence = np.ones(len(seconds))
        self._opacities = {camera: np.ones(len(seconds)) for camera in cameras}
        away = absent * np.interp(seconds, absence, [0, 1, 1, 0] if random.random() < 0.9 else [0, 1, 1, 1])
        if cast.target.opaque or random.random() < 0.3:
            self._centres += np.outer(away, paths.out_of_view())
        else:
            self._presence -= away
        if not cast.target.opaque and len(cameras) == 2 and random.random() < 0.3:
            # One camera shows the scenery and not the target, as through glass or in camouflage.
            faded = min(random.uniform(0.8, 1.3), 1) * np.interp(seconds, *spell(random, 0.6))
            self._opacities[cameras[int(random.random() < 0.4)]] -= faded

    def __iter__(self) -> Iterator[Moment]:
        last = None
        for index, seconds in enumerate(self._seconds.tolist()):
            zoom = self._zooms[index]
            view = np.c_[zoom * np.eye(2), np.array([_WIDTH, _HEIGHT]) / 2 - zoom * self._centres[index]]
            images, cover = {}, np.zeros((_HEIGHT, _WIDTH), np.float32)
            for camera, layers in self._layers.items():
                placed = self._placed(layers, index, self._presence[index] * self._opacities[camera][index])
                whole = self._box(placed[len(self._cast.behind)], view, 30 * seconds)
                canvas = np.empty((_HEIGHT, _WIDTH, 3 if camera == "rgb" else 1), np.float32)
                for depth, layer in enumerate(placed):
                    layer.draw(canvas, view, 0, 30 * seconds, cover if depth > len(self._cast.behind) else None)
                shift = np.subtract(whole.centre, (last or whole).centre)
                images[camera] = self._sensors[camera].capture(self._random, canvas, 1.0, shift)
            last, inside = whole, whole.intersection(_IMAGE)
            visibility = 0.0
            if inside:
                rows, columns = (
                    np.s_[int(at) : int(at + side) + 1] for at, side in np.reshape([*inside], (2, 2)).T[::-1]
                )
                visibility = (1 - cover[rows, columns].mean()) * inside.area / whole.area
            visibility *= np.interp(self._presence[index], (0.05, 0.6), (0, 1))
            sight = {name: np.interp(each[index], (0.05, 0.35), (0, 1)) for name, each in self._opacities.items()}
            frame = Frame(images.get("rgb"), images.get("thermal"), None, seconds, seconds)
            yield Moment(frame, seconds, inside if inside and visibility > 0.15 else whole, float(visibility), sight)

    def _placed(self, layers: Sequence[Layer], index: int, opacity: float) -> list[Layer]:
        """The layers at a frame, from back to front. The last of `layers` is the target's first look."""
        placed = [
            replace(layer, place=path[index], velocity=STILL, swerve=STILL)
            for layer, path in zip(layers, self._paths, strict=False)
        ]
        target, first, aging = placed[len(self._cast.behind)], layers[-1], self._aging[index]
        target.image = cv2.addWeighted(first.image, 1 - aging, target.image, aging, 0).reshape(first.image.shape)
        target.scale, target.stretch = self._scales[index], first.stretch ** (1 - aging)
        if not target.opaque:
            gains = opacity * np.diag([self._lights[index]] * (first.image.shape[-1] - 1) + [1])
            target.image = cv2.transform(target.image, gains)
            target.other_look = None if target.other_look is None else cv2.transform(target.other_look, gains)
        return placed

    def _box(self, target: Layer, view: np.ndarray, pose_time: float) -> Box:
        outline = target.figure.outline(pose_time, target.image.shape) if target.figure else self._cast.outline
        points = target.locate(outline, 0, pose_time) @ view[:, :2] + view[:, 2]
        low, high = points.min(0), points.max(0)
        return Box.from_centre(*(low + high) / 2, *(np.maximum(high - low, 1) * self._slack + self._margin))


def _disguise(random: np.random.Generator, layer: Layer, picture: np.ndarray) -> None:
    """Give a layer another shape and much of a picture's pattern, as a thing has that is seen from its other side."""
    height, width, channels = layer.image.shape
    colours, alpha = layer.image[..., :-1].astype(np.float32), layer.image[..., -1:] / 255
    foreign = cv2.resize(picture, (width, height))[..., : channels - 1].astype(np.float32)
    kept = random.uniform(0.5, 1) if channels == 4 else 1
    foreign += kept * (colours.sum((0, 1)) / (alpha.sum() + 1e-6) - foreign.mean((0, 1)))
    colours += random.uniform(0.3, 1 if channels == 4 else 0.7) * (foreign.clip(0, 255) * alpha - colours)
    layer.image = np.dstack([colours.astype(np.uint8), layer.image[..., -1]])
    layer.stretch *= math.exp(random.normal(0, 0.15))


def _twin(random: np.random.Generator, cast: Cast) -> Layer:
    """One who is much like the target, and will cross its path."""
    target, unlike = cast.target, random.uniform(0.2, 1)
    other = cast.first_look.image if target.other_look is None else target.other_look
    image = cv2.addWeighted(target.image, 1 - unlike, other, unlike, 0).reshape(other.shape)
    pose, figure = Pose(random, 0.3 * random.random(), 0.1), target.figure and Figure(random, 0.1)
    scale = looks.log_uniform(random, 0.9, 1.6)
    return replace(target, image=image, other_look=None, pose=pose, figure=figure, scale=scale)


def _widen(cast: Cast, picture: np.ndarray, pixels: float) -> None:
    """Set the backdrop into `picture`: alone, it would repeat many times in the image."""
    backdrop = cast.target if cast.target.opaque else cast.behind[0]
    height, width, channels = backdrop.image.shape
    margin = max(round((2 * _WIDTH * backdrop.side / pixels - min(width, height)) / 2), 1)
    wide = cv2.resize(picture[..., :channels], (width + 2 * margin, height + 2 * margin)).astype(np.float32)
    wide = wide.reshape(*wide.shape[:2], channels)
    wide = (wide - wide.mean((0, 1))) * (backdrop.image.std((0, 1)) / (wide.std((0, 1)) + 1)) + backdrop.image.mean(
        (0, 1)
    )
    share = cv2.blur(np.ones((height, width), np.float32), (width // 6 + 1, height // 6 + 1), borderType=0)
    share = (2 * share - 1).clip(0, 1)[..., None]
    for layer in [backdrop, cast.first_look] if cast.target.opaque else [backdrop]:
        image = wide.copy()
        image[margin:-margin, margin:-margin] += share * (layer.image - image[margin:-margin, margin:-margin])
        layer.image, layer.anchor = image.clip(0, 255).astype(np.uint8), layer.anchor + margin
    if cast.target.opaque:
        # To bend all of it would take longer than all else.
        cast.outline, cast.target.pose.bends = cast.outline + margin, False


def _warmed(random: np.random.Generator, layers: Sequence[Layer], cast: Cast) -> list[Layer]:
    """The colour layers as a thermal camera might see them."""
    tones = looks.backdrop_tones(random, True, random.random() < 0.2 and not cast.target.opaque)
    backdrop = replace(layers[0], image=looks.recoloured(layers[0].image, *tones))
    style = looks.Style(random, mean_around(backdrop), False)

    def warm(image: np.ndarray, change: float) -> np.ndarray:
        colours = (image[..., :3] * (255 / image[..., 3:].clip(1))).clip(0, 255).astype(np.uint8)
        return style.paint(random, np.dstack([colours, image[..., 3]]), change)

    warmed = []
    for layer in layers:
        if layer.opaque:
            warmed.append(replace(layer, image=looks.recoloured(layer.image, *tones)))
        else:
            other = None if layer.other_look is None else warm(layer.other_look, 0.2)
            image = warm(layer.image, 0.0 if layer is cast.target else 0.5)
            warmed.append(replace(layer, image=image, other_look=other))
    return warmed
