"""Scenes of a cut-out that turns and changes its shape before any backdrop, among its like."""

import math
from random import Random
from typing import NamedTuple

from rgbt_tracker_ros.training.tracker import casting
from rgbt_tracker_ros.training.tracker.layers import Layer, Thing, faded, moved_joints, placed, posed, spot
from rgbt_tracker_ros.training.tracker.shots import (
    IMPOSTOR_ODDS,
    SHOTS,
    SMALL,
    STAYING_ODDS,
    Looseness,
    Scene,
    Shot,
    log_uniform,
    searched,
)
from rgbt_tracker_ros.training.tracks.library import Library


class _Figure(NamedTuple):
    """things, shapes: for each shot; a shape is the log of width over height. side: pixels, in the first.

    wildness: how much it turns and stretches. contrast: of its backdrop.
    """

    things: list[Thing]
    shapes: list[float]
    side: float
    is_spot: bool
    wildness: float
    contrast: float


def composed_scene(random: Random, library: Library) -> Scene:
    camera = "thermal" if random.random() < 0.45 else "rgb"
    lead = casting.draw_lead(random, library, "thermal" if camera == "thermal" and random.random() < 0.6 else "mask")
    things, shapes, side, is_spot, wildness, contrast = _draw_figure(random, lead, camera)
    look, looseness, pace = 10 * random.randrange(10**6), Looseness.draw(random, side), random.choice((0, 0.5, 1, 1.5))
    others = [casting.draw_bystander(random, library, lead, look) for _ in range(random.choice((0, 0, 1, 1, 2, 3)))]
    foreground = casting.draw_foreground(random, library, side < SMALL)
    angle, stretch, mirror = random.gauss(0, 0.1), 0.0, 1
    shots, present, stand_ins = [], True, list[Layer]()
    for index, (thing, shape) in enumerate(zip(things, shapes, strict=True)):
        leaps = index == 1 and random.random() < 0.8  # Any time may have passed since the first box.
        change = wildness * (1 if leaps else 0.3 * bool(index))
        angle, stretch = angle + random.gauss(0, 0.3 * change), stretch + random.gauss(0, 0.2 * change)
        mirror *= -1 if leaps and random.random() < 0.25 * wildness else 1
        side = max(side * math.exp(random.gauss(0, 0.55 * leaps)), 5 if is_spot else 3)
        width, height = (side * math.exp(sign * (shape + stretch) / 2) for sign in (1, -1))
        own = Layer(thing, placed(0, 0, mirror * width, height, angle), look)
        own = faded(own, random.uniform(0.55, 1)) if is_spot else own  # It flickers between the pixels.

        if not index or random.random() < (0.6 if leaps else 0.06):
            behind = casting.draw_scenery(random, library, camera, own, contrast)
        drift = placed(pace * random.gauss(0, 0.25 * side + 1), pace * random.gauss(0, 0.15 * side + 1), 1, 1)
        behind = behind._replace(to_scene=drift @ behind.to_scene)

        if present or random.random() >= STAYING_ODDS:
            present = random.random() >= IMPOSTOR_ODDS[index]
            stand_ins = [] if present else _stand_ins(random, library, lead, own)
        middle = [own] if present else [each._replace(to_scene=own.to_scene) for each in stand_ins]
        box = (middle or [own])[0].box
        near = [each.beside(random, box, index) for each in others]
        box = looseness.apply(box)
        layers = [behind, *near[::2], *middle, *near[1::2], *foreground.before(random, box, index)]
        shots.append(Shot(layers, searched(random, box, index), box, present))
    return Scene(shots, (camera,), True)


def _draw_figure(random: Random, lead: casting.Lead, camera: str) -> _Figure:
    side = log_uniform(random, 3, SMALL) if random.random() < 0.25 else random.uniform(SMALL, 60)
    wildness = random.choice((0.15, 0.5, 1, 1.5))
    if is_spot := side < SMALL and random.random() < (0.65 if camera == "thermal" else 0.2):
        things, side, shapes = [spot(random)] * SHOTS, max(side, 5), [random.gauss(0, 0.15)] * SHOTS
    else:
        things, shapes = casting.cut_outs(lead.store, lead.rows)
        if lead.store.has(lead.rows[0], "mask") and random.random() < 0.6:
            things = _posing(random, things)
    contrast = casting.draw_contrast(random, "spot" if is_spot else camera)
    return _Figure(things, shapes, side, is_spot, wildness, contrast)


def _posing(random: Random, things: list[Thing]) -> list[Thing]:
    """Any pose after the first shot, which then changes little by little."""
    spread = random.uniform(0.03, 0.13)
    poses = [moved_joints(random, 0, 0.5 * spread), moved_joints(random, 0, spread)]
    while len(poses) < len(things):
        poses.append(moved_joints(random, 0.8 * poses[-1], 0.6 * spread))
    return list(map(posed, things, poses))


def _stand_ins(random: Random, library: Library, lead: casting.Lead, own: Layer) -> list[Layer]:
    """What is there when the target has gone: nothing, another thing, or a trace such as its warmth leaves."""
    if (draw := random.random()) < 0.55:
        return [faded(own, random.uniform(0.04, 0.16))] * (draw < 0.1)
    return [casting.draw_bystander(random, library, lead, own.look, twin=False).layer]
