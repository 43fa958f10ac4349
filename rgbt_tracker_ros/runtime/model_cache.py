"""Keeping exported models for the next start."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from rgbt_tracker_ros import tracking

_KEPT_FILES = 128

logger = logging.getLogger(__name__)


def cached(description: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for this description and this code, from the user's cache if it is there."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rgbt_tracker_ros")
    key = hashlib.sha256(repr((description, _code_hash())).encode()).hexdigest()[:24]
    # The name ends with the content's hash, so that a file that a power cut spoilt is passed over.
    for path in folder.glob(f"{key}-*"):
        if path.name == _file_name(key, model := path.read_bytes()):
            with suppress(OSError):  # The folder may be read-only.
                path.touch()
            return model
    model = make()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as partial:
            partial.write(model)
        Path(partial.name).replace(folder / _file_name(key, model))
        for path in sorted(folder.iterdir(), key=os.path.getmtime)[:-_KEPT_FILES]:
            path.unlink()
    except OSError as error:
        logger.warning("The compiled step cannot be kept, so each start compiles it: %s", error)
    return model


def _file_name(key: str, model: bytes) -> str:
    return f"{key}-{hashlib.sha256(model).hexdigest()[:8]}"


@cache
def _code_hash() -> str:
    sources = [*sorted(Path(tracking.__file__).parent.rglob("*.py")), Path(__file__).with_name("onnx_export.py")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
