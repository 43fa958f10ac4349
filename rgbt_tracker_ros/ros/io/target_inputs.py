"""The topics on which a target is given."""

import time
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import Point, PointStamped, PolygonStamped
from rclpy.node import Node

from rgbt_tracker_ros.pipeline.settings import QosSettings
from rgbt_tracker_ros.rig.pairs import stamp_of
from rgbt_tracker_ros.ros.io.subscriptions import MatchedSubscription
from rgbt_tracker_ros.ros.log import Log
from rgbt_tracker_ros.tracking.box import Box

CLICK_SECONDS = 10.0  # after which a lone click is forgotten


class Targets:
    """Calls `on_target` with each box and its stamp in nanoseconds, and logs the ones that it refuses.

    `on_click` is offered each first click, and says whether that has chosen a target.
    """

    def __init__(
        self,
        node: Node,
        log: Log,
        vision_msgs: Any,
        on_target: Callable[[Box, int], None],
        on_click: Callable[[float, float], bool],
    ) -> None:
        self._log, self._on_target, self._on_click = log, on_target, on_click
        self._first_click: tuple[float, Point] | None = None
        inputs: list[tuple[Any, str, Callable[[Any], None]]] = [
            (PolygonStamped, "~/target", self._polygon),
            (PointStamped, "~/click", lambda message: self._click(message.point, stamp_of(message))),
            (Point, "~/overlay_mouse_left", lambda point: self._click(point, 0)),  # rqt_image_view's name for it
        ]
        if vision_msgs:
            inputs.append((vision_msgs.Detection2D, "~/target_detection", self._detection))
        self.subscriptions = {}
        for kind, name, read in inputs:
            topic = node.resolve_topic_name(name)
            self.subscriptions[name] = MatchedSubscription(node, kind, name, self._guarded(topic, read), QosSettings())

    def close(self) -> None:
        for subscription in self.subscriptions.values():
            subscription.close()

    def _guarded(self, topic: str, read: Callable[[Any], None]) -> Callable[[Any], None]:
        def callback(message: Any) -> None:
            try:
                read(message)
            except ValueError as error:
                self._log.warn(f"refused the target on {topic}: {error}", every=1.0)

        return callback

    def _polygon(self, message: PolygonStamped) -> None:
        self._on_target(Box.around((point.x, point.y) for point in message.polygon.points), stamp_of(message))

    def _detection(self, message: Any) -> None:
        centre = message.bbox.center.position
        self._on_target(
            Box.from_centre(centre.x, centre.y, message.bbox.size_x, message.bbox.size_y), stamp_of(message)
        )

    def _click(self, point: Point, stamp: int) -> None:
        first, self._first_click = self._first_click, None
        if first is None or time.monotonic() - first[0] > CLICK_SECONDS:
            self._first_click = None if self._on_click(point.x, point.y) else (time.monotonic(), point)
        else:
            self._on_target(Box.around((each.x, each.y) for each in (first[1], point)), stamp)
