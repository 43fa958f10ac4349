"""Small recordings of a bright square on the move, and a tracker that cannot miss it."""

import os
from dataclasses import dataclass

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.data.bag_writer import header_of, message_of, polygon_of
from rgbt_tracker_ros.data.readers.bag_files import typestore
from rgbt_tracker_ros.evaluation.runner.opencv_trackers import Baseline
from rgbt_tracker_ros.evaluation.runner.trackers import Live
from rgbt_tracker_ros.rig.encoding import compressed_fields, image_fields

EPOCH = 1_700_000_000 * 10**9
PERIOD = 40_000_000


def path_of(count, speed=1):
    return np.array([[5 + speed * frame, 20, 16, 20] for frame in range(count)], float)


def picture(box, camera, size=(128, 64)):
    image = np.random.default_rng(0).integers(0, 60, size[::-1], dtype=np.uint8)
    x, y, width, height = map(int, box)
    image[y : y + height, x : x + width] = 250
    return image if camera == "thermal" else np.dstack([image, image, image // 2])


def write_rows(path, rows, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(separator.join(f"{value:.15g}" for value in row) + "\n" for row in rows))
    return path


def write_frames(folder, boxes, camera, name="{:04d}.png", size=(128, 64)):
    folder.mkdir(parents=True, exist_ok=True)
    for frame, box in enumerate(boxes):
        cv2.imwrite(str(folder / name.format(frame)), picture(box, camera, size))


def write_video(path, boxes, camera, rate=25):
    path.parent.mkdir(parents=True, exist_ok=True)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), rate, (128, 64))
    for box in boxes:
        image = picture(box, camera)
        video.write(image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
    video.release()
    return path


def write_sequence(folder, boxes=None, labels=None):
    boxes = path_of(12) if boxes is None else boxes
    write_frames(folder / "visible", boxes, "rgb")
    write_frames(folder / "infrared", boxes, "thermal")
    write_rows(folder / "groundtruth.txt", boxes if labels is None else labels)
    return folder


def images_on(topic, camera, boxes, period=PERIOD, codec=None, size=(128, 64)):
    """Entries for `write_entries`: receive time, topic and message."""
    entries = []
    for frame, box in enumerate(boxes):
        stamp, image = EPOCH + frame * period, picture(box, camera, size)
        kind, fields = ("CompressedImage", compressed_fields(image, codec)) if codec else ("Image", image_fields(image))
        entries.append((stamp, topic, message_of(f"sensor_msgs/{kind}", header=header_of(stamp, camera), **fields)))
    return entries


def boxes_on(topic, boxes, delay=0):
    """A box of None is an empty polygon, and the word "dropped" is no message."""
    return [
        (stamp + delay, topic, polygon_of(stamp, "rgb", () if box is None else Box(*box).corners))
        for stamp, box in zip(range(EPOCH, 2 * EPOCH, PERIOD), boxes, strict=False)
        if not isinstance(box, str)
    ]


def write_entries(path, entries, kind="mcap", compression=None):
    """`kind` is ros1, sqlite3 or mcap. A message given as bytes is written as it is, on a topic already in use."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "ros1":
        store, writer = get_typestore(Stores.ROS1_NOETIC), rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        store = typestore()
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[kind.upper()])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for time, topic, message in sorted(entries, key=lambda entry: entry[0]):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
            if kind == "ros1":
                message.header = store.types["std_msgs/msg/Header"](0, message.header.stamp, message.header.frame_id)
            serialize = store.serialize_ros1 if kind == "ros1" else store.serialize_cdr
            data = message if isinstance(message, bytes) else serialize(message, message.__msgtype__)
            writer.write(connections[topic], time, data)
    return path


class BrightSpot(Baseline):
    """Finds the square in the reference camera."""

    cameras, device = ("rgb", "thermal"), "cpu"

    def __init__(self, still):
        self.still = still

    def add(self, frame, box, displace=False):
        self.box = box
        return self._report(box, True)[0].id

    def update(self, frame, detections=None):
        image = next(each for each in (frame.image(frame.reference), frame.thermal) if each is not None)
        found = cv2.boundingRect((np.atleast_3d(image).max(axis=2) > 150).astype(np.uint8))
        if found[2] and not self.still:
            self.box = Box(*found)
        return self._report(self.box, found[2] > 0)


@dataclass(frozen=True)
class Exact(Live):
    """A tracker whose scores are known in advance. `still` never moves its box."""

    name: str = "exact"
    still: bool = False
    dies_on: str = ""

    def _tracker(self, camera):
        return BrightSpot(self.still)

    def pipeline(self, recording):
        if recording.name == self.dies_on:
            os._exit(9)
        return super().pipeline(recording)
