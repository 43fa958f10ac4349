"""Each source against true geometry."""

import math
import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.data.bag_writer import header_of
from rgbt_tracker_ros.data.synthetic.world import BASELINE, Robot, Thing, World
from rgbt_tracker_ros.position.depth import from_depth
from rgbt_tracker_ros.position.parallax import Stereo, from_parallax
from rgbt_tracker_ros.position.ranges import Range, View, from_ground, from_height
from rgbt_tracker_ros.position.sensors import DepthImage
from rgbt_tracker_ros.rig.lens import Lens

LENS = Lens((640, 480), 500.0, 500.0, 319.5, 239.5)
LEVEL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
BOX = Box(280, 140, 80, 200)


def looking(height, pitch, yaw=0.0):
    pose = np.eye(4)
    pose[:3, :3], pose[2, 3] = Rotation.from_euler("yz", [pitch, yaw]).as_matrix() @ LEVEL, height
    return pose


def box_of(view, x, y, height=1.7):
    (left, top), (right, bottom) = view.lens.project(
        (np.array([[x, y, height], [x, y, 0]]) - view.pose[:3, 3]) @ view.pose[:3, :3]
    )
    return Box.from_centre((left + right) / 2, (top + bottom) / 2, 0.3 * (bottom - top), bottom - top)


@pytest.mark.parametrize("seed", range(20))
def test_height_and_ground_give_the_range_from_any_mounting_and_lens(seed):
    random = np.random.default_rng(seed)
    distance, height, yaw, side = random.uniform((5, 0.6, -3, -0.2), (15, 3, 3, 0.2))
    lens = Lens(LENS.size, 500.0, 500.0, 319.5, 239.5, distortion=(random.uniform(-0.2, 0.1), 0.02))
    view = View(lens, looking(height, math.atan2(height - 0.85, distance) + random.uniform(-0.1, 0.1), yaw))
    x, y = distance * math.cos(yaw + side), distance * math.sin(yaw + side)
    for found in (from_height(view, box_of(view, x, y), 1.7), from_ground(view, box_of(view, x, y), 0.0, 0.0)):
        assert found.metres == pytest.approx(math.hypot(distance, height - 0.85), rel=0.02)


def test_the_deviation_grows_with_the_range_and_fastest_on_the_ground():
    view = View(LENS, looking(0.5, 0))
    near, far = (
        [from_height(view, box, 1.7), from_ground(view, box, 0, 0.005)] for box in (box_of(view, x, 0) for x in (4, 24))
    )
    assert far[0].deviation / near[0].deviation == pytest.approx(6, rel=0.05)
    assert far[1].deviation / near[1].deviation > 10


@pytest.mark.parametrize("move", [(-290, 0), (290, 0), (0, 140), (0, -140)])
def test_a_cut_box_gives_no_range_from_its_size_or_from_feet_that_are_cut(move):
    view, box = View(LENS, looking(1, 0.2)), BOX.moved(*move)
    assert from_height(view, box, 1.7) is None
    assert (from_ground(view, box, 0, 0) is None) == (move != (0, -140))


def test_feet_above_the_horizon_give_none_and_a_buried_camera_is_named():
    assert from_ground(View(LENS, looking(1, -0.3)), BOX, 0, 0) is None
    with pytest.raises(ValueError, match="under the ground"):
        from_ground(View(LENS, looking(1, 0)), BOX, 2, 0)


def depth_range(metres, expected=None, unit=1.0):
    found = from_depth(View(LENS, None), BOX, DepthImage(0, metres, unit), LENS, np.eye(4), 0.001, expected)
    return found and found.metres


def person_at(metres, background=12.0):
    """A thin one, who fills a third of the box."""
    image = np.full((480, 640), background, np.float32)
    image[145:338, 305:335] = metres
    return image


@pytest.mark.parametrize("background", [4.6, 12.0, 0.0, np.nan, np.inf])
def test_depth_is_the_targets_and_not_the_backgrounds(background):
    assert depth_range(person_at(4, background)) == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize("occluder", [np.s_[:, 300:322], np.s_[230:, :], np.s_[:, :322]])
def test_nor_an_occluders(occluder):
    image = person_at(4)
    image[occluder] = 2
    assert depth_range(image) == pytest.approx(4, abs=0.01)


def test_holes_are_allowed_but_a_few_stray_pixels_are_no_target():
    image = (1000 * person_at(4)).astype(np.uint16)
    image[np.random.default_rng(0).random(image.shape) < 0.7] = 0
    assert depth_range(image, unit=0.001) == pytest.approx(4, abs=0.01)
    image[:] = 0
    assert depth_range(image, unit=0.001) is None
    image[240:246, 320:326] = 3000
    assert depth_range(image, unit=0.001) is None


def test_of_two_people_in_the_box_it_is_the_one_that_was_expected():
    image = person_at(4)
    image[145:338, 290:320] = 3
    assert [depth_range(image, Range(each, 0.05)) for each in (3.1, 4.1)] == pytest.approx([3, 4], abs=0.01)


@pytest.mark.parametrize("distance", [2.2, 5, 12])
def test_depth_from_a_camera_beside_and_parallax_in_the_generated_world(distance):
    world = World(lambda _: [Thing("walker", distance, 0.1 * distance)])
    frame, (box, _) = world.frame(1.0, Robot()), world.box(world.things(0)[0], Robot())
    view, to_view = View(world.lens("rgb")[0], None), world.transform("rgb_optical", "depth_optical", 0)
    depth = from_depth(view, box, world.depth(10**9), world.lens("depth")[0], to_view, 0.001, None)
    parallax = from_parallax(view, box, frame, Stereo(np.eye(3), np.array([BASELINE * view.lens.fx, 0])), None)
    for found in (depth, parallax):
        assert abs(found.metres - math.hypot(distance, 0.1 * distance)) < 2 * found.deviation < 0.1 * distance


def packed(values, format, scale=0.0, offset=0.0):
    data = struct.pack("<iff", 0, scale, offset) + cv2.imencode(".png", values.astype(np.uint16))[1].tobytes()
    return SimpleNamespace(header=header_of(5, ""), format=format, data=data)


@pytest.mark.parametrize(
    "format", ["16UC1; compressedDepth png", "16UC1; compressedDepth", "32FC1; compressedDepth png"]
)
def test_compressed_depth_gives_metres_and_keeps_its_holes(format):
    metres = np.array([[0.5, 2.0], [np.inf, 7.5]])
    if format.startswith("16"):
        message = packed(np.nan_to_num(1000 * metres, posinf=0), format)
    else:  # The transport's defaults: a quantisation of 100, and at most 10 m.
        message = packed((10100 / metres - 1009).clip(0), format, 10100.0, -1009.0)
    image = DepthImage.from_message(message)
    assert image.values * image.unit == pytest.approx(np.nan_to_num(metres, posinf=0), abs=0.01)


@pytest.mark.parametrize(
    ("format", "length", "cause"),
    [
        ("16UC1; compressedDepth rvl", 99, "RVL"),
        ("16UC1; compressedDepth png", 7, "corrupt"),
        ("mono8; png", 99, "not 16UC1"),
    ],
)
def test_depth_that_cannot_be_read_is_named(format, length, cause):
    message = packed(np.ones((2, 2)), format)
    message.data = message.data[:length]
    with pytest.raises(ValueError, match=cause):
        DepthImage.from_message(message)
