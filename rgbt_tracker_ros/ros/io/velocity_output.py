"""cmd_vel, as the type that the robot's base takes: Twist up to Humble, and mostly TwistStamped from Jazzy on."""

from typing import Any

from geometry_msgs.msg import Twist, TwistStamped, Vector3
from rclpy.duration import Duration
from rclpy.node import Node

from rgbt_tracker_ros.ros.io.subscriptions import type_name

_TOPIC = "cmd_vel"
_TYPES = {"twist": Twist, "twist_stamped": TwistStamped}


class VelocityOutput:
    def __init__(self, node: Node, frame_id: str) -> None:
        self._node, self._frame_id = node, frame_id
        self._publisher: Any = None

    def rematch(self, choice: str) -> str:
        """Call it now and then, with the setting `cmd_vel_type`. Returns what is wrong, if anything."""
        taken = {each.topic_type for each in self._node.get_subscriptions_info_by_topic(_TOPIC)}
        # A recorder takes up whichever type it finds, so of the two, the Twist may only be our own echo.
        kind = _TYPES.get(choice) or (TwistStamped if type_name(TwistStamped) in taken else Twist)
        if not self._publisher or self._publisher.msg_type is not kind:
            self.close()
            self._publisher = self._node.create_publisher(kind, _TOPIC, 1)
        if others := sorted(taken - {type_name(kind)}):
            return (
                f"{self._publisher.topic_name} is sent as {type_name(kind)}, so a subscriber to {others[0]} "
                "gets nothing: if that is the base, set cmd_vel_type"
            )
        return ""

    def send(self, speed: float = 0.0, turn: float = 0.0) -> None:
        message = twist = Twist(linear=Vector3(x=speed), angular=Vector3(z=turn))
        if self._publisher.msg_type is TwistStamped:
            message = TwistStamped(twist=twist)
            message.header.stamp, message.header.frame_id = self._node.get_clock().now().to_msg(), self._frame_id
        self._publisher.publish(message)

    def close(self) -> None:
        """The last command is a stop."""
        if self._publisher:
            self.send()
            self._publisher.wait_for_all_acked(Duration(seconds=0.5))
            self._node.destroy_publisher(self._publisher)
            self._publisher = None
