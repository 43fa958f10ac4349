"""A recording kept as a ROS 1, sqlite3 or MCAP bag, whole or in parts."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rgbt_tracker_ros.data.labels.label_files import Labels, boxes_around, read_labels
from rgbt_tracker_ros.data.readers.bag_files import deserialize, open_bag
from rgbt_tracker_ros.data.readers.layouts import BENCHMARKS, GENERIC
from rgbt_tracker_ros.data.readers.topics import choose_cameras, choose_recorded, choose_truth
from rgbt_tracker_ros.data.recording import Recording, SourceOptions, StampedImage
from rgbt_tracker_ros.rig.decoding import decode, is_grey
from rgbt_tracker_ros.rig.info_ownership import ImageSource, doubt, sibling_topic
from rgbt_tracker_ros.rig.pairs import stamp_of

DESCRIPTION_TOPIC = "/sequence_description"  # JSON: the benchmark and attributes of a bag made by to-bag
DESCRIPTION_VERSION = 1
_INFOS_TRIED = 20  # Two drivers may share the topic.

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class RecordedBoxes:
    """The boxes on one topic. arrivals: (N,) nanoseconds. scores: (N,), NaN where the message has none."""

    labels: Labels
    arrivals: np.ndarray
    scores: np.ndarray


class Bag(Recording):
    def __init__(self, name: str, parts: Sequence[Path], options: SourceOptions) -> None:
        super().__init__(name, parts[0], options)
        self.parts = tuple(parts)

    @cached_property
    def types(self) -> dict[str, str]:
        """The message type of every topic that has messages."""
        with open_bag(self.parts) as reader:
            return {connection.topic: connection.msgtype for connection in reader.connections if connection.msgcount}

    @cached_property
    def topics(self) -> dict[str, str]:
        """Each camera's image topic."""
        types = self.types
        try:
            return choose_cameras(types, self.options, self._is_colour)
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None

    @property
    def recorded_cameras(self) -> tuple[str, ...]:
        return tuple(self.topics)

    @property
    def benchmark(self) -> str:
        return self.options.benchmark or self._description.get("benchmark", GENERIC)

    def files(self) -> list[Path]:
        stored = [file for part in self.parts for file in (sorted(part.iterdir()) if part.is_dir() else [part])]
        return [file for file in stored if file.is_file()] + ([self._label_file] if self._label_file else [])

    def with_options(self, options: SourceOptions) -> "Bag":
        return Bag(self.name, self.parts, options)

    def messages(
        self, topics: Iterable[str], since: int = 0, until: int | None = None
    ) -> Iterator[tuple[str, int, Any]]:
        """Topic, receive time in nanoseconds and message, in the order received. A damaged message is left out."""
        wanted, warned = set(topics), set()
        with open_bag(self.parts) as reader:
            connections = [connection for connection in reader.connections if connection.topic in wanted]
            stop = None if until is None else until + 1
            for connection, arrival, data in reader.messages(connections, since or None, stop) if connections else ():
                try:
                    message = deserialize(reader, data, connection.msgtype)
                except ValueError as error:
                    if connection.topic not in warned:
                        warned.add(connection.topic)
                        logger.warning("%s: leaving out damaged messages on %s: %s", self.path, connection.topic, error)
                    continue
                yield connection.topic, arrival, message

    def read(self, cameras: Iterable[str], since: int = 0, until: int | None = None) -> Iterator[StampedImage]:
        by_topic = {self.topics[camera]: camera for camera in cameras}
        for topic, arrival, message in self.messages(by_topic, since, until):
            camera = by_topic[topic]
            yield StampedImage(camera, stamp_of(message), arrival, partial(decode, message, camera), message)

    def camera_infos(self) -> dict[str, Any]:
        sources = {c: ImageSource(topic, self._first(topic).header.frame_id) for c, topic in self.topics.items()}
        infos = {}
        for camera, topic in self.topics.items():
            if self.types.get(sibling_topic(topic)) == "sensor_msgs/msg/CameraInfo":
                first = (info for _, _, info in islice(self.messages([sibling_topic(topic)]), _INFOS_TRIED))
                if own := next((info for info in first if not doubt(info.header.frame_id, camera, sources)), None):
                    infos[camera] = own
        return infos

    def labels(self) -> list[Labels]:
        if self._label_file:
            return [read_labels(self._label_file)]
        topics = choose_truth(self.types, self.options.truth_topic)
        model = "" if self.options.truth_topic or not topics else str(self._description.get("model_labelled_by", ""))
        return [replace(self._boxes(topic, camera).labels, model=model) for camera, topic in topics.items()]

    def attributes(self, frames: int) -> dict[str, np.ndarray]:
        numbers = np.arange(frames)
        return {
            name: np.searchsorted(changes, numbers, "right") % 2 == 1
            for name, changes in self._description.get("attributes", {}).items()
        }

    def recorded_boxes(self, topic: str | None = None) -> RecordedBoxes:
        """What a tracker node published while the bag was recorded."""
        return self._boxes(choose_recorded(self.types, topic), None)

    @cached_property
    def _label_file(self) -> Path | None:
        if self.options.truth or self.options.truth_topic or choose_truth(self.types, None):
            return self.options.truth
        stem = self.path / "groundtruth" if self.path.is_dir() else self.path.parent / f"{self.name}_groundtruth"
        return next((path for path in (Path(f"{stem}.txt"), Path(f"{stem}.csv")) if path.is_file()), None)

    @cached_property
    def _description(self) -> dict[str, Any]:
        if self.types.get(DESCRIPTION_TOPIC) != "std_msgs/msg/String":
            return {}
        description = json.loads(self._first(DESCRIPTION_TOPIC).data)
        if description.get("format_version") != DESCRIPTION_VERSION or description.get("benchmark") not in BENCHMARKS:
            raise ValueError(f"{self.path} was written by a later release: upgrade rgbt_tracker_ros")
        return description

    def _first(self, topic: str) -> Any:
        for _, _, message in self.messages([topic]):
            return message
        raise ValueError(f"no message on {topic} can be read")

    def _is_colour(self, topic: str) -> bool:
        message = self._first(topic)
        if getattr(message, "encoding", "").lower().startswith(("mono", "16", "32", "64")):
            return False
        return not is_grey(decode(message, "rgb"))

    def _boxes(self, topic: str, camera: str | None) -> RecordedBoxes:
        stamps, arrivals, scores, outlines = [], [], [], []
        for _, arrival, message in self.messages([topic]):
            points, score = _outline(message)
            stamps.append(stamp_of(message) or arrival)
            arrivals.append(arrival)
            scores.append(score)
            outlines.append(points)
        corners = np.array(outlines, np.float64).reshape(-1, 4, 2)
        labels = Labels(
            f"{topic} in {self.path}", boxes_around(corners), camera, corners.round(3), None, np.array(stamps)
        )
        return RecordedBoxes(labels, np.array(arrivals), np.array(scores))


def _outline(message: Any) -> tuple[list[tuple[float, float]], float]:
    """Four corners, all zero for no target, and the score."""
    score, points = np.nan, []
    if hasattr(message, "polygon"):
        points = [(point.x, point.y) for point in message.polygon.points]
    elif detections := getattr(message, "detections", [message]):
        scores = [max((getattr(r, "hypothesis", r).score for r in d.results), default=np.nan) for d in detections]
        best = int(np.argmax(np.nan_to_num(scores)))
        box, score = detections[best].bbox, scores[best]
        centre = getattr(box.center, "position", box.center)  # vision_msgs 4 added `position` and `hypothesis`
        points = [(centre.x + side * box.size_x / 2, centre.y + side * box.size_y / 2) for side in (-1, 1)]
    if len(points) != 4:
        xs, ys = zip(*(points or [(0.0, 0.0)]), strict=True)
        points = [(min(xs), min(ys)), (max(xs), min(ys)), (max(xs), max(ys)), (min(xs), max(ys))]
    return points, score
