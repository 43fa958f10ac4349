"""From the paths that a user names to recordings: frame folders, videos, bags and whole benchmarks."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from rgbt_tracker_ros.data.readers.bag import Bag
from rgbt_tracker_ros.data.readers.bag_files import BAG_SUFFIXES, open_bag, storage_files
from rgbt_tracker_ros.data.readers.layouts import (
    BENCHMARKS,
    GENERIC,
    Layout,
    camera_named,
    name_of,
    recognise,
    toolkit_labels,
)
from rgbt_tracker_ros.data.readers.sequence import Sequence
from rgbt_tracker_ros.data.readers.video import VIDEO_SUFFIXES
from rgbt_tracker_ros.data.recording import Recording, SourceOptions, StampedImage
from rgbt_tracker_ros.rig.pairs import NANOSECONDS

__all__ = ["Recording", "SourceOptions", "StampedImage", "find_recordings", "open_source"]

Paths = str | Path | Iterable[str | Path]

MAX_DEPTH = 4  # folders between the one that is named and a recording
_SPLIT_GAP = NANOSECONDS  # the longest pause between two parts of one recording
_PART = re.compile(r"(.*?)(_?\d{4}(?:-\d\d){5})?_(\d+)")  # rosbag's PREFIX_DATE_N, or NAME_N


def open_source(source: Paths, options: SourceOptions | None = None) -> Recording:
    """One recording: a sequence's folder, a video, the RGB video and the thermal one, or a bag or its parts."""
    recordings = find_recordings(source, options)
    if len(recordings) > 1:
        names = ", ".join(recording.name for recording in recordings[:5]) + (", ..." if len(recordings) > 5 else "")
        raise ValueError(f"there are {len(recordings)} recordings ({names}): name one of them")
    next(recordings[0].images(), None)  # What is wrong with it shows now.
    return recordings[0]


def find_recordings(sources: Paths, options: SourceOptions | None = None) -> list[Recording]:
    """Every recording at or under the paths, each with a name of its own. A bad one fails only when it is read."""
    options = options or SourceOptions()
    if options.benchmark not in (None, *BENCHMARKS):
        raise ValueError(f"the benchmark must be one of {', '.join(BENCHMARKS)}, not {options.benchmark!r}")
    paths = [Path(path).expanduser() for path in ([sources] if isinstance(sources, str | Path) else sources)]
    if not paths:
        raise ValueError("no source was given")
    for path in paths:
        if not path.exists():
            raise ValueError(f"{path} does not exist")
        if not path.is_dir() and path.suffix.lower() not in (*VIDEO_SUFFIXES, *BAG_SUFFIXES, ".yaml", ".zstd"):
            raise ValueError(f"{path} is not a folder, a video or a bag ({', '.join(BAG_SUFFIXES)})")
    paths = [path.parent if path.suffix in (".yaml", ".zstd") and path.is_file() else path for path in paths]
    files = [path for path in paths if not path.is_dir()]
    found: list[Recording] = [*_videos([f for f in files if f.suffix.lower() in VIDEO_SUFFIXES], options)]
    found += _bags([file for file in files if file.suffix.lower() in BAG_SUFFIXES], options)
    for folder in (path for path in paths if path.is_dir()):
        inside: list[Recording] = [Sequence(layout, options) for layout in toolkit_labels(folder, options.benchmark)]
        inside = inside or list(_search(folder, options, MAX_DEPTH))
        if not inside:
            raise ValueError(
                f"{folder} holds no recording: a bag, a benchmark's sequence, or frames or videos named visible "
                "and infrared"
            )
        found += inside
    return _named_apart(list({(r.path.resolve(), r.name): r for r in found}.values()))


def _search(folder: Path, options: SourceOptions, depth: int) -> Iterator[Recording]:
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX", "lost+found")))
    bags = [path for path in entries if path.suffix.lower() in BAG_SUFFIXES and path.is_file()]
    if storage_files(folder):
        yield Bag(name_of(folder), [folder], options)
    elif not bags and (layouts := recognise(folder, options.benchmark)):
        yield from (Sequence(layout, options) for layout in layouts)
    else:
        yield from _bags(bags, options)
        for path in entries if depth else ():
            try:
                yield from _search(path, options, depth - 1) if path.is_dir() else ()
            except OSError:  # it fails again when it is read, and is reported then
                yield Sequence(Layout(path.name, path, images={None: path}), options)


def _videos(paths: list[Path], options: SourceOptions) -> list[Sequence]:
    """Two videos are the two cameras, RGB first unless their names say otherwise."""
    if not paths:
        return []
    if len(paths) > 2:
        raise ValueError(
            f"{len(paths)} videos were given: give one, or the RGB one and the thermal one, or put each pair in a "
            "folder as visible.mp4 and infrared.mp4"
        )
    said = [camera_named(path.stem) or camera_named(path.resolve().parent.name) for path in paths]
    if len(paths) == 1:
        images = {said[0]: paths[0]}
    else:
        swapped = said[0] != said[1] and (said[0] == "thermal" or said[1] == "rgb")
        images = dict(zip(("thermal", "rgb") if swapped else ("rgb", "thermal"), paths, strict=True))
    name = paths[0].resolve().parent.name if paths[0].stem.lower() in ("visible", "infrared") else paths[0].stem
    return [Sequence(Layout(name, paths[0].parent, options.benchmark or GENERIC, images), options, paths[0])]


def _bags(paths: list[Path], options: SourceOptions) -> list[Bag]:
    """Numbered files that follow each other in time are the parts of one split bag."""

    def series(path: Path) -> tuple[str, int]:
        path = path.with_suffix("") if path.suffix == ".active" else path
        match = _PART.fullmatch(path.stem)
        return (f"{path.parent / match[1]}{path.suffix}", int(match[3])) if match else (str(path), -2)

    groups: list[list[Path]] = []
    for path in sorted(paths, key=series):
        name, number = series(path)
        before = [group for group in groups if series(group[-1]) == (name, number - 1)]
        group = next((group for group in before if _follows(group[-1], path)), None)
        if group:
            group.append(path)
        else:
            groups.append([path])
    return [Bag(parts[0].stem.rpartition("_")[0] if parts[1:] else parts[0].stem, parts, options) for parts in groups]


def _follows(first: Path, second: Path) -> bool:
    try:
        with open_bag([first]) as earlier, open_bag([second]) as later:
            return later.start_time > earlier.start_time and abs(later.start_time - earlier.end_time) <= _SPLIT_GAP
    except ValueError:
        return False  # the damaged one is reported when it is read


def _named_apart(recordings: list[Recording]) -> list[Recording]:
    """Names become file names, so they must differ in more than letter case."""
    counts = Counter(recording.name.lower() for recording in recordings)
    keys = [(r.name.lower(), r.benchmark if isinstance(r, Sequence) else None) for r in recordings]
    in_benchmark = Counter(keys)
    taken: set[str] = set()
    for recording, key in zip(recordings, keys, strict=True):
        if counts[recording.name.lower()] > 1:
            recording.name = f"{recording.path.resolve().parent.name}-{recording.name}"
        while recording.name.lower() in taken:
            recording.name += "+"
        taken.add(recording.name.lower())
        if in_benchmark[key] > 1 or key[1] in (None, GENERIC):
            recording.toolkit_name = recording.name
    return recordings
