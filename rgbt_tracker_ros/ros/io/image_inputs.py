"""The image subscriptions, and the pairs that come of them."""

import functools
import math
import time
from collections.abc import Callable
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from rgbt_tracker_ros.pipeline.diagnostics import LOSS_REMEDY, Diagnostics
from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.rig.framing import Framer
from rgbt_tracker_ros.rig.info_ownership import ImageSource, sibling_topic
from rgbt_tracker_ros.rig.pairing import Pairer
from rgbt_tracker_ros.rig.pairs import Pair, nanoseconds, stamp_of
from rgbt_tracker_ros.ros.io.libraries import SynchronizerPairer
from rgbt_tracker_ros.ros.io.subscriptions import MatchedSubscription

_EPOCH = time.time() - time.monotonic()


def now() -> float:
    """Seconds of wall time that never step, so they can stand in for a missing stamp and can time a wait."""
    return _EPOCH + time.monotonic()


def image_topic(node: Node, camera: str) -> str:
    """As remapped."""
    return node.resolve_topic_name(f"{camera}/image_raw")


def is_remapped(node: Node, name: str) -> bool:
    return node.resolve_topic_name(name) != node.resolve_topic_name(name, only_expand=True)


def camera_info_topic(node: Node, camera: str) -> str:
    """The name to give rclpy: the sibling of the image topic, as in image_transport, unless it is remapped itself."""
    name = f"{camera}/camera_info"
    return name if is_remapped(node, name) else sibling_topic(image_topic(node, camera))


def create_pairer(settings: NodeSettings, calibrated_offset: float = 0.0) -> Pairer:
    strict = settings.sync.policy != "adaptive" and len(settings.cameras) > 1
    kind = SynchronizerPairer if strict else Pairer
    return kind(settings.sync, settings.reference, settings.cameras, calibrated_offset)


class Cameras:
    """Calls `on_pairs` with all the pairs that are ready, so that the caller can go straight to the newest."""

    def __init__(
        self, node: Node, settings: NodeSettings, framer: Framer, on_pairs: Callable[[list[Pair]], None]
    ) -> None:
        self.pairer = create_pairer(settings, framer.calibration.time_offset if framer.calibration else 0.0)
        self.sources: dict[str, ImageSource] = {}  # of the cameras that have sent an image
        self.subscriptions: dict[str, MatchedSubscription] = {}
        self._node, self._on_pairs, self._depth = node, on_pairs, settings.qos.depth
        for camera in settings.cameras:
            name, topic = f"{camera}/image_raw", image_topic(node, camera)
            if getattr(settings, f"{camera}_transport") == "compressed" and not topic.endswith("/compressed"):
                name = topic = f"{topic}/compressed"
            kind = CompressedImage if topic.endswith("/compressed") else Image
            callback = functools.partial(self._receive, camera)
            self.subscriptions[camera] = MatchedSubscription(node, kind, name, callback, settings.qos)
        topics = {camera: subscription.topic for camera, subscription in self.subscriptions.items()}
        self.health = Diagnostics(self.pairer, framer, topics, now())
        self._alarm = node.create_timer(1.0, self.collect, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._alarm.cancel()

    def collect(self) -> None:
        """Take every image that is waiting, and pass on the pairs."""
        for camera, subscription in self.subscriptions.items():
            for _ in range(self._depth):
                if (message := subscription.take()) is None:
                    break
                self._push(camera, message)
        pairs = self.pairer.pop(now())
        if math.isfinite(self.pairer.deadline):
            self._alarm.timer_period_ns = nanoseconds(max(self.pairer.deadline - now(), 0.001))
            self._alarm.reset()
        else:
            self._alarm.cancel()
        if pairs:
            self._on_pairs(pairs)

    def why_silent(self, camera: str) -> str:
        """The remedy for a camera that sends nothing."""
        subscription = self.subscriptions[camera]
        kinds = {kind.rpartition("/")[2] for kind in subscription.publisher_types}
        compressed = subscription.topic.endswith("/compressed")
        if not kinds:
            if not compressed and self._node.count_publishers(f"{subscription.topic}/compressed"):
                return f"only its /compressed is published; set {camera}_transport to compressed"
            return f"nothing publishes it; start the camera, or remap {camera}/image_raw ({camera}_topic at launch)"
        if "CompressedImage" in kinds and not compressed:
            return f"it is compressed; set {camera}_transport to compressed"
        if kinds.isdisjoint({"CompressedImage" if compressed else "Image"}):
            return "its publisher sends another type"
        return f"it has a publisher. If the camera runs, its images are lost on the way: {LOSS_REMEDY}"

    def close(self) -> None:
        self._node.destroy_timer(self._alarm)
        for subscription in self.subscriptions.values():
            subscription.close()

    def _receive(self, camera: str, message: Any) -> None:
        self._push(camera, message)
        self.collect()

    def _push(self, camera: str, message: Any) -> None:
        stamp = stamp_of(message)
        self.sources[camera] = ImageSource(self.subscriptions[camera].topic, message.header.frame_id)
        self.pairer.push(camera, stamp, message, now())
        self.health.saw(camera, stamp)
