"""A robot that drives and turns in front of someone who stands, as arrays and as a bag."""

import functools

import numpy as np
from rosbags.rosbag2 import Writer
from scipy.spatial.transform import Rotation

from rgbt_tracker_ros.data.bag_writer import header_of, message_of
from rgbt_tracker_ros.data.readers.bag_files import typestore
from rgbt_tracker_ros.data.synthetic.world import Robot, Thing, World, camera_pose
from rgbt_tracker_ros.rig.encoding import image_fields
from rgbt_tracker_ros.rig.pairs import nanoseconds

WALKER = Thing("walker", 6.0, 0.5)
WORLD = World(lambda _: [WALKER], size=(320, 256))
CAMERAS, RATE = ("rgb", "thermal", "depth"), 15


def robot_at(index):
    return Robot(0.8 * index / RATE, 0.0, 0.2 * np.sin(2 * index / RATE))


def stamp_at(index):
    return nanoseconds(100 + index / RATE)


@functools.cache
def images(index):
    return WORLD.frame(100 + index / RATE, robot_at(index)).images() | {"depth": WORLD.depth(stamp_at(index)).values}


def true_box(index):
    return WORLD.box(WALKER, robot_at(index))[0]


def info_fields(camera):
    lens = WORLD.lens(camera)[0]
    return {
        "width": lens.size[0],
        "height": lens.size[1],
        "k": np.array([lens.fx, 0, lens.cx, 0, lens.fy, lens.cy, 0, 0, 1.0]),
    }


def links(index):
    """Parent, child, quaternion and translation: the robot's, or for no index its cameras'."""
    if index is not None:
        x, y, yaw = robot_at(index)
        return [("odom", "base_link", Rotation.from_euler("z", yaw).as_quat().tolist(), [x, y, 0.0])]
    poses = {camera: camera_pose(Robot(), camera) for camera in CAMERAS}
    return [
        ("base_link", f"{c}_optical", Rotation.from_matrix(p[:3, :3]).as_quat().tolist(), p[:3, 3].tolist())
        for c, p in poses.items()
    ]


def write_world_bag(path, frames, without=()):
    """Depth comes at a third of the rate, and TF a frame late."""

    def tf(index):
        stamped = []
        for parent, child, rotation, shift in links(index):
            transform = message_of(
                "geometry_msgs/Transform",
                translation=message_of("geometry_msgs/Vector3", **dict(zip("xyz", shift, strict=True))),
                rotation=message_of("geometry_msgs/Quaternion", **dict(zip("xyzw", rotation, strict=True))),
            )
            head = header_of(stamp_at(index or 0), parent)
            stamped.append(
                message_of("geometry_msgs/TransformStamped", header=head, child_frame_id=child, transform=transform)
            )
        return message_of("tf2_msgs/TFMessage", transforms=stamped)

    roi = message_of("sensor_msgs/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False)
    rest = {
        "distortion_model": "",
        "d": np.zeros(0),
        "r": np.zeros(9),
        "p": np.zeros(12),
        "binning_x": 0,
        "binning_y": 0,
        "roi": roi,
    }
    entries = [(stamp_at(0), "/tf_static", tf(None))]
    for index in range(frames):
        entries.append((stamp_at(index + 1), "/tf", tf(index)))
        for camera in CAMERAS[: 2 if index % 3 else 3]:
            head = header_of(stamp_at(index), f"{camera}_optical")
            image = message_of("sensor_msgs/Image", header=head, **image_fields(images(index)[camera]))
            info = message_of("sensor_msgs/CameraInfo", header=head, **info_fields(camera), **rest)
            entries += [
                (stamp_at(index), f"/{camera}/image_raw", image),
                (stamp_at(index), f"/{camera}/camera_info", info),
            ]
    with Writer(path, version=8) as writer:
        kinds = {topic: message.__msgtype__ for _, topic, message in entries if topic not in without}
        connections = {
            topic: writer.add_connection(topic, kind, typestore=typestore()) for topic, kind in kinds.items()
        }
        for time, topic, message in sorted(entries, key=lambda each: each[0]):
            if topic in kinds:
                writer.write(connections[topic], time, typestore().serialize_cdr(message, kinds[topic]))
    return path
