"""The node's topics, service, parameters and lifecycle, over DDS."""

import itertools
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from ros_rig import SCENE, box_of, frame, stamp_at, values_of

# isort: split
from geometry_msgs.msg import Point, PointStamped, PolygonStamped, Vector3Stamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_srvs.srv import Trigger

from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.rig.decoding import decode
from rgbt_tracker_ros.rig.encoding import compressed_fields
from rgbt_tracker_ros.ros.io import messages


def show(r, indices):
    for index in indices:
        r.send_pair(index)
        assert values_of(r.answer(stamp_at(index), "status"))["state"] == "NO_TARGET"


def set_parameter(r, name, value):
    request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
    return r.call(SetParameters, "set_parameters", request).results[0]


def change_state(r, transition):
    return r.call(ChangeState, "change_state", ChangeState.Request(transition=Transition(id=transition))).success


def test_every_output_describes_the_same_frame(rig):
    r = rig()
    r.listen(Image, "response")
    r.listen(Image, "overlay")
    status = r.follows(range(10))
    assert status["state"] == "TRACKING"
    assert float(status["rgb_weight"]) + float(status["thermal_weight"]) == pytest.approx(1, abs=1e-3)
    assert 0 < float(status["confidence"]) <= 1
    assert float(status["latency_ms"]) > 0
    box, response, overlay = (r.answer(stamp_at(9), name) for name in ("box", "response", "overlay"))
    assert len(box.polygon.points) == 4
    assert {each.header.frame_id for each in (box, response, overlay)} == {"rgb_optical"}
    assert (overlay.encoding, overlay.width, overlay.height) == ("bgr8", 320, 256)
    assert response.encoding == "32FC1"
    peak = np.unravel_index(decode(response, "thermal").argmax(), (response.height, response.width))
    assert peak == pytest.approx((response.height / 2, response.width / 2), abs=response.width / 8)


def test_pictures_are_made_only_for_subscribers(rig, monkeypatch):
    monkeypatch.setattr("rgbt_tracker_ros.pipeline.overlay.Overlay.draw", lambda *_: pytest.fail("drawn for nobody"))
    assert rig().follows(range(3))["state"] == "TRACKING"


def test_ramct_listens_to_thermal_alone_and_reports_its_convergence(rig):
    r = rig(tracker="ramct")
    status = r.follows(range(10))
    assert r.cameras["rgb"].get_subscription_count() == 0
    assert r.got["box"][-1].header.frame_id == "thermal_optical"
    assert int(status["iterations"]) >= 1
    assert all(np.isfinite(float(status[name])) for name in ("loss", "multiplier_change", "tikhonov_weight"))


def test_a_target_drawn_on_an_old_frame_is_caught_up(rig):
    r = rig(initial_box=None)
    target, overlays = r.publisher(PolygonStamped, "rgbt_tracker/target"), r.listen(Image, "overlay")
    show(r, range(90))
    assert overlays and not r.got["box"]
    assert SCENE.box(2).iou(SCENE.box(89)) < 0.1
    target.publish(messages.polygon(messages.header(stamp_at(2), ""), SCENE.box(2).corners))
    assert box_of(r.answer(stamp_at(89))).iou(SCENE.box(89)) > 0.5
    r.follows(range(90, 95))


@pytest.mark.parametrize(("kind", "topic"), [(PointStamped, "click"), (Point, "overlay_mouse_left")])
def test_two_clicks_are_two_corners(rig, kind, topic):
    r = rig(initial_box=None)
    clicks = r.publisher(kind, f"rgbt_tracker/{topic}")
    show(r, range(3))
    for x, y in SCENE.box(2).corners[1::2]:
        clicks.publish(Point(x=x, y=y) if kind is Point else PointStamped(point=Point(x=x, y=y)))
    assert box_of(r.answer(stamp_at(2))).iou(SCENE.box(2)) > 0.999
    r.follows(range(3, 6))


def test_reset_drops_the_target_and_says_so(rig):
    r = rig()
    r.follows(range(3))
    assert r.call(Trigger, "reset").message == "dropped the target"
    r.until(lambda: not r.got["box"][-1].polygon.points)
    show(r, range(3, 6))
    assert len(r.got["box"]) == 4
    assert r.call(Trigger, "reset").message == "there was no target"


def test_compressed_images_and_camera_info_follow_the_remapped_topic(rig):
    r = rig(
        remap=["rgb/image_raw:=front/image", "thermal/image_raw:=ir/raw"],
        image_topics={"rgb": "front/image/compressed", "thermal": "ir/raw/compressed"},
        image_type=CompressedImage,
        rgb_transport="compressed",
        thermal_transport="compressed",
    )
    r.listen(Vector3Stamped, "bearing")
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    info = CameraInfo(width=320, height=256, k=[200.0, 0.0, 159.5, 0.0, 200.0, 127.5, 0.0, 0.0, 1.0])
    r.client.create_publisher(CameraInfo, "front/camera_info", latched).publish(info)
    indices = iter(range(300))

    def send():
        index = next(indices)
        for camera, image, codec in (
            ("rgb", frame(index).rgb, "jpeg"),
            ("thermal", frame(index).thermal * np.uint16(40), "png"),
        ):
            header = messages.header(stamp_at(index), camera)
            r.cameras[camera].publish(messages.from_fields(header, compressed_fields(image, codec)))
        assert box_of(r.answer(stamp_at(index))).iou(SCENE.box(index)) > 0.5
        r.spin(0.02)

    bearing = r.until(lambda: r.got["bearing"][5:], send)[0]
    x, y = box_of(next(each for each in r.got["box"] if each.header == bearing.header)).centre
    ray = np.array([x - 160, y - 128, 200])
    assert (bearing.vector.x, bearing.vector.y, bearing.vector.z) == pytest.approx(ray / np.linalg.norm(ray), abs=1e-5)


def test_a_silent_camera_is_diagnosed(rig):
    r = rig(image_topics={"rgb": "rgb/image_raw/compressed"}, image_type=CompressedImage, connect=False)
    r.cameras.clear()
    r.connect()
    problem = r.diagnosis("set rgb_transport to compressed").status[0]
    assert problem.level == problem.ERROR
    assert f"no images on {r.namespace}/thermal/image_raw: nothing publishes it" in problem.message


def test_every_setting_is_a_parameter_and_only_live_ones_change(rig):
    r = rig(initial_box=[int(value) for value in SCENE.box(0)], timeout=500)
    overlays = r.listen(Image, "overlay")
    assert all(r.node.has_parameter(name) for name in NodeSettings().values())
    r.follows(range(2))
    assert set_parameter(r, "overlay_layout", "side_by_side").successful
    assert set_parameter(r, "timeout", 400).successful
    for name, value, rule in NodeSettings().entries():
        if rule.live and name.startswith("rgbt.") and isinstance(value, float):
            assert set_parameter(r, name, max(value * 0.99, rule.low or 0.0)).successful
    r.follows(range(2, 4))
    r.until(lambda: overlays[-1].width == 640)
    assert "cannot change" in set_parameter(r, "tracker", "ramct").reason
    assert not set_parameter(r, "timeout", -1.0).successful
    assert "must be of type float" in set_parameter(r, "timeout", "soon").reason
    assert (r.node.settings.tracker, r.node.settings.timeout) == ("rgbt", 400.0)


def test_lifecycle_by_hand(rig, tmp_path):
    r = rig(autostart=False, weights=str(tmp_path / "absent.safetensors"), connect=False)
    assert not change_state(r, Transition.TRANSITION_CONFIGURE)
    assert r.call(GetState, "get_state").current_state.label == "unconfigured"
    assert set_parameter(r, "weights", "").successful
    assert change_state(r, Transition.TRANSITION_CONFIGURE)
    assert r.cameras["rgb"].get_subscription_count() == 0
    assert change_state(r, Transition.TRANSITION_ACTIVATE)
    r.connect()
    r.follows(range(3))

    assert change_state(r, Transition.TRANSITION_DEACTIVATE)
    r.until(lambda: not r.got["box"][-1].polygon.points and not r.cameras["rgb"].get_subscription_count())
    assert change_state(r, Transition.TRANSITION_CLEANUP)
    assert set_parameter(r, "tracker", "ramct").successful
    assert change_state(r, Transition.TRANSITION_CONFIGURE)
    assert change_state(r, Transition.TRANSITION_ACTIVATE)
    r.connect()
    assert "loss" in r.follows(range(3))


def test_memory_is_flat_over_50_lifecycle_cycles(rig):
    r, megabytes, image = rig(tracker="ramct", initial_box=None), [], np.zeros((1024, 1024), np.uint16)
    for cycle in range(55):
        r.until(r.cameras["thermal"].get_subscription_count)
        r.got["status"].clear()
        indices = itertools.count(1000 * cycle)
        r.until(
            lambda: len(r.got["status"]) >= 2,
            lambda indices=indices: (r.send("thermal", stamp_at(next(indices)), image), r.spin(0.01)),
        )
        r.node.trigger_deactivate()
        if cycle % 3 == 0:
            r.node.trigger_cleanup()
            r.node.trigger_configure()
        r.node.trigger_activate()
        megabytes.append(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20)
    assert min(megabytes[-5:]) - max(megabytes[:10]) < 20  # Each cycle holds 4 MiB of images or more.


def test_a_destroyed_node_leaves_the_graph(rig):
    r = rig()
    node = ("rgbt_tracker", r.namespace)
    assert node in r.client.get_node_names_and_namespaces()
    r.executor.remove_node(r.node)
    r.node.destroy_node()
    r.until(lambda: node not in r.client.get_node_names_and_namespaces())


@pytest.mark.parametrize(
    ("setting", "module"),
    [
        ({"publish_detections": True}, "vision_msgs.msg"),
        ({"image_decoder": "cv_bridge"}, "cv_bridge"),
        ({"sync__policy": "exact"}, "message_filters"),
        ({"alignment": "tf"}, "tf2_ros"),
    ],
)
def test_a_missing_library_is_an_error_that_names_the_setting(rig, monkeypatch, setting, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValueError, match=f"{next(iter(setting)).replace('__', '.')}.* needs {module.split('.')[0]}"):
        rig(**setting)
