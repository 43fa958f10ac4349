"""A window that shows the tracker's overlay, in which a target is chosen by dragging a box.

The picture holds still during the drag, and the box carries that picture's stamp, so that the tracker starts on
the frame that was drawn on.
"""

import sys
import threading
import tkinter as tk

from geometry_msgs.msg import PolygonStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger

from rgbt_tracker_ros.pipeline.box_canvas import BoxCanvas, open_window
from rgbt_tracker_ros.pipeline.settings import QosSettings
from rgbt_tracker_ros.rig.decoding import decode
from rgbt_tracker_ros.ros.io import messages
from rgbt_tracker_ros.ros.io.subscriptions import MatchedSubscription
from rgbt_tracker_ros.ros.program import parser_for, run
from rgbt_tracker_ros.tracking.box import Box

_HELP = "drag a box around the target; r resets, Esc cancels a drag, q quits"
_TICK_MILLISECONDS = 15


class Selector:
    """Reads rgbt_tracker/overlay, publishes rgbt_tracker/target and calls rgbt_tracker/reset."""

    def __init__(self, node: Node, window: tk.Tk, stop: threading.Event) -> None:
        self._node, self._window = node, window
        self._target = node.create_publisher(PolygonStamped, "rgbt_tracker/target", 1)
        self._reset = node.create_client(Trigger, "rgbt_tracker/reset")
        topic = node.resolve_topic_name("rgbt_tracker/overlay")
        self._overlay = MatchedSubscription(node, Image, topic, self._show, QosSettings(depth=1))
        node.create_timer(1.0, self._overlay.rematch)
        self._shown: Image | None = None

        window.title(f"waiting for {topic}")
        window.protocol("WM_DELETE_WINDOW", stop.set)
        self._canvas = BoxCanvas(window, self._publish)
        window.bind("r", lambda _: self._reset.call_async(Trigger.Request()))
        window.bind("q", lambda _: stop.set())

    def _show(self, message: Image) -> None:
        if self._canvas.is_dragging:
            return
        try:
            picture = decode(message, "rgb")
        except ValueError as error:
            self._node.get_logger().warning(f"refused {self._overlay.topic}: {error}", throttle_duration_sec=5.0)
            return
        self._canvas.show(picture)
        if self._shown is None:
            self._window.title(_HELP)
        self._shown = message

    def _publish(self, box: Box) -> None:
        assert self._shown is not None
        self._target.publish(messages.polygon(self._shown.header, box.corners))


def _program(stop: threading.Event) -> None:
    window = open_window("select_target", "run this on a machine with a screen")
    node, executor = Node("select_target"), SingleThreadedExecutor()
    executor.add_node(node)
    Selector(node, window, stop)
    while not stop.is_set():
        window.update()
        executor.spin_once(_TICK_MILLISECONDS / 1000)
    window.destroy()
    node.destroy_node()


def main() -> int:
    return run(_program, parser_for("select_target", __doc__))


if __name__ == "__main__":
    sys.exit(main())
