"""The nodes as programs of their own, so that DDS really crosses between processes."""

import csv
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from ros_rig import SCENE, box_of, frame, stamp_at

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from safetensors.torch import save_file
from scene_files import FIRST_BOX, write_scene_bag

from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.ros.environment import use_image_profile
from rgbt_tracker_ros.ros.io import messages
from rgbt_tracker_ros.ros.program import run_tracker
from rgbt_tracker_ros.ros.tools.latency import measure_latency
from rgbt_tracker_ros.ros.tools.local_node import LocalNode
from rgbt_tracker_ros.weights.weight_files import resolve_weights

QUIET = ["--ros-args", "--disable-external-lib-logs"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def command(name, *arguments):
    return [sys.executable, "-m", f"rgbt_tracker_ros.ros.{name}", *map(str, arguments)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_starts_from_a_dump_of_its_parameters_and_a_signal_ends_it_cleanly(tmp_path, number):
    dump = "{publish_detections: false, initial_box: [], weights: '', use_sim_time: false, sync: {slop: 0}}"
    (tmp_path / "p.yaml").write_text(f"/rgbt_tracker:\n  ros__parameters: {dump}\n")
    name = "tracker_node" if number == signal.SIGINT else "ramct_node"
    with subprocess.Popen(command(name, *QUIET, "--params-file", tmp_path / "p.yaml"), stderr=subprocess.PIPE) as node:
        try:
            assert f"{'rgbt' if name == 'tracker_node' else 'ramct'} is ready" in node.stderr.readline().decode()
            node.send_signal(number)
            assert b"Traceback" not in node.communicate(timeout=60)[1]
            assert node.returncode == 0
        finally:
            node.kill()


@pytest.mark.parametrize("fault", ["missing", "truncated", "foreign", "misspelt", "range", "calibration"])
def test_start_up_fails_with_one_line_that_names_the_fault(tmp_path, monkeypatch, capfd, fault):
    file = tmp_path / "mine.safetensors"
    parameter, named = f"weights: {file}", "mine.safetensors"
    if fault == "truncated":
        file.write_bytes(resolve_weights(None).read_bytes()[:-100])
    elif fault == "foreign":
        save_file({"layer": torch.zeros(3)}, file)
    elif fault == "misspelt":
        parameter, named = "sync: {polcy: exact}", "'sync.polcy'; did you mean 'sync.policy'?"
    elif fault == "range":
        parameter, named = "timeout: -1", "timeout must be at least"
    elif fault == "calibration":
        parameter = f"calibration: {file}"
    (tmp_path / "p.yaml").write_text(f"rgbt_tracker:\n  ros__parameters:\n    {parameter}\n")
    monkeypatch.setattr(sys, "argv", ["tracker_node", *QUIET, "--params-file", str(tmp_path / "p.yaml")])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert run_tracker("rgbt") == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert named in line


def test_the_documented_profile_delivers_every_best_effort_frame_of_raw_counts():
    # Fast DDS reads its profile once in a process, and other tests have started it in this one.
    driver = Path(__file__).with_name("best_effort_driver.py")
    done = subprocess.run([sys.executable, driver, "30"], stdout=subprocess.PIPE, text=True, timeout=300, check=True)
    assert done.stdout.split() == [str(index) for index in range(30)]


def test_best_effort_cameras_without_the_profile_are_tracked(monkeypatch):
    """Most full-size RGB images may be lost on the way; the thermal ones fit the default segment."""
    for name in ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"):
        monkeypatch.delenv(name, raising=False)
    scene = Scene(hazards=False)
    with LocalNode({"initial_box": list(scene.box(0)), "timeout": 600.0}, reliable=False, profile=False) as node:
        for index in range(20):
            for camera, publisher in node.publishers.items():
                publisher.publish(messages.image(messages.header(stamp_at(index), ""), getattr(scene, camera)(index)))
            node.spin_until(lambda index=index: stamp_at(index) in node.boxes, 1.0)
    found = {index: box_of(node.boxes[stamp_at(index)][1]) for index in range(20) if stamp_at(index) in node.boxes}
    assert len(found) >= 10
    assert all(box.iou(scene.box(index)) > 0.5 for index, box in found.items())


def test_a_profile_of_the_user_is_never_replaced(monkeypatch):
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", "mine.xml")
    use_image_profile()
    assert os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] == "mine.xml"


def test_latency_is_measured_for_each_pair():
    found = measure_latency([frame(index) for index in range(8)], SCENE.box(0), 20.0, 20, {"backlog": 100})
    assert found.sent == 20
    assert 0 < found.received <= 20
    assert 0 < found.p50_ms <= found.p99_ms <= found.max_ms
    assert found.peak_megabytes > 50


@pytest.mark.parametrize("device", DEVICES)
def test_a_replayed_bag_gives_the_boxes_of_track(rig, tmp_path, device):
    bag = write_scene_bag(tmp_path / "bag", rates=[("rgb", 30.0), ("thermal", 9.0)])
    check_replay(rig, tmp_path, bag, FIRST_BOX, 46, device)


@pytest.mark.parametrize("device", DEVICES)
def test_a_real_sequence_at_30_hz_gives_a_box_for_every_pair(rig, tmp_path, shared_data, device):
    sequence, bag = shared_data / "rgbt" / "rgbt234_aftertree", str(tmp_path / "bag")
    assert main(["to-bag", str(sequence), bag]) == 0
    check_replay(rig, tmp_path, bag, (sequence / "groundtruth.txt").read_text().split()[0], 313, device)


def check_replay(rig, tmp_path, bag, box, pairs, device):
    """The node, on its default runtime, publishes the boxes of `track`."""
    assert main(["track", bag, "--box", box, "--out", str(tmp_path), "--no-video", "--device", device]) == 0
    rows = list(csv.DictReader((tmp_path / "boxes.csv").read_text().splitlines()))
    assert len(rows) == pairs

    patient = {"backlog": 100, "qos__depth": 100, "sync__max_wait": 10.0, "sync__max_offset": 10.0}
    r = rig(initial_box=[float(each) for each in box.split(",")], device=device, **patient)
    with subprocess.Popen(command("replay", bag, *QUIET, "-r", f"__ns:={r.namespace}")) as replay:
        try:
            r.until(lambda: len(r.got["box"]) == len(rows) and replay.poll() == 0)
        finally:
            replay.kill()
    for row, message in zip(rows, r.got["box"], strict=True):
        assert row["stamp"] == f"{message.header.stamp.sec}.{message.header.stamp.nanosec:09d}"
        assert list(box_of(message)) == pytest.approx([float(row[k]) for k in ("x", "y", "width", "height")], abs=2e-4)


def test_each_input_that_is_published_as_another_type_is_named(rig):
    """The publishers need a process of their own, in which the topics have no other type."""
    remap = ["rgb/image_raw:=front/image", "depth/image_raw:=front/image_depth", "depth/camera_info:=depth/info"]
    r = rig(
        connect=False,
        image_topics={"thermal": "thermal/image_raw"},
        remap=remap,
        targets__max=2,
        position__source="depth",
    )
    r.listen(DiagnosticArray, "/diagnostics")
    topics = {each.topic_name for each in r.node.subscriptions}
    assert len(topics) >= 9
    program = """
import sys, rclpy, std_msgs.msg
rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
node = rclpy.create_node("other")
for topic in sys.argv[1:]:
    node.create_publisher(std_msgs.msg.Empty, topic, 1)
rclpy.spin(node)
"""
    with subprocess.Popen([sys.executable, "-c", program, *topics]) as other:
        try:
            said = [f"publishes {topic} as std_msgs/msg/Empty, but this node takes" for topic in topics]
            r.until(lambda: all(each in r.diagnosis(said[0]).status[0].message for each in said))
        finally:
            other.kill()
