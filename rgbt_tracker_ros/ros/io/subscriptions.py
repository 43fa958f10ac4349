"""A subscription that connects to whatever QoS its publishers offer."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node, SubscriptionEventCallbacks  # its own module differs between distributions
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from rgbt_tracker_ros.pipeline.settings import QosSettings


class MatchedSubscription:
    """Reliable unless a publisher is best effort, because best effort loses most large images.

    `rematch` must be called now and then. With `latched`, it also asks for the last message where publishers keep it.
    """

    def __init__(
        self,
        node: Node,
        message_type: type,
        topic: str,
        callback: Callable[[Any], None],
        qos: QosSettings,
        latched: bool = False,
    ) -> None:
        """`topic` is the name before any remapping, which rclpy applies itself."""
        self._name, self.topic = topic, node.resolve_topic_name(topic)
        self.publisher_types: list[str] = []
        self._node, self._type, self._callback, self._qos, self._latched = node, message_type, callback, qos, latched
        self._subscription: Any = None
        self._policies: tuple[ReliabilityPolicy, DurabilityPolicy] | None = None
        self.rematch()

    def rematch(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self._name)
        self.publisher_types = [each.topic_type for each in publishers]
        offers = [each.qos_profile for each in publishers]
        reliable = self._qos.reliability == "reliable" or (
            self._qos.reliability == "auto" and all(o.reliability != ReliabilityPolicy.BEST_EFFORT for o in offers)
        )
        kept = self._latched and offers and all(o.durability == DurabilityPolicy.TRANSIENT_LOCAL for o in offers)
        policies = (
            ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            DurabilityPolicy.TRANSIENT_LOCAL if kept else DurabilityPolicy.VOLATILE,
        )
        if policies != self._policies:
            self.close()
            self._policies = policies
            profile = QoSProfile(depth=self._qos.depth, reliability=policies[0], durability=policies[1])
            # The default callback would warn of a mismatch that the next call of this method mends.
            events = SubscriptionEventCallbacks(use_default_callbacks=self._qos.reliability == "reliable")
            self._subscription = self._node.create_subscription(
                self._type, self._name, self._callback, profile, event_callbacks=events
            )

    def take(self) -> Any:
        """A message that is waiting, or None. An executor would hand them over one at a time, oldest first."""
        with self._subscription.handle:
            taken = self._subscription.handle.take_message(self._type, False)
        return None if taken is None else taken[0]

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None


def type_name(message_type: Any) -> str:
    """As ROS names it, such as sensor_msgs/msg/Image."""
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"


def wrong_types(node: Node) -> dict[str, str]:
    """By topic, each input of the node that is published as another type. DDS would just never connect the two."""
    found = {}
    for subscription in node.subscriptions:
        topic, taken = subscription.topic_name, type_name(subscription.msg_type)
        # This asks by the name as it was given, which it then remaps.
        for each in node.get_publishers_info_by_topic(subscription.topic):
            if each.topic_type != taken:
                found[topic] = f"{each.node_name} publishes {topic} as {each.topic_type}, but this node takes {taken}"
    return found
