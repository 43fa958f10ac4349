"""A bag's files, made ready for rosbags: each is unpacked or salvaged once, where it has to be."""

import logging
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import zstandard
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from rgbt_tracker_ros.data.readers.salvage import salvage
from rgbt_tracker_ros.files import read_yaml

BAG_SUFFIXES = (".bag", ".mcap", ".db3", ".active")  # The last is a ROS 1 bag that was still being written.
_STORAGE_FILE = re.compile(r"(.*?)(?:_(\d+))?\.(?:mcap|db3)(?:\.zstd)?")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

# Humble's sqlite3 bags carry no message definitions, and rosbags knows only the common ones.
_VISION_MSGS = {
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "vision_msgs/Point2D position\nfloat64 theta",
    "BoundingBox2D": "vision_msgs/Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "vision_msgs/ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox\nstring id",
    "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
}

logger = logging.getLogger(__name__)


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.EMPTY)
    store.register(get_typestore(Stores.ROS2_HUMBLE).fielddefs)
    for name, definition in _VISION_MSGS.items():
        store.register(get_types_from_msg(definition, f"vision_msgs/msg/{name}"))
    return store


def storage_files(folder: Path) -> list[Path]:
    """The files of the ROS 2 bag that `folder` is, if it is one. A bag that lost power has no metadata.yaml."""
    found = {path: match for path in sorted(folder.iterdir()) if (match := _STORAGE_FILE.fullmatch(path.name))}
    found = {path: match for path, match in found.items() if path.is_file() and not path.name.startswith(".")}
    series = {folder.resolve().name}
    if (folder / "metadata.yaml").is_file():
        series = {match[1] for name in _listed(folder) if (match := _STORAGE_FILE.fullmatch(name))}
        series = series or {match[1] for match in found.values()}
    elif any(match[1] not in series for match in found.values()):
        return []
    # Where a part is there in both forms, its compression did not finish.
    return [path for path, match in found.items() if match[1] in series and path.with_suffix("") not in found]


def _listed(folder: Path) -> list[str]:
    with suppress(ValueError, KeyError, TypeError):  # it may have been cut short, too
        listed = read_yaml(folder / "metadata.yaml")["rosbag2_bagfile_information"]["relative_file_paths"]
        return [Path(name).name for name in listed]
    return []


class _Readable:
    """`path` is a file that rosbags opens: the bag's own, or a temporary copy. None if it holds no whole message."""

    def __init__(self, file: Path) -> None:
        self._folder: Path | None = None
        self.path: Path | None = file
        if file.suffix == ".zstd":
            self.path = self._scratch() / file.stem
            with file.open("rb") as packed, self.path.open("wb") as plain, suppress(zstandard.ZstdError):
                shutil.copyfileobj(zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True), plain)
        if not _is_whole(cut := self.path):
            path, count = salvage(cut, self._scratch(), typestore())
            logger.warning("warning: %s was not closed, or is cut short: reading its %d whole messages", file, count)
            self.path = path if count else None
            if cut != file:
                cut.unlink()

    def _scratch(self) -> Path:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="rgbt_tracker_"))
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        return self._folder


# A copy lives while its bag is open, and until another bag is: so the disk holds about one bag, and that only once.
_readables: weakref.WeakValueDictionary[tuple[Path, int, int], _Readable] = weakref.WeakValueDictionary()
_latest: list[_Readable] = []


@contextmanager
def open_bag(parts: Sequence[Path]) -> Iterator[AnyReader]:
    """`parts` are files, or a ROS 2 bag's folder."""
    try:
        files = [file for part in parts for file in (_whole_folder(part) if part.is_dir() else [part])]
        keys = [(file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        _latest[:] = [readable for key in keys if (readable := _readables.get(key))]
        held = [_readables.get(key) or _Readable(file) for key, file in zip(keys, files, strict=True)]
        _readables.update(zip(keys, held, strict=True))
        _latest[:] = held
        if not (paths := [each.path for each in held if each.path]):
            raise ValueError("it holds no whole message")
        with AnyReader(paths, default_typestore=typestore()) as reader:
            yield reader
    except Exception as error:  # each storage and compression library has its own errors for a damaged file
        raise ValueError(f"{parts[0]} cannot be read as a bag: {error}") from error


def deserialize(reader: AnyReader, data: bytes, kind: str) -> object:
    """Raises ValueError for a damaged message."""
    try:
        if reader.is2 and data[:4] == _ZSTD_MAGIC:  # compressed by message
            data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
        return reader.deserialize(data, kind)
    except (AnyReaderError, zstandard.ZstdError) as error:
        raise ValueError(str(error)) from error


def _whole_folder(folder: Path) -> list[Path]:
    files = storage_files(folder)
    present = {file.name.removesuffix(".zstd") for file in files}
    listed = _listed(folder) if (folder / "metadata.yaml").is_file() else []
    if missing := [name for name in listed if name.removesuffix(".zstd") not in present]:
        raise ValueError(f"its metadata.yaml lists {', '.join(missing)}, which it lacks")
    return files


def _is_whole(file: Path) -> bool:
    log = Path(f"{file}-wal")  # holds sqlite3's newest messages, which rosbags would not see
    if file.suffix == ".active" or (log.is_file() and log.stat().st_size):
        return False
    try:
        with AnyReader([file], default_typestore=typestore()):
            return True
    except PermissionError:
        raise
    except Exception:
        return False
