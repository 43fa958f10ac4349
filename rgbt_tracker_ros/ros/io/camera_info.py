"""What CameraInfo and TF say about the cameras."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo

from rgbt_tracker_ros.pipeline.settings import NodeSettings, QosSettings
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.framing import Size
from rgbt_tracker_ros.rig.info_ownership import ImageSource, doubt, is_rectified
from rgbt_tracker_ros.rig.lens import Lens
from rgbt_tracker_ros.ros.io.image_inputs import camera_info_topic, image_topic, is_remapped
from rgbt_tracker_ros.ros.io.libraries import require
from rgbt_tracker_ros.ros.io.subscriptions import MatchedSubscription
from rgbt_tracker_ros.tracking.frame import CAMERAS

_MAX_DRIVERS = 8  # whose CameraInfos on one topic are kept


class CameraInfos:
    """Keeps the latest CameraInfos, for the bearing and, with `alignment: tf`, for the calibration."""

    def __init__(self, node: Node, settings: NodeSettings, sources: Mapping[str, ImageSource]) -> None:
        """`sources` is kept up to date by whoever receives the images."""
        self.subscriptions: dict[str, MatchedSubscription] = {}
        self._sources = sources
        self._infos: dict[str, dict[str, CameraInfo]] = {camera: {} for camera in CAMERAS}  # by frame_id
        self._named = {camera for camera in CAMERAS if is_remapped(node, f"{camera}/camera_info")}
        self._image_topics = {camera: image_topic(node, camera) for camera in CAMERAS}
        self._tf2: Any = require("tf2_ros", "alignment: tf") if settings.uses_tf else None
        if self._tf2:
            self._buffer = self._tf2.Buffer()
            self._listener = self._tf2.TransformListener(self._buffer, node)
        for camera in CAMERAS if self._tf2 else (settings.reference,):
            topic = camera_info_topic(node, camera)
            callback = functools.partial(self._receive, camera)
            subscription = MatchedSubscription(node, CameraInfo, topic, callback, QosSettings(depth=1), latched=True)
            self.subscriptions[camera] = subscription

    def has_heard(self, camera: str) -> bool:
        """Whether a calibrated CameraInfo has come for it, of whichever camera."""
        return any(map(Lens.is_in, self._infos[camera].values()))

    def frame_id(self, camera: str) -> str:
        """For a camera that has sent no image: that of its CameraInfo, if there is just one."""
        return next(iter(self._infos[camera])) if len(self._infos[camera]) == 1 else ""

    def ray(self, camera: str, point: tuple[float, float], size: Size | None) -> np.ndarray:
        """The unit vector through a point of an image of `size`. Raises ValueError with what is missing."""
        lens = self._lens(camera)[0]
        width, height = size or lens.size
        zoom = lens.size[0] / width
        if abs(height * zoom - lens.size[1]) > 3:
            shapes = f"{lens.size[0]} x {lens.size[1]}, and the images are {width} x {height}"
            raise ValueError(f"{self.subscriptions[camera].topic} is for {shapes}")
        return lens.ray(point[0] * zoom, point[1] * zoom)

    def calibration(self, distance: float) -> Calibration:
        """Raises ValueError with what is still missing."""
        (rgb, rgb_frame), (thermal, thermal_frame) = map(self._lens, CAMERAS)
        try:
            found = self._buffer.lookup_transform(rgb_frame, thermal_frame, Time())
        except self._tf2.TransformException as error:
            raise ValueError(f"TF has no transform from '{thermal_frame}' to '{rgb_frame}': {error}") from error
        turn, shift = found.transform.rotation, found.transform.translation
        rotation = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
        return Calibration.from_cameras(rgb, thermal, rotation, np.array([shift.x, shift.y, shift.z]), distance)

    def close(self) -> None:
        for subscription in self.subscriptions.values():
            subscription.close()
        if self._tf2:
            self._listener.unregister()

    def _receive(self, camera: str, info: CameraInfo) -> None:
        infos = self._infos[camera]
        infos.pop(info.header.frame_id, None)
        infos[info.header.frame_id] = info
        if len(infos) > _MAX_DRIVERS:
            del infos[next(iter(infos))]

    def _lens(self, camera: str) -> tuple[Lens, str]:
        """From the newest CameraInfo that is known to be this camera's, and its frame_id."""
        topic, cause = self.subscriptions[camera].topic, "no CameraInfo has come"
        for frame_id, info in reversed(self._infos[camera].items()):
            source = self._sources.get(camera) or ImageSource(self._image_topics[camera], "")
            why = "" if camera in self._named else doubt(frame_id, camera, {**self._sources, camera: source})
            if why:
                cause = f"it is not taken, as {why}. If it is that camera's, remap {camera}/camera_info to it"
                continue
            try:
                return Lens.from_camera_info(info, is_rectified(source.topic)), frame_id
            except ValueError as error:  # an uncalibrated driver sends zeros
                cause = str(error)
        raise ValueError(f"{topic}: {cause}")
