"""The settings that choose a ROS library, against the real one. Each skips where it is not installed."""

import itertools

import numpy as np
import pytest
from ros_rig import SCENE, box_of, frame, stamp_at, values_of

# isort: split
from geometry_msgs.msg import TransformStamped
from rclpy.parameter import Parameter
from sensor_msgs.msg import CameraInfo

from rgbt_tracker_ros.rig.decoding import decode
from rgbt_tracker_ros.rig.pairs import stamp_of
from rgbt_tracker_ros.ros.io import messages
from rgbt_tracker_ros.ros.io.libraries import cv_bridge_decoder


@pytest.mark.parametrize(("policy", "skew"), [("exact", 0), ("approximate", 5_000_000)])
def test_message_filters_gives_strict_pairs_and_survives_a_loop(rig, policy, skew):
    pytest.importorskip("message_filters")
    r = rig(sync__policy=policy, sync__thermal_offset=-0.15)
    for _ in range(2):
        r.got["box"].clear()
        for index in range(40):
            r.send("rgb", stamp_at(index), frame(index).rgb)
            if index % 3 == 0:
                r.send("thermal", stamp_at(index) + 150_000_000 + skew, frame(index).thermal)
                assert box_of(r.answer(stamp_at(index))).iou(SCENE.box(index)) > 0.5
        assert list(map(stamp_of, r.got["box"])) == [stamp_at(index) for index in range(0, 40, 3)]


def test_frames_that_do_not_pair_are_reported_with_both_counts(rig):
    pytest.importorskip("message_filters")
    r, indices = rig(sync__policy="exact"), itertools.count()

    def send():
        stamp = stamp_at(next(indices))
        r.send("rgb", stamp, frame(0).rgb)
        r.send("thermal", stamp + 1000, frame(0).thermal)
        r.spin(1 / 30)

    problem = r.diagnosis("do not pair", send).status[0].message
    assert f"images on {r.namespace}/rgb/image_raw and" in problem
    assert "made 0 pairs" in problem and "sync.policy to adaptive" in problem
    assert not r.got["box"]


@pytest.mark.parametrize(
    ("encoding", "camera", "kind", "channels"),
    [
        ("rgb8", "rgb", np.uint8, (3,)),
        ("bgr8", "rgb", np.uint8, (3,)),
        ("bgra8", "rgb", np.uint8, (4,)),
        ("bayer_rggb8", "rgb", np.uint8, ()),
        ("yuv422", "rgb", np.uint8, (2,)),
        ("mono8", "thermal", np.uint8, ()),
        ("mono16", "thermal", np.uint16, ()),
        ("16SC1", "thermal", np.int16, ()),
        ("32FC1", "thermal", np.float32, ()),
    ],
)
def test_cv_bridge_decodes_as_numpy_does(encoding, camera, kind, channels):
    pytest.importorskip("cv_bridge")
    pixels = np.random.default_rng(0).integers(0, 250, (12, 16, *channels)).astype(kind)
    message = messages.image(messages.header(0, ""), pixels, encoding)
    np.testing.assert_array_equal(cv_bridge_decoder()(message, camera), decode(message, camera), strict=True)


def test_the_node_tracks_through_cv_bridge_and_refuses_what_it_cannot_read(rig, capfd):
    pytest.importorskip("cv_bridge")
    r = rig(image_decoder="cv_bridge")
    r.follows(range(5))
    for index, changes in enumerate([{"encoding": "mono12"}, {"step": 5}, {"height": 256, "step": 9999}], 5):
        r.send("thermal", stamp_at(index), frame(index).thermal, **changes)
        r.follows([index], thermal=None)
    assert int(values_of(r.diagnosis("refused an image"))["thermal_refused"]) == 3
    assert "a step failed" not in capfd.readouterr().err


def test_detections_in_and_out(rig):
    vision_msgs = pytest.importorskip("vision_msgs.msg")
    r = rig(publish_detections=True, initial_box=None)
    found = r.listen(vision_msgs.Detection2DArray, "detections")
    detector = r.publisher(vision_msgs.Detection2D, "rgbt_tracker/target_detection")
    for index in range(6):
        r.send_pair(index)
        r.answer(stamp_at(index), "status")
    detection, box = vision_msgs.Detection2D(header=messages.header(stamp_at(1), "")), SCENE.box(1)
    detection.bbox.center.position.x, detection.bbox.center.position.y = box.centre
    detection.bbox.size_x, detection.bbox.size_y = box.width, box.height
    detector.publish(detection)
    r.answer(stamp_at(5))

    box, status = r.step(6)
    assert box.iou(SCENE.box(6)) > 0.5
    (out,) = r.answer(stamp_at(6), "detections").detections
    centre = out.bbox.center.position
    assert (centre.x, centre.y, out.bbox.size_x) == pytest.approx((*box.centre, box.width), abs=1e-3)
    assert out.results[0].hypothesis.score == pytest.approx(float(status["confidence"]), abs=1e-5)
    r.node.set_parameters([Parameter("timeout", value=0.1)])
    r.until(lambda: not found[-1].detections)


def test_alignment_from_camera_info_and_tf(rig):
    """The thermal camera has half the pixels and stands 0.4 m to the right, so at 2 m it sees a shift of 60 px."""
    tf2_ros = pytest.importorskip("tf2_ros")
    r = rig(alignment="tf", target_distance=2.0, initial_box=[200.0, 150.0, 20.0, 50.0])
    assert "rgb/camera_info" in r.diagnosis("alignment is tf").status[0].message
    for camera, zoom in (("rgb", 2), ("thermal", 1)):
        matrix = [150.0 * zoom, 0.0, 80 * zoom - 0.5, 0.0, 150.0 * zoom, 64 * zoom - 0.5, 0.0, 0.0, 1.0]
        info = CameraInfo(header=messages.header(0, f"{camera}_optical"), width=160 * zoom, height=128 * zoom, k=matrix)
        r.publisher(CameraInfo, f"{camera}/camera_info").publish(info)
    r.diagnosis("TF has no transform from 'thermal_optical' to 'rgb_optical'")
    mount = TransformStamped(header=messages.header(0, "rgb_optical"), child_frame_id="thermal_optical")
    mount.transform.translation.x, mount.transform.rotation.w = 0.4, 1.0
    tf2_ros.StaticTransformBroadcaster(r.client).sendTransform(mount)
    r.got["diagnostics"].clear()
    r.until(lambda: r.got["diagnostics"] and "alignment" not in r.got["diagnostics"][-1].status[0].message)

    def rolled(index, camera, more=0):
        return np.roll(frame(index).image(camera), 200 - round(SCENE.box(0).x) + more, axis=1)

    for index in range(25):
        rgb = rolled(index, "rgb") if index < 10 else None
        box, _ = r.step(index, rgb=rgb, thermal=rolled(index, "thermal", -60)[::2, ::2])
    assert box.centre[0] - 210 == pytest.approx(SCENE.box(24).x - SCENE.box(0).x, abs=5)
