"""Publishing a recording as its cameras did."""

import threading
import time
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, RegionOfInterest

from rgbt_tracker_ros.data.recording import Recording, StampedImage
from rgbt_tracker_ros.rig.pairs import NANOSECONDS
from rgbt_tracker_ros.ros.io import messages
from rgbt_tracker_ros.ros.io.image_inputs import camera_info_topic
from rgbt_tracker_ros.ros.log import Log

_IMAGE_FIELDS = ("height", "width", "encoding", "is_bigendian", "step", "data")
_MAX_LATENESS = 0.02  # seconds; past it the schedule slips, because catching up would come as a burst
_SETTLE_SECONDS = 1.0


class Player:
    """Stamps stay as recorded. Compressed images are published raw, so that a node needs no setting for them."""

    def __init__(self, node: Node, recording: Recording, reliable: bool = True, clock: bool = False) -> None:
        self._recording, self._log = recording, Log(node.get_logger())
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=10, reliability=reliability)
        self._images = {c: node.create_publisher(Image, f"{c}/image_raw", qos) for c in recording.cameras}
        self._infos = {
            camera: (node.create_publisher(CameraInfo, camera_info_topic(node, camera), qos), _camera_info(info))
            for camera, info in recording.camera_infos().items()
        }
        self._clock = node.create_publisher(Clock, "/clock", 10) if clock else None

    def wait_for_subscriber(self, stop: threading.Event) -> None:
        self._log.info(f"waiting for a subscriber to {' or '.join(each.topic_name for each in self._images.values())}")
        while not stop.is_set() and not any(each.get_subscription_count() for each in self._images.values()):
            time.sleep(0.05)
        _sleep_until(time.monotonic() + _SETTLE_SECONDS, stop)  # for its other topics, and its listeners

    def play(self, speed: float, stop: threading.Event) -> int:
        """Play once, at `speed` times the recorded pace. Returns the number of images published."""
        count, origin = 0, None
        for arrival, moment in self._moments():
            recorded = arrival / NANOSECONDS / speed
            if origin is None or time.monotonic() - (origin + recorded) > _MAX_LATENESS:
                origin = time.monotonic() - recorded
            _sleep_until(origin + recorded, stop)
            if stop.is_set():
                break
            if self._clock:
                self._clock.publish(Clock(clock=messages.header(arrival, "").stamp))
            for camera, message in moment:
                self._images[camera].publish(message)
                if camera in self._infos:
                    publisher, info = self._infos[camera]
                    info.header = message.header
                    publisher.publish(info)
            count += len(moment)
        return count

    def finish(self, stop: threading.Event) -> None:
        """Let the last images arrive and be tracked."""
        for publisher in () if stop.is_set() else self._images.values():
            publisher.wait_for_all_acked(Duration(seconds=2))
        _sleep_until(time.monotonic() + _SETTLE_SECONDS, stop)

    def _moments(self) -> Iterator[tuple[int, list[tuple[str, Image]]]]:
        """Images of one moment are made ready together, so that reading one does not delay the other."""
        for arrival, images in groupby(self._recording.images_in_span(), lambda image: image.arrival_ns):
            while some := [(image.camera, self._message(image)) for image in islice(images, len(self._images))]:
                yield arrival, [(camera, message) for camera, message in some if message is not None]

    def _message(self, image: StampedImage) -> Image | None:
        recorded = image.message
        header = messages.header(image.stamp_ns, recorded.header.frame_id if recorded else image.camera)
        if hasattr(recorded, "encoding"):
            return messages.from_fields(header, {name: getattr(recorded, name) for name in _IMAGE_FIELDS})
        try:
            return messages.image(header, image.decode())
        except ValueError as error:
            self._log.warn(f"skipped an image of the {image.camera} camera: {error}")
            return None


def _camera_info(recorded: Any) -> CameraInfo:
    """From a ROS 1 or ROS 2 bag's; the first spells its matrices in capitals."""
    matrices = {
        name: np.asarray(getattr(recorded, name if hasattr(recorded, name) else name.upper()), float).tolist()
        for name in "dkrp"
    }
    sizes = {name: int(getattr(recorded, name)) for name in ("width", "height", "binning_x", "binning_y")}
    region = {name: int(getattr(recorded.roi, name)) for name in ("x_offset", "y_offset", "width", "height")}
    return CameraInfo(distortion_model=recorded.distortion_model, roi=RegionOfInterest(**region), **sizes, **matrices)


def _sleep_until(moment: float, stop: threading.Event) -> None:
    while not stop.is_set() and (left := moment - time.monotonic()) > 0:
        time.sleep(min(left, 0.1))
