"""The real node in a process of its own, with a client to drive it: for the demo and for measurements."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import rclpy
from geometry_msgs.msg import PolygonStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

from rgbt_tracker_ros.pipeline.settings import NodeSettings, parameter_text
from rgbt_tracker_ros.rig.pairs import stamp_of
from rgbt_tracker_ros.ros.environment import keep_private, use_image_profile

_START_SECONDS = 180.0
_SETTLE_SECONDS = 0.5  # one end of a connection can learn of it before the other


class LocalNode:
    """A context manager. Nothing leaves this machine, and the user's ROS domain is not touched.

    publishers: by camera. boxes: the time of arrival (`time.perf_counter`) and the message of each box, by stamp.
    """

    def __init__(self, parameters: Mapping[str, Any], reliable: bool = True, profile: bool = True) -> None:
        """`reliable` is the cameras' QoS; `profile` gives them the package's Fast DDS profile."""
        self._parameters = {"publish_detections": False, **parameters}
        self._cameras = NodeSettings().with_parameters(self._parameters).cameras
        self._reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        self._profile = profile
        self.boxes: dict[int, tuple[float, PolygonStamped]] = {}

    def __enter__(self) -> "LocalNode":
        with ExitStack() as cleanup:
            cleanup.callback(_restore_environment, dict(os.environ))
            keep_private()
            if self._profile:
                use_image_profile()
            namespace = f"/local_{os.getpid()}"
            self._start_process(cleanup, namespace)
            self._connect(cleanup, namespace)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def listen(self, message_type: type, name: str, callback: Callable[[Any], None]) -> None:
        """Subscribe to the node's ~/`name`, and wait until that is in place."""
        topic = self.client.create_subscription(message_type, f"rgbt_tracker/{name}", callback, 100).topic_name
        self._wait_for(lambda: self.client.count_publishers(topic) > 0)

    def add(self, node: Node) -> None:
        """Run another node of the client's context beside it."""
        self._executor.add_node(node)
        self._cleanup.callback(node.destroy_node)

    def spin_until(self, condition: Callable[[], bool], seconds: float) -> bool:
        """Receive until the condition holds or the time is up. Raises ChildProcessError if the node has ended."""
        end = time.perf_counter() + seconds
        while not condition():
            if self.process.poll() is not None:
                raise ChildProcessError(f"the node ended with status {self.process.returncode}")
            if (left := end - time.perf_counter()) <= 0:
                return False
            self._executor.spin_once(min(left, 0.1))
        return True

    def spin(self, seconds: float) -> None:
        self.spin_until(lambda: False, seconds)

    def megabytes(self, peak: bool = False) -> float:
        """The node's resident memory."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", status)[0]) / 1024

    def _start_process(self, cleanup: ExitStack, namespace: str) -> None:
        file = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "parameters.yaml"
        file.write_text(parameter_text(self._parameters), encoding="utf-8")
        command = [sys.executable, "-m", "rgbt_tracker_ros.ros.tracker_node", "--ros-args", "--params-file", str(file)]
        self.process = subprocess.Popen([*command, "-r", f"__ns:={namespace}", "--disable-external-lib-logs"])
        cleanup.callback(self._stop_process)

    def _stop_process(self) -> None:
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _connect(self, cleanup: ExitStack, namespace: str) -> None:
        context = rclpy.Context()
        context.init(["--ros-args", "--disable-external-lib-logs"])
        cleanup.callback(context.try_shutdown)
        self.client = rclpy.create_node("client", namespace=namespace, context=context, start_parameter_services=False)
        cleanup.callback(self.client.destroy_node)
        self._executor = SingleThreadedExecutor(context=context)
        cleanup.callback(self._executor.shutdown)
        self._executor.add_node(self.client)
        qos = QoSProfile(depth=10, reliability=self._reliability)
        self.publishers = {c: self.client.create_publisher(Image, f"{c}/image_raw", qos) for c in self._cameras}
        self._wait_for(lambda: all(publisher.get_subscription_count() for publisher in self.publishers.values()))
        self.listen(PolygonStamped, "box", self._receive_box)

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        if not self.spin_until(condition, _START_SECONDS):
            raise TimeoutError(f"the node did not connect over DDS within {_START_SECONDS:.0f} s")
        self.spin(_SETTLE_SECONDS)

    def _receive_box(self, message: PolygonStamped) -> None:
        self.boxes[stamp_of(message)] = time.perf_counter(), message


def _restore_environment(saved: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(saved)
