import importlib.util
import re

import cv2
import pytest

from rgbt_tracker_ros.cli.main import main


def test_without_ros_it_leaves_a_video_and_keeps_earlier_ones(tmp_path, capsys):
    (tmp_path / "demo.mp4").write_text("earlier")
    assert main(["demo", "--no-ros", "--frames", "10", "--out", str(tmp_path)]) == 0
    assert (tmp_path / "demo.mp4").read_text() == "earlier"
    assert cv2.VideoCapture(str(tmp_path / "demo-2.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 10
    assert float(capsys.readouterr().out.split("overlap of ")[1].split()[0]) > 0.7


@pytest.mark.skipif(not importlib.util.find_spec("rclpy"), reason="needs rclpy")
def test_the_node_draws_the_same_picture_as_the_stages_in_one_process(tmp_path):
    given = ["--set", "detector=none"]  # In the node, the detector runs beside the tracker and answers a frame later.
    assert main(["demo", "--frames", "10", "--out", str(tmp_path), *given]) == 0
    assert main(["demo", "--frames", "10", "--out", str(tmp_path), "--no-ros", *given]) == 0
    picture = cv2.imread(str(tmp_path / "demo.png"))
    assert picture.shape == (512, 1280, 3)
    assert (picture == cv2.imread(str(tmp_path / "demo-2.png"))).all()


@pytest.mark.skipif(not importlib.util.find_spec("rclpy"), reason="needs rclpy")
def test_the_robot_follows_over_dds_and_leaves_a_map(tmp_path, capsys):
    assert main(["demo", "--follow", "--frames", "60", "--out", str(tmp_path)]) == 0
    nearest, farthest, driving, misled = re.search(
        r"from (\S+) to (\S+) m.* on (\d+) of.* on (\d+)", capsys.readouterr().out
    ).groups()
    assert 3 < float(nearest) < float(farthest) < 5.5 and int(driving) > 40 and misled == "0"
    assert cv2.imread(str(tmp_path / "demo.png")).shape == (512, 640 + 512, 3)
