"""Keeping exported models for the next start."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from rgbt_tracker_ros import tracking
from rgbt_tracker_ros.files import write_whole

_KEPT_FILES = 128
_FILE_NAMES = f"{'[0-9a-f]' * 24}-{'[0-9a-f]' * 8}"
_UNUSABLE = OSError, RuntimeError  # The latter is for a user with no home.

logger = logging.getLogger(__name__)


def cached(description: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for this description and this code, from the user's cache if it is there and can be read."""
    key = hashlib.sha256(repr((description, _code_hash())).encode()).hexdigest()[:24]
    with suppress(*_UNUSABLE):
        # The name ends with the content's hash, so that a file that a power cut spoilt is passed over.
        for path in _folder().glob(f"{key}-*"):
            if path.name == _file_name(key, model := path.read_bytes()):
                with suppress(OSError):  # The folder may be read-only.
                    path.touch()
                return model
    model = make()
    try:
        _folder().mkdir(parents=True, exist_ok=True)
        write_whole(_folder() / _file_name(key, model), model)
    except _UNUSABLE as error:
        _warn_once(str(getattr(error, "strerror", error)), os.environ.get("XDG_CACHE_HOME", "~/.cache"))
    with suppress(*_UNUSABLE):  # Another process may be doing the same.
        for path in sorted(_folder().glob(_FILE_NAMES), key=os.path.getmtime)[:-_KEPT_FILES]:
            path.unlink()
    return model


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rgbt_tracker_ros")


@cache
def _warn_once(cause: str, place: str) -> None:
    logger.warning("The compiled step cannot be kept in %s, so each start compiles it: %s", place, cause)


def _file_name(key: str, model: bytes) -> str:
    return f"{key}-{hashlib.sha256(model).hexdigest()[:8]}"


@cache
def _code_hash() -> str:
    sources = [*sorted(Path(tracking.__file__).parent.rglob("*.py")), Path(__file__).with_name("onnx_export.py")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
