"""What CameraInfo and TF say about the cameras."""

import functools
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo

from rgbt_tracker_ros.pipeline.settings import NodeSettings, QosSettings
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.framing import Size
from rgbt_tracker_ros.rig.lens import Lens, rotation_matrix
from rgbt_tracker_ros.ros.adapters import require
from rgbt_tracker_ros.ros.cameras import camera_info_topic
from rgbt_tracker_ros.ros.subscriptions import MatchedSubscription
from rgbt_tracker_ros.tracking.frame import CAMERAS


class Optics:
    """Keeps the latest CameraInfos, for the bearing and, with `alignment: tf`, for the calibration."""

    def __init__(self, node: Node, settings: NodeSettings) -> None:
        self.frame_ids: dict[str, str] = {}
        self.subscriptions: dict[str, MatchedSubscription] = {}
        self._lenses: dict[str, Lens] = {}
        self._faults: dict[str, str] = {}
        self._tf2: Any = require("tf2_ros", "alignment: tf") if settings.uses_tf else None
        if self._tf2:
            self._buffer = self._tf2.Buffer()
            self._listener = self._tf2.TransformListener(self._buffer, node)
        for camera in CAMERAS if self._tf2 else (settings.reference,):
            topic = camera_info_topic(node, camera)
            callback = functools.partial(self._receive, camera)
            subscription = MatchedSubscription(node, CameraInfo, topic, callback, QosSettings(depth=1), latched=True)
            self.subscriptions[camera] = subscription

    def ray(self, camera: str, point: tuple[float, float], size: Size | None) -> np.ndarray | None:
        """The unit vector through a point of an image of `size`. None without a CameraInfo that fits that size."""
        if (lens := self._lenses.get(camera)) is None:
            return None
        width, height = size or lens.size
        zoom = lens.size[0] / width
        return lens.ray(point[0] * zoom, point[1] * zoom) if abs(height * zoom - lens.size[1]) <= 3 else None

    def calibration(self, distance: float) -> Calibration:
        """Raises ValueError with what is still missing."""
        for camera, subscription in self.subscriptions.items():
            if camera not in self._lenses:
                raise ValueError(f"{subscription.topic}: {self._faults.get(camera, 'no CameraInfo has come')}")
        try:
            found = self._buffer.lookup_transform(self.frame_ids["rgb"], self.frame_ids["thermal"], Time())
        except self._tf2.TransformException as error:
            frames = f"'{self.frame_ids['thermal']}' to '{self.frame_ids['rgb']}'"
            raise ValueError(f"TF has no transform from {frames}: {error}") from error
        turn, shift = found.transform.rotation, found.transform.translation
        rotation, translation = rotation_matrix(turn.x, turn.y, turn.z, turn.w), np.array([shift.x, shift.y, shift.z])
        return Calibration.from_cameras(self._lenses["rgb"], self._lenses["thermal"], rotation, translation, distance)

    def close(self) -> None:
        for subscription in self.subscriptions.values():
            subscription.close()
        if self._tf2:
            self._listener.unregister()

    def _receive(self, camera: str, info: CameraInfo) -> None:
        self.frame_ids[camera] = info.header.frame_id
        try:
            self._lenses[camera] = Lens.from_camera_info(info)
        except ValueError as error:  # an uncalibrated driver sends zeros
            self._lenses.pop(camera, None)
            self._faults[camera] = str(error)
