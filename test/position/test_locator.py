"""Which positions count as measured, from true boxes in the generated world."""

import numpy as np
import pytest

from rgbt_tracker_ros import Box, Frame, TargetResult, TrackState
from rgbt_tracker_ros.data.synthetic.world import Robot, Thing, World
from rgbt_tracker_ros.position.locator import Locator
from rgbt_tracker_ros.position.settings import PositionSettings
from rgbt_tracker_ros.rig.pairs import nanoseconds
from rgbt_tracker_ros.tracking.result import NO_RESPONSE

RATE = 15


def locate(source, metres, seconds, seen=lambda time, box: box, depth_stamp=lambda stamp: stamp):
    """{time: the walker's measured x, or why there is none}. `seen` gives its box, or None while it is UNCERTAIN."""
    world = World(lambda time: [Thing("walker", metres(time), 0.0)], size=(160, 128))
    depth, found = world.depth, {}
    world.depth = lambda stamp: depth(depth_stamp(stamp))
    locator = Locator(PositionSettings(source=source, frame="odom"), world, "rgb", {})
    for time in (np.arange(1, seconds * RATE) / RATE).tolist():
        world.frame(time, Robot())
        true = world.box(world.things(time)[0], Robot())[0]
        box = seen(time, true)
        target = TargetResult(
            box or true, 1.0, TrackState.TRACKING if box else TrackState.UNCERTAIN, NO_RESPONSE, {}, id=1
        )
        located = locator.locate(nanoseconds(time), Frame(), (0.0, 0.0), [target])
        found[time] = located.positions[1].place[0] if located.measured else located.doubts.get(1, locator.problem)
    return found


def between(found, first, last):
    return [each for time, each in found.items() if first <= time <= last]


@pytest.mark.parametrize("source", ["height", "ground"])
@pytest.mark.parametrize(("settling", "unsure"), [(0.01, 0), (0.6, 0), (0.01, 2.5)])
def test_a_walker_behind_a_hedge_has_no_range_until_the_legs_show_again(source, settling, unsure):
    """The box shortens over `settling` seconds, after the tracker has been `unsure` for some."""

    def seen(time, box):
        hidden = (0.8 if source == "height" else 0.55) / 1.7 * np.clip((time - 2) / settling, 0, 1) * (time < 8)
        return None if 2 < time < 2 + unsure else Box(box.x, box.y, box.width, box.height * (1 - hidden))

    found = locate(source, lambda _: 3.0, 10, seen)
    assert all(1.3 * 3 > each > 2.8 for each in found.values() if isinstance(each, float))
    assert all("it has leapt" in each for each in between(found, 2.7 + unsure, 7.9))
    assert all(isinstance(each, float) for each in between(found, 0, 2) + between(found, 8.8, 10))


@pytest.mark.parametrize("source", ["height", "ground", "depth"])
@pytest.mark.parametrize(("speed", "widening"), [(3.0, 1.0), (1.4, 1.8)])
def test_one_who_runs_off_or_turns_and_walks_away_is_believed(source, speed, widening):
    def seen(time, box):
        return box.resized(box.width / np.interp(time, (1.5, 2), (widening, 1)), box.height)

    found = locate(source, lambda time: 3 + speed * max(time - 2, 0), 4.5, seen)
    assert all(isinstance(each, float) for each in between(found, 3.2, 4.5))
    assert not any("leapt" in str(each) for each in found.values())


def test_a_box_whose_head_is_cut_has_no_range_from_that_frame_on():
    found = locate("height", lambda _: 3.0, 3, lambda time, box: box if time < 1 else box.moved(0, -box.y))
    assert set(between(found, 1, 3)) == {"there is no range: the image's edge cuts the box"}


def test_a_slow_depth_camera_serves_each_frame_and_one_that_stops_does_not():
    stamps = [nanoseconds(index / RATE) for index in range(1, 30, 3)]
    found = locate("depth", lambda _: 4.0, 4, depth_stamp=lambda now: max(each for each in stamps if each <= now))
    assert between(found, 0, 2.1) == pytest.approx([4.0] * 31, abs=0.15)
    assert all("there is no range" in each for each in between(found, 2.13, 4))
