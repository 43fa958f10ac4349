"""CameraInfo, TF and depth images."""

import functools
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from rgbt_tracker_ros.pipeline.settings import NodeSettings, QosSettings
from rgbt_tracker_ros.position.sensors import DEPTH_LEAD, DepthImage, parts_of, rigid
from rgbt_tracker_ros.rig.info_ownership import ImageSource, doubt, is_rectified
from rgbt_tracker_ros.rig.lens import Lens
from rgbt_tracker_ros.rig.pairs import nanoseconds, stamp_of
from rgbt_tracker_ros.ros.io.image_inputs import camera_info_topic, image_topic, is_remapped
from rgbt_tracker_ros.ros.io.libraries import require
from rgbt_tracker_ros.ros.io.subscriptions import MatchedSubscription
from rgbt_tracker_ros.tracking.frame import CAMERAS

_MAX_DRIVERS = 8  # whose CameraInfos on one topic are kept
_TF_MEMORY = nanoseconds(10.0)
_DEPTH, _DEPTH_IMAGES = "depth/image_raw", 12


class SensorInputs:
    """See `Sensors`. It subscribes only to what the settings need."""

    def __init__(self, node: Node, settings: NodeSettings, sources: Mapping[str, ImageSource]) -> None:
        """`sources` is kept up to date by whoever receives the images."""
        self.subscriptions: dict[str, MatchedSubscription] = {}
        self._node, self._sources, position = node, sources, settings.position
        both = settings.aligns_by_tf or (position.source == "parallax" and not position.baseline)
        cameras = [*(CAMERAS if both else [settings.reference]), *(["depth"] if position.source == "depth" else [])]
        self._infos: dict[str, dict[str, CameraInfo]] = defaultdict(dict)  # by camera and frame_id
        self._named = {camera for camera in cameras if is_remapped(node, f"{camera}/camera_info")} | {"depth"}
        self._image_topics = {camera: image_topic(node, camera) for camera in cameras}
        self._depths: deque[Image | CompressedImage] = deque(maxlen=_DEPTH_IMAGES)
        self._listener: Any = None
        if settings.uses_tf:
            self._listen()
        for camera in cameras:
            topic = camera_info_topic(node, camera)
            callback = functools.partial(self._receive, camera)
            subscription = MatchedSubscription(node, CameraInfo, topic, callback, QosSettings(depth=1), latched=True)
            self.subscriptions[camera] = subscription
        if "depth" in cameras:
            kind = CompressedImage if self._image_topics["depth"].endswith("/compressedDepth") else Image
            self.subscriptions[_DEPTH] = MatchedSubscription(
                node, kind, _DEPTH, lambda image: self._depths.append(image), settings.qos
            )

    def has_heard(self, camera: str) -> bool:
        """Whether a calibrated CameraInfo has come for it, of whichever camera."""
        return any(map(Lens.is_in, self._infos[camera].values()))

    def frame_id(self, camera: str) -> str:
        """For a camera that has sent no image: that of its CameraInfo, if there is just one."""
        return next(iter(self._infos[camera])) if len(self._infos[camera]) == 1 else ""

    def lens(self, camera: str) -> tuple[Lens, str]:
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

    def transform(self, target: str, source: str, stamp: int, slack: int = 0) -> np.ndarray:
        if not self._listener:  # Only now is it known that the depth camera has a frame of its own.
            self._listen()
        lookup = functools.partial(self._listener.buffer.lookup_transform, target.lstrip("/"), source.lstrip("/"))
        try:
            found = lookup(Time())
            if (
                stamp and stamp_of(found) - stamp > _TF_MEMORY
            ):  # Time has gone back, and tf2 would refuse all that comes.
                self._listener.buffer.clear()
            if stamp and stamp_of(found) and not 0 <= stamp - stamp_of(found) <= slack:
                found = lookup(Time(nanoseconds=stamp))
        except self._tf2.TransformException as error:
            raise ValueError(f"TF has no transform from '{source}' to '{target}': {error}") from error
        return rigid(*parts_of(found.transform))

    def depth(self, stamp: int) -> DepthImage:
        subscription = self.subscriptions[_DEPTH]
        self._depths.extend(iter(subscription.take, None))
        if message := next((each for each in reversed(self._depths) if stamp_of(each) <= stamp + DEPTH_LEAD), None):
            return DepthImage.from_message(message)
        raise ValueError(
            f"no depth image {'as old as the frame ' if self._depths else ''}has come on {subscription.topic}"
        )

    def close(self) -> None:
        for subscription in self.subscriptions.values():
            subscription.close()
        if self._listener:
            self._listener.unregister()

    def _listen(self) -> None:
        self._tf2: Any = require("tf2_ros", "a transform between two frames")
        self._listener = self._tf2.TransformListener(self._tf2.Buffer(), self._node)

    def _receive(self, camera: str, info: CameraInfo) -> None:
        infos = self._infos[camera]
        infos.pop(info.header.frame_id, None)
        infos[info.header.frame_id] = info
        if len(infos) > _MAX_DRIVERS:
            del infos[next(iter(infos))]
