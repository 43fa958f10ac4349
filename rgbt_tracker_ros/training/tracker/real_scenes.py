"""Scenes of a real track or a still, in its own surroundings."""

import math
from random import Random

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.training.tracker import casting
from rgbt_tracker_ros.training.tracker.layers import Layer, backdrop, ground, placed, sprite
from rgbt_tracker_ros.training.tracker.shots import (
    IMPOSTOR_ODDS,
    STAYING_ODDS,
    Looseness,
    Scene,
    Shot,
    is_within_reach,
    log_uniform,
    searched,
)
from rgbt_tracker_ros.training.tracks.library import Library
from rgbt_tracker_ros.training.tracks.store import TrackStore

_VANISHING_ODDS = (0.0, 0.02, 0.03, 0.12)  # in each shot


def real_scene(random: Random, library: Library) -> Scene:
    store, track, rows, _ = lead = casting.draw_lead(random, library, "any")
    still, scale, mirror = len(track) == 1, _distance(random, lead, rows[0]), random.choice((-1, 1))
    looseness = Looseness.draw(random, scale * math.sqrt(store.box(rows[0]).area))
    bystanders = [casting.draw_bystander(random, library, lead) for _ in range(random.choice((0, 0, 0, 1, 1, 2)))]
    foreground = casting.draw_foreground(random, library)
    shots, angle, rival = [], 0.0, None
    for index, row in enumerate(rows):
        if not (rival and random.random() < STAYING_ODDS):
            rival = library.rival(random, store, track) if random.random() < IMPOSTOR_ODDS[index] else None
            # The box slips to a neighbour, in that one's own surroundings; or someone steps in front.
            slips, its_row = random.random() < 0.6, random.choice(rival or track)
        shown = (store.row_at(rival, row) or its_row) if rival and slips else row
        if index == 1 and random.random() < 0.5:
            scale = _distance(random, lead, row)
        roll = random.choice((0.02, 0.02, 0.02, 0.02, 0.1, 0.2, 0.6 / (index or 1)))
        angle += random.gauss(0, roll) * bool(index)

        patch = store.patch(shown)
        size = np.array([patch.box.width, patch.box.height]) * scale
        if shown != row:
            size *= math.sqrt(store.box(row).area / patch.box.area) ** random.choice((0, 1))
        elif still:
            size *= np.exp([random.gauss(0, 0.07), random.gauss(0, 0.07)])
        layers = [Layer(backdrop(patch), placed(0, 0, mirror * size[0], size[1], angle))]
        box, present = layers[0].box, rival is None
        # The first shot gets other surroundings, or they would give the target away.
        if not index and random.random() < (0.75 if still else 0.3 * (patch.mask is not None)):
            cut_out = layers[0]._replace(thing=sprite(patch))
            layers = [casting.draw_scenery(random, library, random.choice(tuple(patch.images)), cut_out), cut_out]

        if rival and not slips:
            x, y = size * (random.gauss(0, 0.1), random.gauss(0, 0.05))
            width, height = size * random.uniform(1.05, 1.4)
            layers.append(Layer(sprite(store.patch(its_row)), placed(x, y, width, height, angle)))
            box = layers[-1].box
        elif not rival and random.random() < _VANISHING_ODDS[index]:
            # It has gone, and all around is as it was. Or a harmless piece of ground lies beside it.
            present = random.random() < 0.25
            cover = placed(present * random.choice((-1.4, 1.4)) * size[0], 0, 1.25 * size[0], 1.25 * size[1], angle)
            layers.append(Layer(ground(random, patch), cover))
        layers += [each.beside(random, box, index) for each in bystanders]
        layers += foreground.before(random, box, index)

        region = searched(random, box := looseness.apply(box), index)
        if rival and slips and _same_moment(store, shown, row):
            own = looseness.apply(_in_frame_of(layers[0], store.box(shown), store.box(row)))
            box, present = (own, True) if is_within_reach(region, own) else (box, False)
        shots.append(Shot(layers, region, box, present))
    return Scene(shots, tuple(name for name in CAMERAS if store.has(track[0], name)), still)


def _distance(random: Random, lead: casting.Lead, row: int) -> float:
    """The scale at which the target is shown. Some are made small, and more of those that stand out."""
    least = min(lead.least_side, 12) / math.sqrt(lead.store.box(row).area)
    odds = 0.5 if lead.prominence > 2 else 0.25
    return log_uniform(random, least, 1) if least < 1 and random.random() < odds else 1.0


def _same_moment(store: TrackStore, row: int, other: int) -> bool:
    return all(store.rows[name][row] == store.rows[name][other] for name in ("clip", "frame"))


def _in_frame_of(layer: Layer, its_box: Box, box: Box) -> Box:
    """Where `box` lies in the scene, given the layer of the thing in `its_box` on the same frame."""
    to_its_own = np.linalg.solve(*(placed(*each.centre, each.width, each.height) for each in (its_box, box)))
    return layer._replace(to_scene=layer.to_scene @ to_its_own).box
