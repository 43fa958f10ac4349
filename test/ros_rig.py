"""The real node and its cameras in one process, joined by real DDS on loopback."""

import functools
import itertools
import os
import time

import pytest

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.rig.pairs import nanoseconds, stamp_of
from rgbt_tracker_ros.ros.environment import keep_private

keep_private()
rclpy = pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from geometry_msgs.msg import PolygonStamped  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rclpy.parameter import Parameter  # noqa: E402
from rclpy.qos import QoSProfile, ReliabilityPolicy  # noqa: E402
from sensor_msgs.msg import Image  # noqa: E402

from rgbt_tracker_ros.ros.io import messages  # noqa: E402
from rgbt_tracker_ros.ros.node import TrackerNode  # noqa: E402

SCENE = Scene(size=(320, 256), hazards=False)
START = 1_700_000_000 * 10**9
PATIENCE = 90.0
_numbers = itertools.count()


@functools.cache
def frame(index):
    return SCENE.frame(index)


def stamp_at(index):
    return START + nanoseconds(index / 30)


def box_of(message):
    points = message.polygon.points
    return Box.around((point.x, point.y) for point in points) if points else None


def values_of(message):
    return {entry.key: entry.value for entry in message.status[0].values}


class Rig:
    """One thread runs both ends, so a test sees the same order of events on any machine.

    got: the messages received, by the last part of their topic.
    """

    def __init__(self, best_effort=(), remap=(), image_topics=None, image_type=Image, connect=True, **parameters):
        self.context = rclpy.Context()
        self.context.init(["--ros-args", "--disable-external-lib-logs"])
        self.namespace = f"/test_{os.getpid()}_{next(_numbers)}"
        self.executor = SingleThreadedExecutor(context=self.context)
        self.client = rclpy.create_node("client", namespace=self.namespace, context=self.context)
        self.executor.add_node(self.client)
        self.got, self.cameras = {}, {}
        given = {"publish_detections": False, "timeout": 600.0, "initial_box": list(SCENE.box(0))}
        given |= {name.replace("__", "."): value for name, value in parameters.items()}
        try:
            self.node = TrackerNode(
                namespace=self.namespace,
                context=self.context,
                cli_args=["--ros-args", *(word for rule in remap for word in ("-r", rule))],
                parameter_overrides=[Parameter(n, value=v) for n, v in given.items() if v is not None],
            )
        except Exception:
            self.context.try_shutdown()
            raise
        self.executor.add_node(self.node)
        for camera, topic in (image_topics or {c: f"{c}/image_raw" for c in ("rgb", "thermal")}).items():
            policy = ReliabilityPolicy.BEST_EFFORT if camera in best_effort else ReliabilityPolicy.RELIABLE
            self.cameras[camera] = self.client.create_publisher(
                image_type, topic, QoSProfile(depth=20, reliability=policy)
            )
        if connect:
            self.connect()

    def connect(self):
        wanted = self.node.settings.cameras
        self.until(lambda: all(each.get_subscription_count() for c, each in self.cameras.items() if c in wanted))
        self.listen(PolygonStamped, "box")
        self.listen(DiagnosticArray, "status")
        self.listen(DiagnosticArray, "/diagnostics")

    def close(self):
        self.executor.shutdown()
        self.node.destroy_node()
        self.client.destroy_node()
        self.context.try_shutdown()

    def until(self, condition, meanwhile=None):
        """`meanwhile` is called between looks at the condition."""
        end = time.monotonic() + PATIENCE
        while not (found := condition()):
            assert time.monotonic() < end, "the condition never came true"
            meanwhile() if meanwhile else self.executor.spin_once(0.02)
        return found

    def spin(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.executor.spin_once(left)

    def listen(self, kind, name):
        received = self.got.setdefault(name.lstrip("/"), [])
        topic = name if name.startswith("/") else f"rgbt_tracker/{name}"
        topic = self.client.create_subscription(kind, topic, received.append, 1000).topic_name
        self.until(lambda: any(p.topic_name == topic and p.get_subscription_count() for p in self.node.publishers))
        return received

    def publisher(self, kind, topic, qos=10):
        publisher = self.client.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def call(self, kind, name, request=None):
        client = self.client.create_client(kind, f"rgbt_tracker/{name}")
        self.until(client.service_is_ready)
        future = client.call_async(request or kind.Request())
        self.until(future.done)
        return future.result()

    def send(self, camera, stamp, image, encoding=None, **changes):
        message = messages.image(messages.header(stamp, f"{camera}_optical"), image, encoding)
        for name, value in changes.items():
            setattr(message, name, value)
        self.cameras[camera].publish(message)

    def send_pair(self, index, stamp=None, **images):
        """The scene's frame, or other images for the cameras named; None leaves a camera out."""
        for camera in self.cameras:
            image = images[camera] if camera in images else frame(index).image(camera)
            if image is not None:
                self.send(camera, stamp_at(index) if stamp is None else stamp, image)

    def answer(self, stamp, name="box", since=0):
        return self.until(lambda: next((m for m in reversed(self.got[name][since:]) if stamp_of(m) == stamp), None))

    def step(self, index, **images):
        """Send a pair and wait for its box (None when lost) and the values of its status."""
        seen = {name: len(self.got[name]) for name in ("box", "status")}
        self.send_pair(index, **images)
        box, status = (self.answer(stamp_at(index), name, since) for name, since in seen.items())
        return box_of(box), values_of(status)

    def follows(self, indices, **images):
        """Step through frames, with images given as functions of the index; returns the last status."""
        for index in indices:
            box, status = self.step(index, **{camera: make and make(index) for camera, make in images.items()})
            assert box and box.iou(SCENE.box(index)) > 0.5, f"frame {index}: {box}, {status}"
        return status

    def diagnosis(self, text, meanwhile=None):
        """Wait for /diagnostics that hold the text."""

        def found():
            mine = (m for m in self.got["diagnostics"] if m.status[0].name.startswith(self.namespace[1:] + "/"))
            return next((m for m in mine if text in m.status[0].message), None)

        self.got["diagnostics"].clear()
        return self.until(found, meanwhile)
