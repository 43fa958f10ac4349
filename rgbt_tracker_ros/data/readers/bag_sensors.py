"""A bag's own CameraInfos, transforms and depth images."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from rgbt_tracker_ros.data.readers.bag import Bag
from rgbt_tracker_ros.data.readers.topics import choose_depth
from rgbt_tracker_ros.position.sensors import DEPTH_LEAD, DepthImage, parts_of
from rgbt_tracker_ros.position.transform_tree import TransformTree
from rgbt_tracker_ros.rig.info_ownership import is_rectified, sibling_topic
from rgbt_tracker_ros.rig.lens import Lens
from rgbt_tracker_ros.rig.pairs import stamp_of

_TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


class BagSensors:
    """See `Sensors`. Depth images must be asked for in order."""

    def __init__(self, bag: Bag, depth_topic: str | None) -> None:
        self._bag, self._asked_depth = bag, depth_topic
        self._depth: Any = None
        self._next_depth: Any = None

    def lens(self, camera: str) -> tuple[Lens, str]:
        topic = self._depth_topic if camera == "depth" else self._bag.topics.get(camera)
        if not topic:
            raise ValueError(f"{self._bag.path} has no {camera} camera")
        if not (info := self._depth_info if camera == "depth" else self._infos.get(camera)):
            raise ValueError(f"{self._bag.path} has no CameraInfo of {topic} on {sibling_topic(topic)}")
        return Lens.from_camera_info(info, is_rectified(topic)), info.header.frame_id

    def transform(self, target: str, source: str, stamp: int, slack: int = 0) -> np.ndarray:
        return self._tree.transform(target, source, stamp, slack)

    def depth(self, stamp: int) -> DepthImage:
        self._next_depth = self._next_depth or next(self._depths, None)
        while self._next_depth and stamp_of(self._next_depth) <= stamp + DEPTH_LEAD:
            self._depth, self._next_depth = self._next_depth, next(self._depths, None)
        if not self._depth:
            raise ValueError(f"{self._depth_topic} has no image as early as the frame")
        return DepthImage.from_message(self._depth)

    @cached_property
    def _infos(self) -> dict[str, Any]:
        return self._bag.camera_infos()

    @cached_property
    def _depth_topic(self) -> str:
        return choose_depth(self._bag.types, self._asked_depth)

    @cached_property
    def _depth_info(self) -> Any:
        return next((info for _, _, info in self._bag.messages([sibling_topic(self._depth_topic)])), None)

    @cached_property
    def _depths(self) -> Iterator[Any]:
        return (message for _, _, message in self._bag.messages([self._depth_topic]))

    @cached_property
    def _tree(self) -> TransformTree:
        tree, topics = TransformTree(), [topic for topic, kind in self._bag.types.items() if kind in _TF_TYPES]
        for topic, _, message in self._bag.messages(topics):
            for each in message.transforms:
                link = each.header.frame_id, each.child_frame_id, stamp_of(each)
                tree.add(*link, *parts_of(each.transform), static=topic.endswith("_static"))
        return tree
