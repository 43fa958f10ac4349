"""Both launch files under the real `ros2 launch`. They skip unless it, and this package's colcon build, are sourced."""

import contextlib
import os
import shutil
import signal
import subprocess
import time

import pytest
from ros_rig import SCENE, box_of, frame, stamp_at, stamp_of
from scene_files import FIRST_BOX, write_scene_bag

# isort: split
from geometry_msgs.msg import PolygonStamped
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python

from rgbt_tracker_ros.ros.io import messages


@pytest.fixture
def launch(tmp_path):
    found = shutil.which("ros2") and subprocess.run(["ros2", "pkg", "prefix", "rgbt_tracker_ros"], capture_output=True)
    if not found or found.returncode:
        pytest.skip("needs ros2 launch and a sourced colcon build of this package")

    @contextlib.contextmanager
    def running(file, **arguments):
        command = ["ros2", "launch", "rgbt_tracker_ros", file, *(f"{k}:={v}" for k, v in arguments.items())]
        environment = os.environ | {"ROS_LOG_DIR": str(tmp_path)}
        with subprocess.Popen(command, env=environment, start_new_session=True) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does

    return running


@pytest.mark.parametrize("node", ["/**", "{namespace}/rgbt_tracker"])
def test_only_the_arguments_that_are_given_override_the_file(rig, launch, tmp_path, capfd, node):
    r = rig(autostart=False, connect=False)
    namespace = f"{r.namespace}/robot"
    values = "{tracker: ramct, device: cuda, initial_box: [1, 2, 3, 4], use_sim_time: true}"
    (tmp_path / "p.yaml").write_text(f"{node.format(namespace=namespace)}:\n  ros__parameters: {values}\n")
    arguments = {"device": "cpu", "initial_box": "[5, 6.5, 7, 8]", "thermal_topic": f"{r.namespace}/ir/image"}
    with launch("tracker.launch.py", params_file=tmp_path / "p.yaml", namespace=namespace, **arguments) as process:
        client = r.client.create_client(GetParameters, f"{namespace}/rgbt_tracker/get_parameters")
        r.until(lambda: client.service_is_ready() and r.client.count_subscribers(arguments["thermal_topic"]))
        answer = client.call_async(GetParameters.Request(names=["tracker", "device", "initial_box", "use_sim_time"]))
        r.until(answer.done)
    assert list(map(parameter_value_to_python, answer.result().values)) == ["ramct", "cpu", [5, 6.5, 7, 8], True]
    assert process.returncode == 0
    assert "process has finished cleanly" in capfd.readouterr().out


def test_replay_plays_a_bag_into_the_node_and_ends(rig, launch, tmp_path):
    r, boxes = rig(autostart=False, connect=False), []
    namespace = f"{r.namespace}/robot"
    r.client.create_subscription(PolygonStamped, f"{namespace}/rgbt_tracker/box", boxes.append, 100)
    arguments = {"initial_box": FIRST_BOX, "namespace": namespace, "use_sim_time": "true", "speed": 0.5}
    bag = write_scene_bag(tmp_path / "bag")
    with launch("replay.launch.py", source=bag, rgb_topic="/rgb/image_raw", **arguments) as process:
        r.until(lambda: process.poll() is not None)
    assert process.returncode == 0
    assert [box for box in map(box_of, boxes) if box][-1].iou(SCENE.box(45)) > 0.5


def test_a_slow_late_detector_starts_targets_and_every_frame_has_its_box(rig, launch, tmp_path):
    vision_msgs = pytest.importorskip("vision_msgs.msg")
    r, boxes = rig(autostart=False, connect=False), {}
    namespace = f"{r.namespace}/robot"
    topics = {f"{camera}_topic": f"{r.namespace}/{camera}/image_raw" for camera in r.cameras}
    r.client.create_subscription(
        PolygonStamped, f"{namespace}/rgbt_tracker/box", lambda box: boxes.update({stamp_of(box): box}), 300
    )
    detector = r.client.create_publisher(vision_msgs.Detection2DArray, f"{r.namespace}/found", 10)
    arguments = {"detector": "topic", "detections_topic": detector.topic_name, "max_targets": 4, "namespace": namespace}
    list(map(frame, range(300)))
    with launch("tracker.launch.py", **arguments, **topics):
        r.until(lambda: all(each.get_subscription_count() for each in (detector, *r.cameras.values())))
        r.spin(1.0)
        began = time.monotonic()
        for index in range(300):
            r.send_pair(index)
            if index % 10 == 9:  # 3 Hz, and 300 ms late
                found, box = vision_msgs.Detection2D(), SCENE.box(index - 9)
                found.bbox.center.position.x, found.bbox.center.position.y = box.centre
                found.bbox.size_x, found.bbox.size_y = box.width, box.height
                header = messages.header(stamp_at(index - 9), "rgb_optical")
                detector.publish(vision_msgs.Detection2DArray(header=header, detections=[found]))
            r.spin(began + (index + 1) / 30 - time.monotonic())
        r.until(lambda: stamp_at(299) in boxes)
    assert [index for index in range(30, 300) if stamp_at(index) not in boxes] == []
    assert min(box_of(boxes[stamp_at(index)]).iou(SCENE.box(index)) for index in range(30, 300)) > 0.5
