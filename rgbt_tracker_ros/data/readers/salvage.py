"""Every whole message of a bag file that lost power, copied into one that rosbags can open.

Such a file lacks its index, and ends in the middle of a record. MCAP and ROS 1 bags are a plain series of records,
some of which are chunks of more records; sqlite3 keeps the pages that were written.
"""

import bz2
import io
import shutil
import sqlite3
import struct
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

import lz4.frame
import zstandard
from rosbags import rosbag1, rosbag2
from rosbags.typesys.store import Typestore

_MCAP_MAGIC, _ROS1_MAGIC = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n"
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK = 3, 4, 5, 6  # MCAP's opcodes
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"zstd": lambda: zstandard.ZstdDecompressor().decompressobj(),
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"bz2": bz2.BZ2Decompressor,
}
_MAX_RECORD = 1 << 30
_MAX_MISSING_ROWS = 10_000

Message = tuple[str, str, int, bytes]  # topic, type, time of arrival, data


def salvage(path: Path, folder: Path, types: Typestore) -> tuple[Path, int]:
    """The new file in `folder`, and its number of messages. Of a ROS 2 bag, only messages of `types` are kept."""
    with path.open("rb") as file:
        start = file.read(len(_ROS1_MAGIC))
        if start == _ROS1_MAGIC:
            return _copy_ros1(file, folder / "salvaged.bag")
        file.seek(len(_MCAP_MAGIC))
        messages = _mcap_messages(file, {}, {}) if start.startswith(_MCAP_MAGIC) else _sqlite_messages(path, folder)
        connections, count = {}, 0
        with rosbag2.Writer(folder / "salvaged", version=8, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer:
            for topic, kind, arrival, data in messages:
                if kind in types.types:
                    if topic not in connections:
                        connections[topic] = writer.add_connection(topic, kind, typestore=types)
                    writer.write(connections[topic], arrival, data)
                    count += 1
    return next((folder / "salvaged").glob("*.mcap")), count


def _mcap_messages(file: BinaryIO, schemas: dict[int, str], channels: dict[int, tuple[str, str]]) -> Iterator[Message]:
    with suppress(EOFError):
        while True:
            opcode, length = struct.unpack("<BQ", _exactly(file, 9))
            if not opcode:  # Blocks that were never written read as zeros.
                return
            if opcode == _CHUNK:
                _exactly(file, 28)
                compression = _sized(file)
                (length,) = struct.unpack("<Q", _exactly(file, 8))
                yield from _mcap_messages(_unpacked(file, length, compression), schemas, channels)
                continue
            record = io.BytesIO(_exactly(file, length))
            if opcode == _SCHEMA:
                (number,) = struct.unpack("<H", _exactly(record, 2))
                schemas[number] = _sized(record).decode()
            elif opcode == _CHANNEL:
                number, schema = struct.unpack("<HH", _exactly(record, 4))
                channels[number] = _sized(record).decode(), schemas.get(schema, "")
            elif opcode == _MESSAGE:
                number, _, arrival, _ = struct.unpack("<HIQQ", _exactly(record, 22))
                if number in channels:
                    yield *channels[number], arrival, record.read()


def _sqlite_messages(path: Path, folder: Path) -> Iterator[Message]:
    """From a copy, as SQLite writes to a file whose log it replays."""
    copy, log = Path(shutil.copyfile(path, folder / "copy.db3")), Path(f"{path}-wal")
    if log.is_file():
        shutil.copyfile(log, f"{copy}-wal")
    with copy.open("r+b") as file:  # The rest of a cut page would read as zeros.
        page = int.from_bytes(file.read(18)[16:], "big")
        page = page if page >= 512 else 1 << 16
        file.truncate(copy.stat().st_size // page * page)
    with closing(sqlite3.connect(copy)) as database, suppress(sqlite3.DatabaseError):
        database.execute("PRAGMA writable_schema = ON")  # to open a file that is shorter than its header says
        topics = {number: (name, kind) for number, name, kind in database.execute("SELECT id, name, type FROM topics")}
        number = found = 0
        while (number := number + 1) < found + _MAX_MISSING_ROWS:
            with suppress(sqlite3.DatabaseError, KeyError):
                query = "SELECT topic_id, timestamp, data FROM messages WHERE id = ?"
                for topic, arrival, data in database.execute(query, (number,)).fetchall():
                    found = number
                    yield *topics[topic], arrival, data
    copy.unlink()


def _copy_ros1(file: BinaryIO, path: Path) -> tuple[Path, int]:
    connections, count = {}, 0
    with rosbag1.Writer(path) as writer:
        for header, data in _ros1_records(file):
            if header["op"] == _ROS1_CONNECTION and header["conn"] not in connections:
                about = {name: value.decode() for name, value in _ros1_fields(data).items()}
                connections[header["conn"]] = writer.add_connection(
                    header["topic"].decode(),
                    about["type"].replace("/", "/msg/"),
                    msgdef=about["message_definition"],
                    md5sum=about["md5sum"],
                    callerid=header["conn"].hex(),  # Two publishers' connections must differ.
                )
            elif header["op"] == _ROS1_MESSAGE and header["conn"] in connections:
                seconds, nanoseconds = struct.unpack("<II", header["time"])
                writer.write(connections[header["conn"]], seconds * 10**9 + nanoseconds, data)
                count += 1
    return path, count


def _ros1_records(file: BinaryIO) -> Iterator[tuple[dict[str, bytes], bytes]]:
    with suppress(EOFError):
        while "op" in (header := _ros1_fields(_sized(file))):
            if header["op"] == _ROS1_CHUNK:
                # The chunk that was being written has no length yet.
                length = struct.unpack("<I", _exactly(file, 4))[0] or _MAX_RECORD
                yield from _ros1_records(_unpacked(file, length, header["compression"]))
            else:
                yield header, _sized(file)


def _ros1_fields(data: bytes) -> dict[str, bytes]:
    stream, fields = io.BytesIO(data), {}
    while stream.tell() < len(data):
        name, _, value = _sized(stream).partition(b"=")
        fields[name.decode(errors="replace")] = value
    return fields


def _unpacked(file: BinaryIO, length: int, compression: bytes) -> BinaryIO:
    """A chunk's records, as far as they were written."""
    data = file.read(min(length, _MAX_RECORD))
    try:
        return io.BytesIO(_DECOMPRESSORS[compression]().decompress(data) if compression in _DECOMPRESSORS else data)
    except (zstandard.ZstdError, RuntimeError, OSError):
        return io.BytesIO()


def _sized(file: BinaryIO) -> bytes:
    return _exactly(file, struct.unpack("<I", _exactly(file, 4))[0])


def _exactly(file: BinaryIO, count: int) -> bytes:
    if count > _MAX_RECORD or len(data := file.read(count)) < count:
        raise EOFError
    return data
