import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rgbt_tracker_ros.position.sensors import parts_of, rigid
from rgbt_tracker_ros.position.transform_tree import TransformTree

SECOND = 10**9
LINKS = [("map", "odom", False), ("odom", "base", False), ("base", "camera", True), ("odom", "dock", True)]


def transforms(seed):
    random = np.random.default_rng(seed)
    for parent, child, static in LINKS:
        for second in [3] if static else random.permutation(5) + 1:
            rotation = Rotation.from_rotvec(random.normal(0, 0.7, 3)).as_quat().tolist()
            yield parent, child, int(second) * SECOND, rotation, random.normal(size=3).tolist(), static


def tree_of(rows):
    tree = TransformTree()
    for row in rows:
        tree.add(*row)
    return tree


def test_it_interpolates_and_names_what_is_missing():
    quarter = Rotation.from_euler("z", np.pi / 2).as_quat().tolist()
    tree = tree_of(
        [
            ("/odom", "base", SECOND, [0, 0, 0, 1], [0, 0, 0], False),
            ("odom", "base", 2 * SECOND, quarter, [2, 0, 0], False),
        ]
    )
    assert tree.transform("odom", "base", 3 * SECOND // 2) @ (1, 0, 0, 1) == pytest.approx(
        (1 + 0.5**0.5, 0.5**0.5, 0, 1)
    )
    assert tree.transform("odom", "base", 2 * SECOND + 5, slack=9) == pytest.approx(tree.transform("odom", "base", 0))
    with pytest.raises(ValueError, match="from 'base' to 'odom' at that stamp"):
        tree.transform("odom", "base", 3 * SECOND)
    with pytest.raises(ValueError, match="from 'lidar' to 'odom'; its frames are base, odom"):
        tree.transform("odom", "lidar", SECOND)


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_tf2(seed):
    tf2_ros = pytest.importorskip("tf2_ros")
    from geometry_msgs.msg import Quaternion, TransformStamped, Vector3
    from rclpy.time import Time

    from rgbt_tracker_ros.ros.io.messages import header

    buffer, tree = tf2_ros.Buffer(), tree_of(transforms(seed))
    for parent, child, stamp, rotation, shift, static in transforms(seed):
        message = TransformStamped(header=header(stamp, parent), child_frame_id=child)
        message.transform.rotation = Quaternion(**dict(zip("xyzw", rotation, strict=True)))
        message.transform.translation = Vector3(**dict(zip("xyz", shift, strict=True)))
        (buffer.set_transform_static if static else buffer.set_transform)(message, "test")
    for frames, stamp in (
        (("map", "camera"), 2_300_000_000),
        (("camera", "dock"), 4_900_000_000),
        (("base", "map"), 0),
    ):
        found = buffer.lookup_transform(*frames, Time(nanoseconds=stamp)).transform
        assert tree.transform(*frames, stamp) == pytest.approx(rigid(*parts_of(found)), abs=1e-6)
