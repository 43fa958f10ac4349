"""A window that shows the tracker's overlay, in which a target is chosen by dragging a box.

The picture holds still during the drag, and the box carries that picture's stamp, so that the tracker starts on
the frame that was drawn on. The window is Tk's, because headless builds of OpenCV have none.
"""

import sys
import threading
import tkinter as tk
from typing import Any

import cv2
import numpy as np
from geometry_msgs.msg import PolygonStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger

from rgbt_tracker_ros.pipeline.settings import QosSettings
from rgbt_tracker_ros.rig.decoding import decode
from rgbt_tracker_ros.ros.io import messages
from rgbt_tracker_ros.ros.io.subscriptions import MatchedSubscription
from rgbt_tracker_ros.ros.program import run
from rgbt_tracker_ros.tracking.box import Box

_HELP = "drag a box around the target; r resets, Esc cancels a drag, q quits"
_TICK_MILLISECONDS = 15
_MIN_DRAG = 3  # window pixels; less is a click
_MIN_SIDE = 640  # of the window, so that a Lepton's picture can be drawn on
_SCREEN_SHARE = 0.85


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
        self._zoom = np.ones(2)
        self._anchor: tuple[int, int] | None = None

        window.title(f"waiting for {topic}")
        window.resizable(False, False)
        window.protocol("WM_DELETE_WINDOW", stop.set)
        self._photo = tk.PhotoImage(master=window)
        self._canvas = tk.Canvas(window, width=_MIN_SIDE, height=480, highlightthickness=0, cursor="crosshair")
        self._canvas.create_image(0, 0, anchor="nw", image=self._photo)
        self._canvas.pack()
        self._canvas.bind("<ButtonPress-1>", self._press)
        self._canvas.bind("<B1-Motion>", self._drag)
        self._canvas.bind("<ButtonRelease-1>", self._release)
        window.bind("<Escape>", lambda _: self._end_drag())
        window.bind("r", lambda _: self._reset.call_async(Trigger.Request()))
        window.bind("q", lambda _: stop.set())

    def _show(self, message: Image) -> None:
        if self._anchor is not None:
            return
        try:
            picture = decode(message, "rgb")
        except ValueError as error:
            self._node.get_logger().warning(f"refused {self._overlay.topic}: {error}", throttle_duration_sec=5.0)
            return
        size = np.array([message.width, message.height])
        screen = np.array([self._window.winfo_screenwidth(), self._window.winfo_screenheight()])
        zoom = min(max(1.0, _MIN_SIDE / size.max()), (_SCREEN_SHARE * screen / size).min())
        width, height = np.maximum(size * zoom, 1).astype(int).tolist()
        pixels = cv2.resize(picture, (width, height)).tobytes()
        self._photo.configure(data=b"P6 %d %d 255 " % (width, height) + pixels, width=width, height=height)
        self._canvas.configure(width=width, height=height)
        if self._shown is None:
            self._window.title(_HELP)
        self._shown, self._zoom = message, np.array([width, height]) / size

    def _press(self, event: Any) -> None:
        if self._shown is not None:
            self._anchor = event.x, event.y

    def _drag(self, event: Any) -> None:
        if self._anchor is not None:
            self._canvas.delete("outline")
            self._canvas.create_rectangle(*self._anchor, event.x, event.y, outline="cyan", width=2, tags="outline")

    def _release(self, event: Any) -> None:
        anchor, shown = self._anchor, self._shown
        self._end_drag()
        if anchor is None or shown is None:
            return
        corners = np.clip([anchor, (event.x, event.y)], 0, self._zoom * (shown.width, shown.height))
        if np.ptp(corners, axis=0).min() >= _MIN_DRAG:
            self._target.publish(messages.polygon(shown.header, Box.around(corners / self._zoom).corners))

    def _end_drag(self) -> None:
        self._anchor = None
        self._canvas.delete("outline")


def _program(stop: threading.Event) -> None:
    try:
        window = tk.Tk(className="select_target")
    except tk.TclError as error:
        raise OSError(f"cannot open a window ({error}): run this on a machine with a screen") from error
    node, executor = Node("select_target"), SingleThreadedExecutor()
    executor.add_node(node)
    Selector(node, window, stop)
    while not stop.is_set():
        window.update()
        executor.spin_once(_TICK_MILLISECONDS / 1000)
    window.destroy()
    node.destroy_node()


def main() -> int:
    return run(_program)


if __name__ == "__main__":
    sys.exit(main())
