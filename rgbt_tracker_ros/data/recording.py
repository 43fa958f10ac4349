"""What every recording offers, whether it is a folder of frames, videos or a bag."""

from __future__ import annotations

from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rgbt_tracker_ros.data.labels.ground_truth import GroundTruth, Timeline, place_labels
from rgbt_tracker_ros.data.labels.label_files import Labels
from rgbt_tracker_ros.data.readers.frame_times import DEFAULT_RATE
from rgbt_tracker_ros.data.readers.layouts import PAIRED_BENCHMARKS
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.framing import Framer
from rgbt_tracker_ros.rig.pairing import Pairer
from rgbt_tracker_ros.rig.pairs import NANOSECONDS, Capture, Pair, SyncSettings
from rgbt_tracker_ros.tracking.frame import CAMERAS, Frame

_BLOCK = 32  # frames held at once when reading backwards


@dataclass(frozen=True)
class SourceOptions:
    """What a recording cannot say for itself. None means "find it".

    camera: the only camera to use; the other is hidden.
    reference: the camera in whose pixels boxes are, labels included where they do not say. By default, the first.
    truth, truth_topic: a label file or topic, in place of the recording's own.
    rate: frames a second of a folder or video.
    benchmark: whose layout and protocol apply, where the layout leaves doubt.
    attributes: a folder that holds the benchmark toolkit's attribute files.
    start, end: the first and the last frame to use. Frames keep their numbers, which count from 0.
    """

    rgb_topic: str | None = None
    thermal_topic: str | None = None
    camera: str | None = None
    reference: str | None = None
    truth: Path | None = None
    truth_topic: str | None = None
    rate: float | None = None
    calibration: Path | None = None
    sync: SyncSettings = field(default_factory=SyncSettings)
    benchmark: str | None = None
    attributes: Path | None = None
    # Checkpoints record the other options by their repr, and training uses whole recordings.
    start: int = field(default=0, repr=False)
    end: int | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.start < 0:
            raise ValueError(f"--start must be a frame's number, from 0, not {self.start}")
        if self.end is not None and self.end < self.start:
            raise ValueError(f"--end, {self.end}, is before --start, {self.start}")
        for name in ("camera", "reference"):
            if getattr(self, name) not in (None, *CAMERAS):
                raise ValueError(f"{name} must be rgb or thermal, not {getattr(self, name)!r}")
        if self.rate is not None and not 0.001 <= self.rate < self.sync.max_rate:
            raise ValueError(f"the rate must be from 0.001 to under {self.sync.max_rate:g} Hz, not {self.rate:g}")


@dataclass(frozen=True, eq=False)
class StampedImage:
    """One camera's image. `decode()` gives it as `Frame` takes it, or raises ValueError with the cause.

    stamp_ns: as in its header. A folder or a video starts at 0.
    arrival_ns: when the recorder received it; for a folder or a video, its stamp.
    message: the bag's Image or CompressedImage; None for a folder or a video.
    """

    camera: str
    stamp_ns: int
    arrival_ns: int
    decode: Callable[[], np.ndarray]
    message: Any = None

    @property
    def stamp(self) -> float:
        return self.stamp_ns / NANOSECONDS

    @property
    def arrival(self) -> float:
        return self.arrival_ns / NANOSECONDS


class Recording(ABC):
    """A stream of frames. It holds no open file between reads, and reads nothing until it is asked."""

    def __init__(self, name: str, path: Path, options: SourceOptions) -> None:
        self.name = name  # differs from that of every recording found with it
        self.toolkit_name = name  # differs from the others of its benchmark
        self.path = path
        self.options = options

    @property
    @abstractmethod
    def recorded_cameras(self) -> tuple[str, ...]:
        """Every camera in it, hidden or not. A benchmark's labels without its images have none."""

    @property
    @abstractmethod
    def benchmark(self) -> str:
        """The benchmark that it belongs to, or "generic"."""

    @abstractmethod
    def files(self) -> list[Path]:
        """Every file that its frames and labels come from."""

    @abstractmethod
    def with_options(self, options: SourceOptions) -> Recording:
        """The same recording, read another way."""

    @abstractmethod
    def read(self, cameras: Iterable[str], since: int = 0, until: int | None = None) -> Iterator[StampedImage]:
        """The images of `cameras` that arrived from `since` to `until` nanoseconds, both included."""

    @abstractmethod
    def labels(self) -> list[Labels]:
        """Its labels, as they are stored."""

    def attributes(self, frames: int) -> dict[str, np.ndarray]:
        """For each attribute, which of the `frames` have it."""
        return {}

    def camera_infos(self) -> dict[str, Any]:
        """The first CameraInfo of each camera that is known to be its own."""
        return {}

    @property
    def cameras(self) -> tuple[str, ...]:
        """The cameras in use."""
        only, recorded = self.options.camera, self.recorded_cameras
        if only and recorded and only not in recorded:
            raise ValueError(f"{self.path} has no {only} camera")
        return tuple(camera for camera in recorded if only in (None, camera))

    @property
    def reference(self) -> str:
        return self.options.reference or next(iter(self.cameras), "rgb")

    @cached_property
    def calibration(self) -> Calibration | None:
        return Calibration.load(self.options.calibration) if self.options.calibration else None

    @cached_property
    def timeline(self) -> Timeline:
        """When each image and frame was taken. It takes one pass over a bag, without decoding."""
        stamps, received = ({camera: array("q") for camera in self.recorded_cameras} for _ in range(2))

        def numbered() -> Iterator[tuple[str, int, tuple[int, int], float]]:
            cameras = self.cameras
            for image in self.read(self.recorded_cameras):
                stamps[image.camera].append(image.stamp_ns)
                received[image.camera].append(image.arrival_ns)
                if image.camera in cameras:
                    yield image.camera, image.stamp_ns, (len(stamps[image.camera]) - 1, image.arrival_ns), image.arrival

        rows = array("q")
        for pair in self._pairer().pairs(numbered()):
            fresh = [c.message[0] if c and (pair.matched or c is pair.lead) else -1 for c in (pair.rgb, pair.thermal)]
            ready = max(capture.message[1] for capture in pair.captures)
            rows.extend((pair.lead.time, pair.lead.stamp, ready, *fresh))
        times, headers, arrivals, *images = np.array(rows, np.int64).reshape(-1, 5).T
        return Timeline(
            times,
            headers,
            arrivals,
            {camera: images[CAMERAS.index(camera)] for camera in self.cameras},
            {camera: np.array(values, np.int64) for camera, values in stamps.items()},
            {camera: np.array(values, np.int64) for camera, values in received.items()},
            self.options.sync.thermal_offset + self._time_offset,
        )

    @cached_property
    def truth(self) -> GroundTruth | None:
        """Its labels, one row for each frame, and blank outside its `span`; None if it has none."""
        labels = self.labels()
        if not labels:
            return None
        truth = place_labels(labels, self.timeline, self.options.reference)
        frames = self.span(len(truth))
        for boxes in truth.boxes.values():
            boxes[: frames.start] = boxes[frames.stop :] = np.nan
        return replace(truth, attributes=self.attributes(len(truth)))

    def span(self, count: int | None = None) -> range:
        """The frames from `options.start` to `options.end`. Labels without images give their own `count`."""
        start, end, count = self.options.start, self.options.end, len(self) if count is None else count
        if start >= max(count, 1):
            raise ValueError(f"--start is {start}, but the last frame of {self.path} is {count - 1}")
        return range(start, count if end is None else min(end + 1, count))

    @property
    def rate(self) -> float:
        """Frames a second."""
        steps = np.diff(self.timeline.times)
        return NANOSECONDS / float(np.median(steps[steps > 0])) if (steps > 0).any() else DEFAULT_RATE

    def __len__(self) -> int:
        return len(self.timeline.times)

    def __bool__(self) -> bool:
        return True

    def images(self) -> Iterator[StampedImage]:
        """The images of the cameras in use, in the order in which they arrived."""
        if not self.cameras:
            raise ValueError(f"{self.path} holds labels but no images")
        return self.read(self.cameras)

    def images_in_span(self) -> Iterator[StampedImage]:
        """Those of `images` that make the frames of its `span`."""
        if not self.options.start and self.options.end is None:
            return self.images()
        frames, timeline, bounds = self.span(), self.timeline, {}
        for camera, numbers in timeline.images.items():
            if len(own := (own := numbers[frames.start : frames.stop])[own >= 0]):
                bounds[camera] = timeline.image_arrivals[camera][[own.min(), own.max()]].tolist()
        images = self.read(bounds, min(each[0] for each in bounds.values()), max(each[1] for each in bounds.values()))
        return (image for image in images if bounds[image.camera][0] <= image.arrival_ns <= bounds[image.camera][1])

    def framer(self) -> Framer:
        """A new one for its pairs. A paired benchmark's cameras are known to be registered."""
        alignment = "registered" if self.benchmark in PAIRED_BENCHMARKS else "auto"
        return Framer(self.reference, self.calibration, alignment=alignment)

    def pair_at(self, frame: int) -> Pair:
        """The images of that frame's own moment, without reading those before."""
        timeline, captures, time = self.timeline, {}, int(self.timeline.times[frame])
        for camera, numbers in timeline.images.items():
            if (number := numbers[frame]) >= 0:
                stamp, arrival = (
                    int(each[camera][number]) for each in (timeline.image_stamps, timeline.image_arrivals)
                )
                image = next(each for each in self.read([camera], arrival, arrival) if each.stamp_ns == stamp)
                captures[camera] = Capture(camera, image, stamp, time, image.arrival)
        lead = captures.get(self.reference) or next(iter(captures.values()))
        return Pair(captures.get("rgb"), captures.get("thermal"), lead, len(captures) > 1)

    def pairs(self) -> Iterator[Pair]:
        """One pair for each frame, as the node would make them. Each capture's message is a `StampedImage`."""
        return self._pairer().pairs((image.camera, image.stamp_ns, image, image.arrival) for image in self.images())

    def frames(self) -> Iterator[Frame]:
        """One decoded frame for each pair. An image that cannot be decoded is left out of its frame."""
        framer = Framer(self.reference, self.calibration)
        return (framer.frame(pair) for pair in self.pairs())

    def pairs_backwards(self, start: int) -> Iterator[Pair]:
        """Frames `start` down to 0, with their times mirrored so that time still runs forwards."""
        keys = ((i.camera, i.stamp_ns, (i.stamp_ns, i.arrival_ns), i.arrival) for i in self.images())
        outline = list(islice(self._pairer().pairs(keys), start + 1))
        mirror = outline[-1].lead.time + outline[0].lead.time
        while outline:
            block, outline[-_BLOCK:] = outline[-_BLOCK:], []
            wanted: set[Any] = {(capture.camera, *capture.message) for pair in block for capture in pair.captures}
            arrivals = [key[2] for key in wanted]
            found: dict[Any, StampedImage] = {
                key: _held(image)
                for image in self.read(self.cameras, min(arrivals), max(arrivals))
                if (key := (image.camera, image.stamp_ns, image.arrival_ns)) in wanted
            }
            for pair in reversed(block):
                captures = {c.camera: _mirrored(c, found[(c.camera, *c.message)], mirror) for c in pair.captures}
                lead = captures[pair.lead.camera]
                if not pair.matched:  # the other camera's older image would now come from the future
                    captures = {lead.camera: lead}
                yield Pair(captures.get("rgb"), captures.get("thermal"), lead, pair.matched)

    @property
    def _time_offset(self) -> float:
        return self.calibration.time_offset if self.calibration else 0.0

    def _pairer(self) -> Pairer:
        return Pairer(self.options.sync, self.reference, self.cameras, self._time_offset)


def _held(image: StampedImage) -> StampedImage:
    """Decoded now, because a video can only be read forwards."""
    try:
        pixels = image.decode()
    except ValueError:
        return image
    return replace(image, decode=lambda: pixels, message=None)


def _mirrored(capture: Capture, image: StampedImage, mirror: int) -> Capture:
    time = mirror - capture.time
    return Capture(capture.camera, image, time, time, time / NANOSECONDS)
