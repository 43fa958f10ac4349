"""Frames through the real node, one at a time, for the demo."""

import time
from collections.abc import Iterable, Iterator

import numpy as np
from sensor_msgs.msg import Image

from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.rig.decoding import decode
from rgbt_tracker_ros.rig.pairs import nanoseconds, stamp_of
from rgbt_tracker_ros.ros.io import messages
from rgbt_tracker_ros.ros.tools.local_node import LocalNode
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame

_ANSWER_SECONDS, _BOX_SECONDS = 60.0, 0.1  # The box is sent before the overlay, and not until there is a target.
# Each frame waits for its answer, so a slow machine must not look like a dead camera.
_PATIENT = {"timeout": _ANSWER_SECONDS, "sync.max_wait": 10.0, "publish_detections": False}


def show_frames(frames: Iterable[Frame], settings: NodeSettings) -> Iterator[tuple[Box | None, np.ndarray]]:
    """For each stamped frame, what the node publishes: its box (None when lost) and its BGR overlay."""
    overlays: dict[int, Image] = {}
    with LocalNode(settings.values() | _PATIENT) as node:
        node.listen(Image, "overlay", lambda message: overlays.update({stamp_of(message): message}))
        began = time.time_ns()
        for frame in frames:
            stamp = began + nanoseconds(frame.rgb_stamp or 0.0)
            for camera, publisher in node.publishers.items():
                if (image := frame.image(camera)) is not None:
                    publisher.publish(messages.image(messages.header(stamp, camera), image))
            if not node.spin_until(lambda: bool(overlays), _ANSWER_SECONDS):
                raise TimeoutError(f"the node did not answer within {_ANSWER_SECONDS:.0f} s")
            node.spin_until(lambda: bool(node.boxes), _BOX_SECONDS)
            points = node.boxes.popitem()[1][1].polygon.points if node.boxes else ()
            corners = [(point.x, point.y) for point in points]
            picture = np.ascontiguousarray(decode(overlays.pop(stamp), "rgb")[..., ::-1])
            yield Box.around(corners) if corners else None, picture
