"""The generated robot's end of DDS, for the demo: its cameras' topics go out, and cmd_vel comes back."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo

from rgbt_tracker_ros.data.synthetic.world import World
from rgbt_tracker_ros.evaluation.experiments.follow import Answer, Driver
from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.ros.follower import Follower
from rgbt_tracker_ros.ros.io import messages
from rgbt_tracker_ros.ros.tools.demo_client import ANSWER_SECONDS, Lockstep
from rgbt_tracker_ros.tracking.frame import Frame

_INFO_SECONDS = 0.2
_COMMAND_SECONDS = 0.01  # for the follower's answer to the last pose, which was sent before the overlay


@contextmanager
def over_dds(world: World, settings: NodeSettings) -> Iterator[Driver]:
    """The real tracker node and the real follower, a frame at a time."""
    with Lockstep(settings) as node:
        heard: dict[str, Any] = {"twist": Twist()}
        # The world's time is not the clock's, as each frame waits for its answer.
        patient = [Parameter("timeout", value=ANSWER_SECONDS), Parameter("use_sim_time", value=True)]
        node.add(
            Follower(namespace=node.client.get_namespace(), context=node.client.context, parameter_overrides=patient)
        )
        node.client.create_subscription(Twist, "cmd_vel", lambda twist: heard.update(twist=twist), 10)
        clock = node.client.create_publisher(Clock, "/clock", 1)
        infos = node.client.create_publisher(CameraInfo, f"{settings.reference}/camera_info", 1)
        node.listen(PoseStamped, "pose", lambda pose: heard.update(pose=pose.pose.position))
        lens = world.lens(settings.reference)[0]
        matrix = [lens.fx, 0.0, lens.cx, 0.0, lens.fy, lens.cy, 0.0, 0.0, 1.0]
        header = messages.header(0, settings.reference)
        infos.publish(CameraInfo(header=header, width=lens.size[0], height=lens.size[1], k=matrix))
        node.spin(_INFO_SECONDS)

        def drive(frame: Frame) -> Answer:
            clock.publish(Clock(clock=messages.header(node.stamp(frame), "").stamp))
            picture = node.show(frame)[1]
            node.spin(_COMMAND_SECONDS)
            point = heard.pop("pose", None)
            twist = heard["twist"] if point else Twist()  # The follower's timeout is too long here to say so.
            return Answer(twist.linear.x, twist.angular.z, point and np.array([point.x, point.y, point.z]), picture)

        yield drive
