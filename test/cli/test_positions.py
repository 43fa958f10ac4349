"""positions.csv, from a bag's own CameraInfo, depth and TF."""

import numpy as np
import pytest
from world_tools import WALKER, robot_at, true_box, write_world_bag

from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.data.synthetic.world import camera_pose

FRAMES = 30


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return write_world_bag(tmp_path_factory.mktemp("world") / "bag", FRAMES)


def track(bag, out, *settings):
    box = ",".join(map(str, true_box(0)))
    return main(
        ["track", str(bag), "--box", box, "--no-video", "--out", str(out), *(f"--set={each}" for each in settings)]
    )


@pytest.mark.parametrize(("source", "metres"), [("depth", 0.15), ("ground", 0.6), ("height", 0.4), ("parallax", 0.4)])
def test_someone_who_stands_stays_in_place_while_the_robot_drives(bag, tmp_path, source, metres):
    assert track(bag, tmp_path, f"position.source={source}", "position.frame=odom", "alignment=tf") == 0
    assert (
        (tmp_path / "positions.csv").read_text().startswith("frame,stamp,id,x,y,z,vx,vy,vz,sigma\n0,100.000000000,1,")
    )
    rows = np.loadtxt(tmp_path / "positions.csv", delimiter=",", skiprows=1)
    errors = np.linalg.norm(rows[:, 3:6] - WALKER.centre, axis=1)
    assert len(rows) == FRAMES and errors.max() < metres
    assert np.mean(errors < 2 * rows[:, 9]) > 0.9
    assert np.linalg.norm(rows[10:, 6:9], axis=1).max() < 0.15


@pytest.mark.parametrize(
    "settings", [["position.source=depth"], ["position.source=parallax", "reference_camera=thermal"]]
)
def test_without_a_fixed_frame_they_are_in_the_optical_one(bag, tmp_path, settings):
    assert track(bag, tmp_path, *settings, "alignment=tf") == 0
    last = np.loadtxt(tmp_path / "positions.csv", delimiter=",", skiprows=1)[-1]
    pose = camera_pose(robot_at(FRAMES - 1), "thermal" if settings[1:] else "rgb")
    assert pose[:3] @ (*last[3:6], 1) == pytest.approx(WALKER.centre, abs=0.35)


@pytest.mark.parametrize(
    ("topic", "cause"),
    [
        ("/rgb/camera_info", "no CameraInfo of /rgb/image_raw on /rgb/camera_info"),
        ("/depth/camera_info", "no CameraInfo of /depth/image_raw"),
        ("/depth/image_raw", "--depth-topic"),
        ("/tf", "no transform from 'rgb_optical' to 'odom'"),
    ],
)
def test_what_a_bag_lacks_is_named(tmp_path, capsys, topic, cause):
    bag = write_world_bag(tmp_path / "bag", 2, [topic])
    assert track(bag, tmp_path / "out", "position.source=depth", "position.frame=odom") == 2
    assert cause in capsys.readouterr().err
