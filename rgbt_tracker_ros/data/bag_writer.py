"""A recording as a ROS 2 bag, ground truth included."""

import heapq
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from rgbt_tracker_ros.data.labels.label_files import outlines_of
from rgbt_tracker_ros.data.readers.bag import DESCRIPTION_TOPIC, DESCRIPTION_VERSION
from rgbt_tracker_ros.data.readers.bag_files import typestore
from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.rig.encoding import compressed_fields, image_fields
from rgbt_tracker_ros.rig.pairs import NANOSECONDS

_Entry = tuple[int, str, Any]  # receive time, topic, message


def write_bag(
    recording: Recording,
    path: Path,
    codec: str | None = None,
    progress: Callable[[], Any] = lambda: None,
    storage: str = "mcap",
) -> None:
    """Write a new bag of mcap or sqlite3, the folder `path`. `codec` is None for raw images, png or jpeg.

    `progress` is called for each image. The bag appears only once it is whole.
    """
    if path.exists():
        raise ValueError(f"{path} exists: remove it, or name another bag")
    labels = list(_labels(recording))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        store, connections = typestore(), {}
        with Writer(Path(scratch, path.name), version=8, storage_plugin=StoragePlugin[storage.upper()]) as writer:
            for time, topic, message in heapq.merge(labels, _images(recording, codec, progress), key=lambda e: e[0]):
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
                writer.write(connections[topic], time, store.serialize_cdr(message, message.__msgtype__))
        Path(scratch, path.name).rename(path)


def message_of(kind: str, **fields: Any) -> Any:
    package, name = kind.split("/")
    return typestore().types[f"{package}/msg/{name}"](**fields)


def header_of(stamp: int, frame_id: str) -> Any:
    time = message_of("builtin_interfaces/Time", sec=stamp // NANOSECONDS, nanosec=stamp % NANOSECONDS)
    return message_of("std_msgs/Header", stamp=time, frame_id=frame_id)


def polygon_of(stamp: int, frame_id: str, corners: Any) -> Any:
    points = [message_of("geometry_msgs/Point32", x=x, y=y, z=0.0) for x, y in corners]
    polygon = message_of("geometry_msgs/Polygon", points=points)
    return message_of("geometry_msgs/PolygonStamped", header=header_of(stamp, frame_id), polygon=polygon)


def _images(recording: Recording, codec: str | None, progress: Callable[[], Any]) -> Iterator[_Entry]:
    for image in recording.images_in_span():
        topic, header = f"/{image.camera}/image_raw", header_of(image.stamp_ns, image.camera)
        if codec:
            message = message_of(
                "sensor_msgs/CompressedImage", header=header, **compressed_fields(image.decode(), codec)
            )
        else:
            message = message_of("sensor_msgs/Image", header=header, **image_fields(image.decode()))
        yield image.arrival_ns, f"{topic}/compressed" if codec else topic, message
        progress()


def _labels(recording: Recording) -> Iterator[_Entry]:
    truth, timeline = recording.truth, recording.timeline
    if truth is None:
        return
    # Each attribute is kept as the frames at which it turns on and off.
    frames = recording.span()
    changes = {
        name: np.flatnonzero(np.diff(on[frames.start : frames.stop], prepend=False)).tolist()
        for name, on in truth.attributes.items()
    }
    description = {"format_version": DESCRIPTION_VERSION, "benchmark": recording.benchmark, "attributes": changes}
    description |= {"model_labelled_by": truth.model} if truth.model else {}
    yield (
        int(timeline.arrivals[frames.start]),
        DESCRIPTION_TOPIC,
        message_of("std_msgs/String", data=json.dumps(description)),
    )
    outlines = {camera: truth.outlines.get(camera, outlines_of(boxes)) for camera, boxes in truth.boxes.items()}
    for frame, arrival in enumerate(timeline.arrivals.tolist()):
        for camera, boxes in truth.boxes.items():
            shown = camera if camera in timeline.images else recording.cameras[0]
            image = timeline.images[shown][frame]
            if image >= 0 and not np.isnan(boxes[frame]).any():
                corners = outlines[camera][frame] if min(boxes[frame, 2:]) > 0 else ()
                stamp = int(timeline.image_stamps[shown][image])
                yield arrival, f"/{camera}/groundtruth", polygon_of(stamp, camera, corners)
