"""Whose CameraInfo this is. A topic's name alone does not say: two drivers may publish in one namespace."""

import re
from collections.abc import Mapping
from typing import NamedTuple


class ImageSource(NamedTuple):
    """A camera's image topic, and the frame_id of its images."""

    topic: str
    frame_id: str


def sibling_topic(image_topic: str) -> str:
    """Where image_transport looks for an image topic's CameraInfo."""
    return re.sub("/compressed(Depth)?$", "", image_topic).rpartition("/")[0] + "/camera_info"


def is_rectified(image_topic: str) -> bool:
    """As image_proc and the stereo drivers name undistorted images."""
    return bool({"rect", "rectified"} & set(re.findall("[a-z]+", image_topic.lower())))


def doubt(frame_id: str, camera: str, sources: Mapping[str, ImageSource]) -> str:
    """Why a CameraInfo with this frame_id, on the camera's sibling topic, may be another's. Empty if it cannot."""
    topic, own_frame = sources[camera]
    namespace, _, name = topic.removesuffix("/compressed").rpartition("/")
    sharing = [each for other, each in sources.items() if other != camera]
    sharing = [each for each in sharing if sibling_topic(each.topic) == sibling_topic(topic)]
    frame_id, own_frame = frame_id.lstrip("/"), own_frame.lstrip("/")
    if frame_id and own_frame:
        if frame_id != own_frame:
            return f"its frame_id is '{frame_id}', and that of {topic} is '{own_frame}'"
        if any(each.frame_id.lstrip("/") == frame_id for each in sharing):
            return f"both cameras have its frame_id, '{frame_id}', and lie in its namespace"
        return ""
    if namespace and name.startswith("image") and not sharing:
        return ""
    return f"neither a frame_id nor a namespace of its own ties it to {topic}"
