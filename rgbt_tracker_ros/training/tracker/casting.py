"""Drawing a scene's parts from the library: its target, and what lies behind, beside and before that."""

import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.region import SearchRegion
from rgbt_tracker_ros.training.tracker.layers import (
    Layer,
    Thing,
    backdrop,
    marking,
    placed,
    prominence,
    scenery,
    sprite,
)
from rgbt_tracker_ros.training.tracker.shots import SHOTS, log_uniform
from rgbt_tracker_ros.training.tracks.library import Library
from rgbt_tracker_ros.training.tracks.store import TrackStore

# How far a thing of so many pixels a side must stand out. One that cannot be seen teaches to be sure of anything.
_SIDES, _PROMINENCES = (5, 8, 20), (3.0, 2.0, 0.8)
_TRIES = 4
_MARK_SIDE = 48  # pixels
_MARKED_ODDS, _SMALL_MARKED_ODDS = 0.04, 0.12
_DULL_ODDS = {"rgb": 0.2, "thermal": 0.6, "spot": 0.8}
_MOST_STRETCH = 1.3


class Lead(NamedTuple):
    """The target: a track, its row for each shot, and how far it stands out in the first."""

    store: TrackStore
    track: range
    rows: list[int]
    prominence: float

    @property
    def least_side(self) -> float:
        """Pixels at which it can still be seen."""
        return float(np.interp(self.prominence, _PROMINENCES[::-1], _SIDES[::-1]))


class Bystander(NamedTuple):
    """direction: from the target. distance: in target sizes."""

    layer: Layer
    direction: float
    distance: float

    def beside(self, random: Random, box: Box, index: int) -> Layer:
        """It keeps about its place, but was elsewhere in the first shot."""
        direction = self.direction + (random.gauss(0, 0.3) if index else 1.5)
        distance = self.distance * (random.uniform(0.75, 1.15) if index else 1.4)
        x = box.centre[0] + distance * box.width * math.cos(direction)
        y = box.centre[1] + 0.7 * distance * box.height * math.sin(direction)
        width, height = (side * random.uniform(0.85, 1.15) for side in (box.width, box.height))
        return self.layer._replace(to_scene=placed(x, y, width, height, random.gauss(0, 0.08)))


class Foreground(NamedTuple):
    """posts: things drawn out into poles and branches, each with its thickness in target widths and its angle.

    mark: the camera's own graphics.
    """

    posts: list[tuple[Thing, float, float]]
    mark: Thing | None

    def before(self, random: Random, box: Box, index: int) -> list[Layer]:
        """The target passes behind the posts, which keep their places among themselves. It starts under the mark."""
        x, y = random.gauss(box.centre[0], (0.8 if index else 0.4) * box.width), box.centre[1]
        layers = [
            Layer(thing, placed(x + 0.35 * box.width * place, y, thickness * box.width, 6 * box.height, angle))
            for place, (thing, thickness, angle) in zip((0, 1, -1, 2, -2), self.posts, strict=False)
        ]
        gap = math.sqrt(box.area) * (random.choice((0.2, 0.5, 1, 2)) if index else 0.1)
        x, y = (random.gauss(each, gap) for each in box.centre)
        return layers + ([Layer(self.mark, placed(x, y, _MARK_SIDE, _MARK_SIDE))] if self.mark else [])


def draw_lead(random: Random, library: Library, kind: str) -> Lead:
    for _ in range(_TRIES):
        store, track = library.draw(random, kind)
        patch = store.patch((rows := _moments(random, track))[0])
        layer = Layer(backdrop(patch), placed(0, 0, patch.box.width, patch.box.height))
        lead = Lead(store, track, rows, max(prominence([layer], camera) for camera in patch.images))
        if lead.prominence > np.interp(max(math.sqrt(patch.box.area), 8), _SIDES, _PROMINENCES):
            break
    return lead


def draw_bystander(random: Random, library: Library, lead: Lead, look: int = 0, twin: bool = True) -> Bystander:
    """A twin differs from the target only in colour."""
    rival = None if twin and random.random() < 0.3 else library.rival(random, lead.store, lead.track)
    thing = sprite(lead.store.patch(random.choice(rival or lead.track)))
    tint = random.randrange(1, 10) * (rival is None or random.random() < 0.3)
    return Bystander(Layer(thing, np.eye(3), look + tint), random.uniform(0, 2 * math.pi), random.uniform(0.35, 1.5))


def draw_foreground(random: Random, library: Library, small: bool = False) -> Foreground:
    """A `small` target is more often under a mark, which can take its place."""
    count = random.choice((1, 1, 2, 3, 5)) * (random.random() < 0.2)
    things = [sprite(store.patch(track[0])) for store, track in (library.draw(random) for _ in range(count))]
    posts = [(each, random.uniform(0.06, 0.3), random.gauss(0, random.choice((0.05, 0.8)))) for each in things]
    marked = random.random() < (_SMALL_MARKED_ODDS if small else _MARKED_ODDS)
    return Foreground(posts, marking(random) if marked else None)


def draw_contrast(random: Random, kind: str) -> float:
    """Of a backdrop in that camera, or behind a "spot"."""
    return log_uniform(random, 0.06, 0.7) if random.random() < _DULL_ODDS[kind] else 1.0


def draw_scenery(random: Random, library: Library, camera: str, own: Layer, contrast: float = 1.0) -> Layer:
    """A backdrop against which `own` can be seen."""
    for attempt in range(_TRIES):
        thing = scenery(random, library.scenery(random, camera), contrast * 0.7**attempt)
        side = max(SearchRegion.around(own.box).extent) * random.uniform(0.8, 1.7)
        if prominence([layer := Layer(thing, placed(0, 0, side, side)), own], camera) > 1.2:
            break
    return layer


def cut_outs(store: TrackStore, rows: Sequence[int]) -> tuple[list[Thing], list[float]]:
    """Each row's sprite, and its shape: the log of width over height."""
    sprites = {row: sprite(store.patch(row)) for row in set(rows)}
    shapes = [math.log(box.width / box.height) for box in map(store.box, rows)]
    return [sprites[row] for row in rows], [min(max(each, -_MOST_STRETCH), _MOST_STRETCH) for each in shapes]


def _moments(random: Random, track: range) -> list[int]:
    """The first box, and three near each other at any time."""
    first = random.choice(track)
    rows, way = [first if random.random() < 0.25 else random.choice(track)], random.choice((-1, 1))
    for _ in range(SHOTS - 1):
        rows.append(min(max(rows[-1] + way * random.choice((1, 1, 2, 3, 5)), track[0]), track[-1]))
    return [first, *rows[1:]]
