"""When each frame of a folder or video was taken: by a table of times, by its name, or by the video's stamps."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.data.labels import columns
from rgbt_tracker_ros.data.labels.tables import Table, read_table
from rgbt_tracker_ros.data.readers.frame_folder import FrameFolder
from rgbt_tracker_ros.data.readers.video import Video
from rgbt_tracker_ros.rig.pairs import NANOSECONDS

DEFAULT_RATE = 30.0
Stream = FrameFolder | Video

_FASTEST, _SLOWEST = 0.002, 5.0  # Seconds between frames. Outside them, numbers are in some other unit.
_DATE = 1e9  # A name this large is a stamp.
_OWN_START = 0.25  # Seconds. Codecs alone put a video's first stamp up to a few frames from 0.
_RAGGED_SHARE = 0.1


def frame_stamps(
    streams: Mapping[str, Stream], folder: Path, table: Path | None, rate: float | None, by_name: bool
) -> dict[str, np.ndarray]:
    """Nanoseconds of each camera's frames. `rate` overrides all times. Without `by_name`, folders pair by position."""
    places = _places(streams, folder, by_name)
    if table and not rate:
        return _listed(table, streams, places)
    if places and not rate and (named := _named_times(streams, by_name)):
        return named
    videos = {camera: stream.times for camera, stream in streams.items() if isinstance(stream, Video)}
    if rate or not videos:
        seconds = {camera: places.get(camera, np.arange(len(streams[camera]))) for camera in streams}
        seconds = {camera: values / (rate or DEFAULT_RATE) for camera, values in seconds.items()}
    else:
        seconds = _video_times(streams, videos, places)
    return {camera: (values * NANOSECONDS).round().astype(np.int64) for camera, values in seconds.items()}


def to_and_fro(step: int, count: int) -> int:
    """Which of `count` frames shows at this step, as they play forwards and back without end."""
    return count - 1 - abs(step % (2 * count - 2) - (count - 1))


def _places(streams: Mapping[str, Stream], folder: Path, by_name: bool) -> dict[str, np.ndarray]:
    """For each folder, where its frames lie in the recording, counted in frames from 0."""
    folders = {camera: stream for camera, stream in streams.items() if isinstance(stream, FrameFolder)}
    named = {camera: values for camera, each in folders.items() if by_name and (values := each.numbers()) is not None}
    counts = [len(each) for each in folders.values()]
    if len(named) == 2:
        first, second = named.values()
        overlap = min(first[-1], second[-1]) - max(first[0], second[0])
        span = max(first[-1], second[-1]) - min(first[0], second[0])
        alike = len(first) == len(second) and np.array_equal(np.diff(first), np.diff(second))
        if alike and (overlap < span / 2 or {first[0], second[0]} == {0, 1}):  # Each camera has its own counter.
            named = {camera: values - values[0] for camera, values in named.items()}
        elif span - overlap > max(_RAGGED_SHARE * span, 2 * _step(named)) and not alike and first[0] < _DATE:
            named = {}  # Counters that run at different rates say nothing of each other.
    if len(named) == len(folders) and sum(counts) > len(counts):
        start, step = min(values[0] for values in named.values()), _step(named)
        return {camera: (values - start) / step for camera, values in named.items()}
    if len(set(counts)) > 1:
        raise ValueError(
            f"{folder} has {counts[0]} RGB frames but {counts[1]} thermal frames, and their names do not say which "
            "belong together: number both by one count, or name them by their stamps"
        )
    return {camera: np.arange(len(each), dtype=float) for camera, each in folders.items()}


def _step(numbers: Mapping[str, np.ndarray]) -> float:
    steps = np.sort(np.concatenate([np.diff(values) for values in numbers.values()]))
    return float(min(steps[len(steps) // 4], 10 * steps[0])) if len(steps) else 1.0


def _named_times(streams: Mapping[str, Stream], by_name: bool) -> dict[str, np.ndarray]:
    """Where every frame's name is its stamp; else nothing."""
    stamps = {}
    for camera, stream in streams.items():
        values = stream.numbers() if by_name and isinstance(stream, FrameFolder) and len(stream) > 1 else None
        if values is None or not (_DATE <= values[0] < 9e18 or (values % 1).any()):
            return {}
        stamps[camera] = columns.to_nanoseconds(values)
        if not _FASTEST <= np.median(np.diff(stamps[camera])) / NANOSECONDS <= _SLOWEST:
            return {}
    return stamps


def _video_times(
    streams: Mapping[str, Stream], videos: Mapping[str, np.ndarray], places: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    for camera in (camera for camera, times in videos.items() if not len(times)):
        raise ValueError(f"{streams[camera].files[0]} holds no frame that can be decoded")
    starts = [times[0] for times in videos.values()]
    one_clock = len({streams[camera].files[0].suffix for camera in videos}) == 1 and np.ptp(starts) > _OWN_START
    seconds = {camera: times - (min(starts) if one_clock else times[0]) for camera, times in videos.items()}
    lead = next(iter(seconds.values()))
    period = float(np.median(np.diff(lead))) if len(lead) > 1 else 1 / DEFAULT_RATE
    seconds |= {camera: values * period for camera, values in places.items()}
    if len({len(values) for values in seconds.values()}) == 1 and not one_clock:
        # A folder without gaps has no rate of its own to disagree with.
        uneven = [camera for camera, values in seconds.items() if len(values) > 2 and _is_uneven(values)]
        if not uneven or (places and not places.keys() & uneven):
            return dict.fromkeys(streams, lead)  # Frame for frame, whatever rate each header gives.
    return seconds


def _is_uneven(times: np.ndarray) -> bool:
    return np.ptp(np.diff(times)) > np.diff(times).min() / 4


def _listed(path: Path, streams: Mapping[str, Stream], places: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A row for each frame that is there, or for each that should be."""
    table = read_table(path)
    if not len(table.rows):
        raise ValueError(f"{path} holds no times")
    stamps, frames = _time_columns(table, path)
    for row in np.flatnonzero(np.diff(stamps, prepend=-1) <= 0):
        raise ValueError(f"{path}, line {table.lines[row]}: times must rise from 0 or more")
    everywhere = np.unique(np.concatenate(list(places.values()))) if places else np.empty(0)
    found = {}
    for camera, stream in streams.items():
        own = places.get(camera, np.arange(len(stream)))
        names = stream.numbers() if isinstance(stream, FrameFolder) else None
        if len(stamps) == max(len(everywhere), len(stream)):
            found[camera] = stamps[np.searchsorted(everywhere, own)] if len(stamps) > len(stream) else stamps
        elif frames is not None and names is not None and np.isin(names, frames).all():
            found[camera] = stamps[np.searchsorted(frames, names)]
        elif len(everywhere) and len(stamps) == everywhere[-1] + 1 and not (own % 1).any():
            found[camera] = stamps[own.astype(int)]
        else:
            raise ValueError(f"{path} has {len(stamps)} times, but there are {len(stream)} frames")
    return found


def _time_columns(table: Table, path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """The stamps, and the frames' numbers if they are given."""
    named = columns.Columns(table, path, (columns.FRAME, columns.STAMP, columns.FRACTION), columns.BESIDE_TIMES)
    if named.has_header:
        stamps, frames = named.stamps(), named.frames()
        if stamps is None:
            raise ValueError(f"{path} has the columns {', '.join(table.header)}, and none is a time")
    else:
        numeric = [column for column in range(table.rows.shape[1]) if column not in table.complaints]
        first = table.numbers(numeric[:1] or [0])[:, 0]
        counted = len(numeric) == 2 and not (first % 1).any() and first[0] < _DATE and np.median(np.diff(first)) == 1
        if len(numeric) != 1 and not counted:
            raise ValueError(f"{path} has {len(numeric)} columns of numbers: name them in a header, as frame,time_s")
        stamps, frames = named.stamps(numeric[-1]), first if counted else None
        assert stamps is not None
    if frames is not None and (np.diff(frames) <= 0).any():
        raise ValueError(f"{path}: the frames' numbers must rise")
    period = np.median(np.diff(stamps)) / NANOSECONDS if len(stamps) > 1 else 0.1
    in_whole_seconds = period >= 1 and not (stamps % NANOSECONDS).any()
    if not named.has_unit and (period > _SLOWEST or in_whole_seconds):
        raise ValueError(
            f"{path}, read as seconds, has {period:g} s between frames: name the unit in a header, as time_s or time_ms"
        )
    return stamps, frames
