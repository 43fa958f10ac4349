"""Positions and the follower, over DDS."""

import cv2
import numpy as np
import pytest
from world_tools import CAMERAS, WALKER, images, info_fields, links, robot_at, stamp_at, true_box

# isort: split
from ros_rig import box_of, values_of

# isort: split
from geometry_msgs.msg import PoseStamped, Quaternion, TransformStamped, Vector3, Vector3Stamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from rgbt_tracker_ros.data.synthetic.world import camera_pose
from rgbt_tracker_ros.rig.pairs import stamp_of
from rgbt_tracker_ros.ros.io import messages

GIVEN = {"initial_box": list(true_box(0)), "alignment": "registered"}


def xyz(point):
    return np.array([point.x, point.y, point.z])


def step(r, index):
    for camera in ("rgb", "thermal"):
        r.send(camera, stamp_at(index), images(index)[camera])
    return box_of(r.answer(stamp_at(index)))


def send_info(r, camera, frame_id=None):
    message = CameraInfo(header=messages.header(0, frame_id or f"{camera}_optical"), **info_fields(camera))
    r.publisher(CameraInfo, f"{camera}/camera_info").publish(message)
    r.spin(0.2)


def test_what_is_missing_is_named_while_boxes_go_on_and_then_poses_come(rig):
    r, indices = rig(position__source="depth", **GIVEN), iter(range(1000))
    odometry, poses, rates = (
        r.listen(*each) for each in ((Odometry, "odometry"), (PoseStamped, "pose"), (Vector3Stamped, "bearing_rate"))
    )
    depth = r.publisher(Image, "depth/image_raw")

    def go_on():
        assert step(r, index := next(indices)).iou(true_box(index)) > 0.5
        r.spin(0.3)

    r.diagnosis("there is no position: " + f"{r.namespace}/rgb/camera_info: no CameraInfo has come", go_on)
    send_info(r, "rgb")
    r.diagnosis(f"there is no range: no depth image has come on {r.namespace}/depth/image_raw", go_on)
    assert not poses and rates[-1].vector.y > 0.1  # The robot turns left, so the target moves right.
    send_info(r, "depth", "rgb_optical")
    index = next(indices)
    metres = images(index)["depth"].astype(np.float32) / 1000
    depth.publish(messages.image(messages.header(stamp_at(index), "rgb_optical"), np.where(metres > 0, metres, np.nan)))
    r.spin(0.2)
    step(r, index)
    pose, moving = r.answer(stamp_at(index), "pose"), r.until(lambda: odometry)[-1]
    assert (pose.header.frame_id, moving.child_frame_id) == ("rgb_optical", "target")
    assert camera_pose(robot_at(index), "rgb")[:3] @ (*xyz(pose.pose.position), 1) == pytest.approx(
        WALKER.centre, abs=0.2
    )
    assert 0 < moving.pose.covariance[14] < 0.1


def test_in_a_fixed_frame_a_pose_waits_for_its_transform_and_no_box_does(rig):
    tf2_ros, vision = pytest.importorskip("tf2_ros"), pytest.importorskip("vision_msgs.msg")
    r = rig(
        position__source="ground", position__frame="odom", position__max_wait=10.0, publish_detections=True, **GIVEN
    )
    odometry, detections = r.listen(Odometry, "odometry"), r.listen(vision.Detection3DArray, "detections_3d")
    moving, fixed, buffer = (
        tf2_ros.TransformBroadcaster(r.client),
        tf2_ros.StaticTransformBroadcaster(r.client),
        tf2_ros.Buffer(),
    )
    listener = tf2_ros.TransformListener(buffer, r.client)

    def transforms(index):
        for parent, child, rotation, shift in links(index):
            message = TransformStamped(header=messages.header(stamp_at(index or 0), parent), child_frame_id=child)
            message.transform.rotation = Quaternion(**dict(zip("xyzw", rotation, strict=True)))
            message.transform.translation = Vector3(**dict(zip("xyz", shift, strict=True)))
            yield message

    fixed.sendTransform(list(transforms(None)))
    send_info(r, CAMERAS[0])
    for index in range(20):
        assert step(r, index) and len(odometry) == index
        moving.sendTransform(list(transforms(index)))
        r.answer(stamp_at(index), "odometry")
    assert xyz(odometry[-1].pose.pose.position) == pytest.approx(WALKER.centre, abs=0.6)
    assert np.linalg.norm(xyz(odometry[-1].twist.twist.linear)) < 0.15
    assert r.until(lambda: detections)[-1].detections[0].bbox.size.z == pytest.approx(1.7, abs=0.25)
    r.until(lambda: buffer.can_transform("odom", "target", tf2_ros.Time()))
    listener.unregister()
    assert values_of(r.got["status"][-1])["state"] == "TRACKING"


def test_a_controller_hears_only_what_is_tracked_and_measured_and_odometry_has_the_predictions(rig):
    r = rig(position__source="depth", remap=["depth/image_raw:=depth/image_raw/compressedDepth"], **GIVEN)
    kinds = {"odometry": Odometry, "pose": PoseStamped, "bearing": Vector3Stamped, "bearing_rate": Vector3Stamped}
    heard = {name: r.listen(kind, name) for name, kind in kinds.items()}
    depth = r.publisher(CompressedImage, "depth/image_raw/compressedDepth")
    send_info(r, "rgb")
    send_info(r, "depth", "rgb_optical")
    for index in range(24):
        if index < 6:
            data = bytes(12) + cv2.imencode(".png", images(index)["depth"])[1].tobytes()
            head = messages.header(stamp_at(index), "rgb_optical")
            depth.publish(CompressedImage(header=head, format="16UC1; compressedDepth png", data=data))
            r.spin(0.1)
        for camera in ("rgb", "thermal"):
            r.send(
                camera, stamp_at(index), images(index)[camera] if index < 16 else np.roll(images(index)[camera], 160, 1)
            )
        r.answer(stamp_at(index), "status")
    r.spin(0.3)
    stamps = {name: [stamp_of(each) for each in received] for name, received in heard.items()}
    tracking = [stamp_of(each) for each in r.got["status"] if each.status[0].message == "TRACKING"]
    in_a_row = [stamp_at(index) for index in range(1, 24) if {stamp_at(index - 1), stamp_at(index)} <= set(tracking)]
    assert stamps["bearing"] == tracking and stamps["bearing_rate"] == in_a_row
    assert tracking[:16] == [stamp_at(index) for index in range(16)] and stamp_at(16) not in tracking
    assert stamps["pose"] == tracking[:9]  # The last depth image serves for 0.25 s.
    assert stamps["odometry"][:17] == [stamp_at(index) for index in range(17)]
