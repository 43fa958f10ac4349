"""A few seconds of video from the store, with the truth: a real track or a cut-out, among things that hide it.

A scene's unit is the target's first size.
"""

import math
from collections.abc import Iterator
from random import Random

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import CAMERAS, Frame
from rgbt_tracker_ros.tracking.region import SearchRegion
from rgbt_tracker_ros.training.confidence.moment import Moment, spell
from rgbt_tracker_ros.training.confidence.paths import Paths
from rgbt_tracker_ros.training.tracker.casting import cut_outs, draw_contrast
from rgbt_tracker_ros.training.tracker.layers import (
    Layer,
    backdrop,
    covered_share,
    faded,
    ground,
    placed,
    render,
    scenery,
    spot,
    sprite,
)
from rgbt_tracker_ros.training.tracker.shots import log_uniform
from rgbt_tracker_ros.training.tracks.library import Library
from rgbt_tracker_ros.training.tracks.store import TrackStore

_SIDE = 224  # pixels, before a small target's video is shrunk
_REAL_SHARE, _PEACEFUL_SHARE, _ABSENT_SHARE, _PAIR_SHARE = 0.5, 0.35, 0.35, 0.3
_REPLACED_SHARE = 0.45  # of the targets that go: a stranger comes in their place
_SPOT_SHARE = 0.15  # of the cut-outs
_CLOUDY_SHARE = 0.25  # of the backdrops. The network has not seen such blobs, and errs on them as on new scenes.
_LONGEST = 150  # frames
_GRAIN = np.random.default_rng(0).normal(size=(2 * _SIDE, 2 * _SIDE, 3)).astype(np.float32)


class Video:
    """cameras: one that its pictures are really of, or both."""

    def __init__(self, random: np.random.Generator, library: Library) -> None:
        self._random, self._draws, self._library = random, Random(int(random.integers(2**32))), library
        real, rate = (
            library.has("video") and random.random() < _REAL_SHARE,
            random.choice([30, 15, 10, 60], p=[0.74, 0.1, 0.13, 0.03]),
        )
        self._seconds = seconds = np.arange(int(log_uniform(random, 50, _LONGEST))) / rate
        kind = "video" if real else random.choice(["mask", "thermal"], p=[0.7, 0.3])
        self._store, self._track = store, track = library.draw(self._draws, kind)
        own = "thermal" if not store.has(track[0], "rgb") or random.random() < (0.1 if real else 0.3) else "rgb"
        self.cameras = CAMERAS if random.random() < _PAIR_SHARE * (1.4 if own == "rgb" else 0.4) else (own,)
        self._view = random.uniform(5.0, 6.5) if real else log_uniform(random, 5.5, 13)
        self._pixels = _SIDE if random.random() < 0.65 else round(_SIDE * log_uniform(random, 0.25, 1))
        self._look, wildness = 10 * int(random.integers(10**6)), random.random() ** (1.1 if own == "rgb" else 1.6)
        self._paths = Paths(random, seconds, np.full(2, self._view / 2), wildness)
        self._target = self._real() if real else self._cut_out(wildness)
        self._paths.target = np.array([each.to_scene[:2, 2] for each in self._target])
        self._centres, self._backdrop = self._paths.camera(follows=real), None if real else self._scenery(own)
        count = 0 if random.random() < _PEACEFUL_SHARE else random.choice([1, 1, 2, 2, 3, 5])
        fronts = (random.random(count) < 0.6).tolist()
        others = [(self._neighbour(self._paths.neighbour(each)), each or real) for each in fronts]
        self._behind, self._in_front = ([layers for layers, front in others if front == side] for side in (False, True))
        self._presence, self._opacities = np.ones(len(seconds)), {name: np.ones(len(seconds)) for name in CAMERAS}
        if random.random() < _ABSENT_SHARE:
            self._hide(real)
        if not real and len(self.cameras) == 2 and random.random() < 0.3:  # as through glass, or in camouflage
            self._opacities[random.choice(CAMERAS)] -= np.interp(seconds, *spell(random, 0.5))

    def __iter__(self) -> Iterator[Moment]:
        random, whole = self._random, Box(0, 0, self._pixels, self._pixels)
        slack = np.exp(random.normal(0.03, 0.1, 2) * (random.random() < 0.5))
        zooms = np.exp((random.exponential(0.2) * self._paths.course(2.0)).clip(-0.8, 0.8) * (random.random() < 0.3))
        gammas = np.exp(random.normal(0, 0.2) + random.exponential(0.15) * self._paths.course(1.0))
        noise, inverted = log_uniform(random, 0.4, 4), random.random() < 0.1
        for index, seconds in enumerate(self._seconds.tolist()):
            target, view = self._target[index], self._view * zooms[index]
            region = SearchRegion(tuple(self._centres[index]), (view, view), (1, 1))
            behind, in_front = ([each[index] for each in side] for side in (self._behind, self._in_front))
            images = {}
            for camera in self.cameras:
                own = faded(target, float(self._presence[index] * self._opacities[camera][index]))
                picture = render([*filter(None, [self._backdrop]), *behind, own, *in_front], region, camera, _SIDE)
                tones = np.linspace(0, 1, 256) ** gammas[index]
                picture = cv2.LUT(
                    picture, (255 * (1 - tones if inverted and camera == "thermal" else tones)).astype(np.uint8)
                )
                images[camera] = self._sensed(picture, noise)
            x, y, *sides = region.encode(target.box)
            box = Box.from_centre(*self._pixels * np.array([x + 0.5, y + 0.5, *np.exp(sides) * slack]))
            inside = box.intersection(whole)
            visibility = (inside.area / box.area if inside else 0) * (1 - covered_share(target.box, in_front))
            visibility *= np.interp(self._presence[index], (0.05, 0.6), (0, 1))
            sight = {
                name: float(np.interp(self._opacities[name][index], (0.05, 0.35), (0, 1))) for name in self.cameras
            }
            frame = Frame(images.get("rgb"), images.get("thermal"), None, seconds, seconds)
            yield Moment(frame, seconds, inside if inside and visibility > 0.15 else box, float(visibility), sight)

    def _sensed(self, picture: np.ndarray, noise: float) -> np.ndarray:
        side, (top, left) = self._pixels, self._random.integers(_SIDE, size=2)
        picture = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)
        grain = _GRAIN[top : top + side, left : left + side]
        return cv2.addWeighted(picture, 1, grain if picture.ndim == 3 else grain[..., 0], noise, 0, dtype=cv2.CV_8U)

    def _rows(self, track: range) -> list[int]:
        """One for each frame. It plays the track there and back, and a long one at any pace."""
        pace = self._random.choice([1, 1, 2, 3]) if len(track) > _LONGEST / 2 else 1
        steps = self._random.integers(2 * len(track)) + pace * np.arange(len(self._seconds))
        return [track[abs(step % max(2 * len(track) - 2, 1) - len(track) + 1)] for step in steps.tolist()]

    def _real(self) -> list[Layer]:
        """The target in its own surroundings, as it moved."""
        store, rows, mirror = self._store, self._rows(self._track), self._random.choice([-1, 1])
        things, first = {row: backdrop(store.patch(row)) for row in set(rows)}, store.box(rows[0])
        to_scene = placed(0, 0, mirror / math.sqrt(first.area), 1 / math.sqrt(first.area))
        boxes = (store.box(row).moved(-first.centre[0], -first.centre[1]) for row in rows)
        return [
            Layer(things[row], to_scene @ placed(*box.centre, box.width, box.height), self._look)
            for row, box in zip(rows, boxes, strict=True)
        ]

    def _cut_out(self, wildness: float) -> list[Layer]:
        if self._random.random() < _SPOT_SHARE:
            self._pixels, thing = round(self._view * self._random.uniform(5, 12)), spot(self._draws)
            least = self._random.uniform(0.5, 1)  # It flickers between the pixels.
            return [
                faded(Layer(thing, placed(x, y, 1, 1)), self._draws.uniform(least, 1)) for x, y in self._paths.target
            ]
        return self._actor(self._store, self._track, self._paths.target, 1.0, self._look, wildness)

    def _actor(
        self, store: TrackStore, track: range, path: np.ndarray, size: float, look: int, wildness: float
    ) -> list[Layer]:
        """A cut-out on that path, which turns, nears and changes its shape."""
        random, (things, shapes) = self._random, cut_outs(store, self._rows(track[:: len(track) // 30 + 1]))
        angles, stretches, nearing = (
            gain * random.exponential(0.05 + 0.3 * wildness) * self._paths.course(1.0) for gain in (1, 0.6, 0.7)
        )
        widths, heights = size * np.exp(nearing.clip(-0.8, 0.8) + np.outer([0.5, -0.5], stretches + shapes))
        widths *= random.choice([-1, 1])
        return [
            Layer(thing, placed(*place, *pose), look)
            for thing, place, *pose in zip(things, path, widths, heights, angles, strict=True)
        ]

    def _neighbour(self, path: np.ndarray, twins: float = 0.35) -> list[Layer]:
        """One of the target's kind, its twin, perhaps in another colour, or anything."""
        random, store, track = self._random, self._store, self._track
        role, tint = (
            random.choice(["kind", "twin", "other"], p=[0.8 - twins, twins, 0.2]),
            max(int(random.integers(-4, 10)), 0),
        )
        if role == "other":
            store, track = self._library.draw(self._draws, "mask" if "rgb" in self.cameras else "any")
        elif role == "kind" and (rival := self._library.rival(self._draws, store, track)):
            track, tint = rival, 0
        elif role == "kind":
            tint = tint or 1
        size = log_uniform(random, 0.85, 2.2 if role == "other" else 1.3)
        return self._actor(store, track, path, size, self._look + tint, 0.2)

    def _scenery(self, camera: str) -> Layer:
        """Any backdrop."""
        random = self._random
        patch, side = self._library.scenery(self._draws, camera), self._view * random.uniform(0.7, 1.5)
        if random.random() < _CLOUDY_SHARE:
            clouds = cv2.GaussianBlur(_GRAIN, (0, 0), log_uniform(random, 1.5, 7))
            patch = patch._replace(images={"rgb": cv2.convertScaleAbs(clouds, None, 40 / clouds.std(), 128)})
        return Layer(scenery(self._draws, patch, draw_contrast(self._draws, camera)), placed(0, 0, side, side))

    def _hide(self, real: bool) -> None:
        """For a while it is behind something, out of view, or gone."""
        random, seconds = self._random, self._seconds
        # When it begins to go, has gone, begins to return and is back.
        spans = random.uniform((0.03, 0, 0.1, 0), (0.35, 0.16, 0.45, 0.16)) * (
            1,
            random.random() < 0.6,
            1,
            random.random(),
        )
        moments = np.cumsum(spans + 0.001) * seconds[-1]
        away = np.interp(seconds, moments, [0, 1, 1, random.random() < 0.15])
        way = random.choice(["behind", "out of view", "gone"], p=[0.5, 0, 0.5] if real else [0.25, 0.3, 0.45])
        if way == "gone" and random.random() < _REPLACED_SHARE:
            comes, path = random.uniform(*moments[1:3]), self._paths.target + random.normal(0, 0.3, 2)
            shown = (seconds > comes) & (away > 0.5)
            self._in_front.append(list(map(faded, self._neighbour(path, twins=0), shown.tolist())))
        if way == "behind":
            store, track = self._library.draw(self._draws, self.cameras[0])
            size, passing = random.uniform(2, 3.5), np.interp(seconds, moments, [-1, -0.05, 0.05, 1])
            path = self._paths.target + np.outer(passing * (size + 1), [random.choice([-1, 1]), 0])
            wall = sprite(store.patch(track[0])._replace(mask=np.full((2, 2), 255, np.uint8)))
            self._in_front.append([Layer(wall, placed(x, y, size, 1.5 * size)) for x, y in path])
        elif way == "out of view":
            self._centres += np.outer(away, self._paths.out_of_view())
        elif real:
            piece = ground(self._draws, self._store.patch(self._track[0]))
            covers = (Layer(piece, each.to_scene @ placed(0, 0, 1.3, 1.3), self._look) for each in self._target)
            self._in_front.insert(0, list(map(faded, covers, away.tolist())))
        else:
            self._presence -= away
