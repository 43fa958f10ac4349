"""One camera's images as a video, with each frame's own time and at its own bit depth."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import dropwhile
from pathlib import Path
from typing import Any

import av
import numpy as np

from rgbt_tracker_ros.rig.decoding import checked_size

VIDEO_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".m4v", ".webm", ".mpg", ".mpeg", ".wmv")
_WORTH_SEEKING = 100  # frames
_USUAL_RATE = 30


class Video:
    def __init__(self, path: Path) -> None:
        self.files = [path]

    def __len__(self) -> int:
        return len(self._index[0])

    @property
    def times(self) -> np.ndarray:
        """Seconds, rising. They are evenly spaced where the file has no stamps that can be used."""
        stamps, seconds_a_tick, rate = self._index
        ticks = np.sort(np.array(stamps, float))  # AVI stores them in the order of decoding.
        usable = np.isfinite(ticks).all() and (np.diff(ticks) > 0).all()
        return ticks * seconds_a_tick if usable else np.arange(len(stamps)) / rate

    def reader(self) -> Callable[[int], np.ndarray]:
        """Gives images as OpenCV lays them out. Quick for rising indices; the file is open while it lives."""
        frames: Iterator[Any] = iter(())
        frame, position = None, -1

        def read(index: int) -> np.ndarray:
            nonlocal frames, frame, position
            if frame is None or index < position or (index > position + _WORTH_SEEKING and self._can_seek):
                position = index - 1 if index and self._can_seek else -1
                frames = self._frames(self._index[0][index] if position >= 0 else None)
            while position < index:
                frame, position = next(frames, None), position + 1
            if frame is None:
                raise ValueError(f"frame {index} of {self.files[0]} cannot be read")
            return _pixels(frame)

        return read

    @cached_property
    def _index(self) -> tuple[list[int | None], float, float]:
        """Each frame's stamp, their unit, and the header's rate. Only decoding tells which packets give a frame."""
        with self._open() as container:
            stream = container.streams.video[0]
            unit, rate = float(stream.time_base or 0), float(stream.average_rate or _USUAL_RATE)
        return [frame.pts for frame in self._frames()], unit, rate

    @cached_property
    def _can_seek(self) -> bool:
        return bool((np.diff(np.array(self._index[0], float)) > 0).all())

    def _frames(self, since: int | None = None) -> Iterator[Any]:
        """From the frame with that stamp on. A damaged packet is left out, and a cut file ends early."""
        for seeks in (since is not None, False):  # Some containers seek to a later frame than they are asked for.
            with self._open() as container:
                stream = container.streams.video[0]
                if seeks:
                    with suppress(av.FFmpegError):
                        container.seek(since, stream=stream)
                frames = dropwhile(lambda frame: since is not None and frame.pts != since, _decoded(container, stream))
                if (first := next(frames, None)) is not None:
                    yield first
                    yield from frames
                    return

    def _open(self) -> Any:
        try:
            container = av.open(f"file:{self.files[0].resolve()}")
        except av.FFmpegError as error:
            raise ValueError(f"{self.files[0]} cannot be read as a video: {error.strerror}") from error
        if not container.streams.video:
            raise ValueError(f"{self.files[0]} holds no pictures")
        checked_size(container.streams.video[0].width, container.streams.video[0].height, str(self.files[0]))
        return container


def _decoded(container: Any, stream: Any) -> Iterator[Any]:
    with suppress(av.FFmpegError):
        for packet in container.demux(stream):
            with suppress(av.InvalidDataError):
                yield from packet.decode()


def _pixels(frame: Any) -> np.ndarray:
    form = frame.format
    if form.name.startswith("gray") and form.name != "gray":  # Converting would scale the counts.
        plane, sample = frame.planes[0], ("f4" if "f32" in form.name else "u2")
        rows = np.frombuffer(plane, (">" if form.is_big_endian else "<") + sample).reshape(frame.height, -1)
        pixels = rows[:, : frame.width].astype(sample)
    elif form.components[0].bits > 8:
        pixels = frame.to_ndarray(format="rgb48le")[..., ::-1]
    else:
        pixels = frame.to_ndarray(format="bgr24")
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
