"""Frames through the real node, one at a time, for the demo."""

import time
from collections.abc import Iterable, Iterator

import numpy as np
from sensor_msgs.msg import Image

from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.rig.decoding import decode
from rgbt_tracker_ros.rig.pairs import nanoseconds
from rgbt_tracker_ros.ros.io import messages
from rgbt_tracker_ros.ros.tools.local_node import LocalNode
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame

ANSWER_SECONDS, _BOX_SECONDS = 60.0, 0.1  # The box is sent before the overlay, and not until there is a target.
# Each frame waits for its answer, so a slow machine must not look like a dead camera.
_PATIENT = {"timeout": ANSWER_SECONDS, "sync.max_wait": 10.0, "publish_detections": False}


class Lockstep(LocalNode):
    def __init__(self, settings: NodeSettings) -> None:
        super().__init__(settings.values() | _PATIENT)
        self._overlays: list[Image] = []
        self._began = time.time_ns()

    def __enter__(self) -> "Lockstep":
        super().__enter__()
        self.listen(Image, "overlay", self._overlays.append)
        return self

    def stamp(self, frame: Frame) -> int:
        return self._began + nanoseconds(frame.rgb_stamp or 0.0)

    def show(self, frame: Frame) -> tuple[Box | None, np.ndarray]:
        """What the node publishes for a stamped frame: its box (None when lost) and its BGR overlay."""
        stamp = self.stamp(frame)
        for camera, image in frame.images(self.publishers).items():
            self.publishers[camera].publish(messages.image(messages.header(stamp, camera), image))
        if not self.spin_until(lambda: bool(self._overlays), ANSWER_SECONDS):
            raise TimeoutError(f"the node did not answer within {ANSWER_SECONDS:.0f} s")
        self.spin_until(lambda: stamp in self.boxes, _BOX_SECONDS)
        corners = (
            [(point.x, point.y) for point in self.boxes.pop(stamp)[1].polygon.points] if stamp in self.boxes else []
        )
        return Box.around(corners) if corners else None, np.ascontiguousarray(
            decode(self._overlays.pop(), "rgb")[..., ::-1]
        )


def show_frames(frames: Iterable[Frame], settings: NodeSettings) -> Iterator[tuple[Box | None, np.ndarray]]:
    with Lockstep(settings) as node:
        yield from map(node.show, frames)
