"""A recording kept as frames or videos."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.data.labels.attributes import read_attributes, tag_files
from rgbt_tracker_ros.data.labels.label_files import Labels, read_labels
from rgbt_tracker_ros.data.readers.frame_folder import FrameFolder, list_frames
from rgbt_tracker_ros.data.readers.frame_times import Stream, frame_stamps
from rgbt_tracker_ros.data.readers.layouts import (
    GENERIC,
    LABEL_STEPS,
    MATLAB_BENCHMARKS,
    OTB_SPANS,
    PAIRED_BENCHMARKS,
    Layout,
)
from rgbt_tracker_ros.data.readers.video import Video
from rgbt_tracker_ros.data.recording import Recording, SourceOptions, StampedImage
from rgbt_tracker_ros.rig.decoding import from_opencv, is_grey
from rgbt_tracker_ros.tracking.frame import CAMERAS

_TIME_FILES = ("times.csv", "times.txt", "timestamps.csv", "timestamps.txt")
_CORNER_FILES = ("groundtruth_v", "groundtruth_i")  # GTOT gives two corners


class Sequence(Recording):
    def __init__(self, layout: Layout, options: SourceOptions, path: Path | None = None) -> None:
        """`path` is what the user named, where that is a video and not the sequence's own folder."""
        super().__init__(layout.name, path or layout.folder, options)
        self.layout = layout

    @property
    def recorded_cameras(self) -> tuple[str, ...]:
        return tuple(self._streams)

    @property
    def benchmark(self) -> str:
        return self.layout.benchmark

    def files(self) -> list[Path]:
        images = [path for stream in self._streams.values() for path in stream.files]
        tags = tag_files(self.path) if self.path.is_dir() else []
        return [*images, *self._label_files.values(), *self._time_files, *tags]

    def with_options(self, options: SourceOptions) -> "Sequence":
        other = Sequence(self.layout, options, self.path)
        other.name, other.toolkit_name = self.name, self.toolkit_name
        return other

    def read(self, cameras: Iterable[str], since: int = 0, until: int | None = None) -> Iterator[StampedImage]:
        return heapq.merge(*(self._read(camera, since, until) for camera in cameras), key=lambda image: image.stamp_ns)

    def labels(self) -> list[Labels]:
        origin, step = int(self.benchmark in MATLAB_BENCHMARKS), LABEL_STEPS.get(self.benchmark, 1)
        return [
            read_labels(path, camera, corners=path.stem.lower() in _CORNER_FILES, origin=origin, step=step)
            for camera, path in self._label_files.items()
        ]

    def attributes(self, frames: int) -> dict[str, np.ndarray]:
        return read_attributes(self.layout, frames, self.options.attributes) if self.path.is_dir() else {}

    @property
    def _label_files(self) -> dict[str | None, Path]:
        return {None: self.options.truth} if self.options.truth else dict(self.layout.labels)

    @property
    def _time_files(self) -> list[Path]:
        return [self.path / name for name in _TIME_FILES if (self.path / name).is_file()][:1]

    @cached_property
    def _streams(self) -> dict[str, Stream]:
        streams: dict[str, Stream] = {}
        for camera, path in self.layout.images.items():
            stream = FrameFolder(self._frame_files(path)) if path.is_dir() else Video(path)
            streams[camera or self.options.camera or ("thermal" if is_grey(stream.reader()(0)) else "rgb")] = stream
        if self.benchmark in PAIRED_BENCHMARKS and len(streams) == 1 and not self.options.camera:
            raise ValueError(
                f"{self.path} lacks the images of one camera; --camera {next(iter(streams))} uses the other"
            )
        return {camera: streams[camera] for camera in CAMERAS if camera in streams}

    def _frame_files(self, folder: Path) -> list[Path]:
        frames = list_frames(folder)
        if not frames:
            raise ValueError(f"{folder} holds no numbered images")
        first, last = OTB_SPANS.get(self.layout.name.lower(), (1, len(frames)))
        return frames[first - 1 : last] if self.benchmark == "otb" and len(frames) >= last else frames

    @cached_property
    def _stamps(self) -> dict[str, np.ndarray]:
        table = next(iter(self._time_files), None)
        # A benchmark's labels are for its frames in turn, whatever their names.
        return frame_stamps(self._streams, self.path, table, self.options.rate, by_name=self.benchmark == GENERIC)

    def _read(self, camera: str, since: int, until: int | None) -> Iterator[StampedImage]:
        stamps, reader = self._stamps[camera], self._streams[camera].reader()
        stop = len(stamps) if until is None else np.searchsorted(stamps, until, "right")
        for index in range(np.searchsorted(stamps, since), stop):
            yield StampedImage(camera, int(stamps[index]), int(stamps[index]), partial(_load, reader, index, camera))


def _load(reader: Callable[[int], np.ndarray], index: int, camera: str) -> np.ndarray:
    return from_opencv(reader(index), camera)
