"""An example of a controller: it drives after the selected target, keeps its distance, and stops unless TRACKING.

It does not see obstacles. For that, hand the pose to Nav2: see docs/following.md.
"""

import sys
import threading
import time
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, Twist
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.time import Time

from rgbt_tracker_ros.position.following import Limits, command
from rgbt_tracker_ros.position.sensors import parts_of, rigid
from rgbt_tracker_ros.ros.io.libraries import require
from rgbt_tracker_ros.ros.program import run


class Follower(Node):
    """Without a `base_frame`, poses must be in the optical frame of a camera that looks straight ahead."""

    def __init__(self, **options: Any) -> None:
        super().__init__("follower", **options)
        self._limits = Limits(*(self.declare_parameter(*each).value for each in Limits()._asdict().items()))
        self._timeout = self.declare_parameter("timeout", 0.5).value
        self._base_frame = self.declare_parameter("base_frame", "").value
        if self._base_frame:
            self._tf2: Any = require("tf2_ros", "base_frame")
            self._listener = self._tf2.TransformListener(self._tf2.Buffer(), self)
        self._tracking, self._camera_frame, self._posed_at = False, "", 0.0
        self._velocity = self.create_publisher(Twist, "cmd_vel", 1)
        self.create_subscription(DiagnosticArray, "rgbt_tracker/status", self._on_status, 1)
        self.create_subscription(PoseStamped, "rgbt_tracker/pose", self._on_pose, 1)
        self.create_timer(0.1, self._watch)

    def stop(self) -> None:
        self._velocity.publish(Twist())

    def _on_status(self, message: DiagnosticArray) -> None:
        self._tracking, self._camera_frame = message.status[0].message == "TRACKING", message.header.frame_id
        if not self._tracking:
            self.stop()

    def _watch(self) -> None:
        if time.monotonic() - self._posed_at > self._timeout:
            self.stop()

    def _on_pose(self, message: PoseStamped) -> None:
        twist, self._posed_at = Twist(), time.monotonic()
        if self._tracking and (place := self._ahead_and_left(message)):
            twist.linear.x, twist.angular.z = command(*place, self._limits)
        self._velocity.publish(twist)

    def _ahead_and_left(self, message: PoseStamped) -> tuple[float, float] | None:
        point, frame = message.pose.position, message.header.frame_id
        if not self._base_frame:
            if frame == self._camera_frame:
                return point.z, -point.x
            self.get_logger().warning(f"the pose is in '{frame}': set base_frame", throttle_duration_sec=5)
            return None
        try:
            found = self._listener.buffer.lookup_transform(self._base_frame, frame, Time())
        except self._tf2.TransformException as error:
            self.get_logger().warning(str(error), throttle_duration_sec=5)
            return None
        ahead, left, _, _ = (rigid(*parts_of(found.transform)) @ np.array([point.x, point.y, point.z, 1])).tolist()
        return ahead, left


def main() -> int:
    def program(stop: threading.Event) -> None:
        node, executor = Follower(), SingleThreadedExecutor()
        executor.add_node(node)
        try:
            while not stop.is_set():
                executor.spin_once()
        finally:
            node.stop()

    return run(program)


if __name__ == "__main__":
    sys.exit(main())
