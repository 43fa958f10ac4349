"""Which of a bag's topics are the two cameras, the ground truth and the tracker's boxes."""

import re
from collections.abc import Callable, Mapping

from rgbt_tracker_ros.data.recording import SourceOptions
from rgbt_tracker_ros.tracking.frame import CAMERAS

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
BOX_TYPES = ("geometry_msgs/msg/PolygonStamped", "vision_msgs/msg/Detection2D", "vision_msgs/msg/Detection2DArray")

_RGB_WORDS = {"rgb", "color", "colour", "visible"}
_THERMAL_WORDS = {"thermal", "lwir", "tir", "boson", "lepton", "optris"}
_INFRARED_WORDS = {"ir", "infrared"}  # also the near-infrared image of a depth camera
_DERIVED_WORDS = {"depth", "compresseddepth", "disparity", "overlay", "response", "mask"}
_TRUTH_WORDS = {"groundtruth", "truth", "gt", "label", "labels"}


def camera_of_topic(topic: str) -> str | None:
    words = _words(topic)
    if words & _THERMAL_WORDS:
        return "thermal"
    return "rgb" if words & _RGB_WORDS else "thermal" if words & _INFRARED_WORDS else None


def choose_cameras(
    types: Mapping[str, str], options: SourceOptions, is_colour: Callable[[str], bool]
) -> dict[str, str]:
    """The topic of each camera, given the type of every topic. Any doubt is an error that lists the topics."""
    images = sorted(topic for topic, kind in types.items() if kind in IMAGE_TYPES)
    if not images:
        raise ValueError(f"there are no images; the topics are {listed(sorted(types))}")
    asked = {"rgb": options.rgb_topic, "thermal": options.thermal_topic}
    chosen = {camera: named_topic(topic, images, "image") for camera, topic in asked.items() if topic}
    taken = {topic.removesuffix("/compressed") for topic in chosen.values()}
    free = [
        topic
        for topic in images
        if topic.removesuffix("/compressed") not in taken
        and not (topic.endswith("/compressed") and topic.removesuffix("/compressed") in images)
        and not _words(topic) & _DERIVED_WORDS
        and not _of_depth_camera(topic, images)
    ]
    doubt = ValueError(
        "choose the cameras with --rgb-topic and --thermal-topic, or one alone with --camera; "
        f"the image topics are {listed(images)}"
    )
    told = bool(chosen)
    for camera in (camera for camera in CAMERAS if camera not in chosen):
        candidates = [topic for topic in free if camera_of_topic(topic) == camera]
        if len(candidates) == 1:
            chosen[camera] = candidates[0]
        elif candidates and options.camera in (None, camera):
            raise doubt
    unnamed = [topic for topic in free if camera_of_topic(topic) is None]
    wanted = [camera for camera in CAMERAS if camera not in chosen and options.camera in (None, camera)]
    if unnamed and wanted:
        if len(unnamed) > 1:
            raise doubt
        looks = "rgb" if is_colour(unnamed[0]) else "thermal"
        if not chosen:
            chosen[options.camera or looks] = unnamed[0]
        elif wanted == [looks] and (told or looks == "rgb"):  # Unasked, a grey image may be any second camera's.
            chosen[looks] = unnamed[0]
        else:
            raise doubt
    if not chosen:
        raise doubt
    if len(set(chosen.values())) < len(chosen):
        raise ValueError(f"{chosen['rgb']} cannot be both cameras")
    return {camera: chosen[camera] for camera in CAMERAS if camera in chosen}


def choose_depth(types: Mapping[str, str], asked: str | None) -> str:
    images = sorted(topic for topic, kind in types.items() if kind in IMAGE_TYPES)
    if asked:
        return named_topic(asked, images, "image")
    found = [topic for topic in images if "depth" in _words(topic) and "compressed" not in topic.lower()]
    found = found or [topic for topic in images if topic.endswith("/compressedDepth") and "depth" in _words(topic)]
    if len(found) != 1:
        raise ValueError(f"name the depth images with --depth-topic; the image topics are {listed(images)}")
    return found[0]


def choose_truth(types: Mapping[str, str], asked: str | None) -> dict[str | None, str]:
    """The ground truth's topic for each camera, or under None where its name does not say."""
    boxes = sorted(topic for topic, kind in types.items() if kind in BOX_TYPES)
    topics = [named_topic(asked, boxes, "box")] if asked else [t for t in boxes if _words(t) & _TRUTH_WORDS]
    chosen = {camera_of_topic(topic): topic for topic in topics}
    if len(chosen) < len(topics) or (None in chosen and len(chosen) > 1):
        raise ValueError(f"choose the ground truth with --truth-topic; the box topics are {listed(boxes)}")
    return chosen


def choose_recorded(types: Mapping[str, str], asked: str | None) -> str:
    """The topic on which a tracker node published its boxes."""
    boxes = sorted(topic for topic, kind in types.items() if kind in BOX_TYPES)
    if asked:
        return named_topic(asked, boxes, "box")
    for ending in ("/box", "/detections"):
        topics = [topic for topic in boxes if topic.endswith(ending) and not _words(topic) & _TRUTH_WORDS]
        if len(topics) == 1:
            return topics[0]
        if topics:
            break
    raise ValueError(f"name the tracker's topic after --recorded; the box topics are {listed(boxes)}")


def named_topic(asked: str, topics: list[str], kind: str) -> str:
    """The topic that a user means, with or without its first slash and /compressed."""
    for ending in ("", "/compressed", "/compressedDepth"):
        for topic in topics:
            if topic.strip("/") == asked.strip("/") + ending:
                return topic
    raise ValueError(f"there are no {kind} messages on {asked}; the {kind} topics are {listed(topics)}")


def listed(topics: list[str]) -> str:
    return ", ".join(topics) or "none"


def _words(topic: str) -> set[str]:
    return set(re.findall(r"[a-z]+", topic.lower()))


def _of_depth_camera(topic: str, images: list[str]) -> bool:
    device = re.match(r"(.+)/(ir|infrared)/", topic)
    return bool(device and any(other.startswith(f"{device[1]}/depth/") for other in images))
