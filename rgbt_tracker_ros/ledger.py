"""Telling the files that a command wrote from the user's own, so that it replaces and removes only the former."""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from rgbt_tracker_ros.files import file_hash, set_aside, write_whole

FORMAT_VERSION = 1


class Ledger:
    """What `command` has written in a folder. A file that has been edited since is the user's.

    Names are relative to the folder. facts: whatever else the command keeps about those files.
    """

    def __init__(self, folder: Path, command: str) -> None:
        self._folder, self._path = folder, folder / f".{command}.json"
        self._hashes: dict[str, str] = {}
        self.facts: dict[str, Any] = {}
        with suppress(OSError, ValueError, KeyError, TypeError):  # Without one, every file is the user's.
            stored = json.loads(self._path.read_bytes())
            self._hashes, self.facts = dict(stored["sha256"]), dict(stored["facts"])

    def owns(self, name: str) -> bool:
        path = self._folder / name
        return name in self._hashes and path.is_file() and file_hash(path) == self._hashes[name]

    def make_way(self, name: str) -> Path:
        """The path to write `name` to, once any file of the user's there has been set aside."""
        if not self.owns(name):
            set_aside(self._folder / name)
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self._folder / name

    def record(self, names: Collection[str]) -> None:
        """These have just been written."""
        self._hashes |= {name: file_hash(self._folder / name) for name in names}
        stored = {"format_version": FORMAT_VERSION, "sha256": self._hashes, "facts": self.facts}
        write_whole(self._path, json.dumps(stored, sort_keys=True))

    def write(self, name: str, content: str | bytes) -> None:
        write_whole(self.make_way(name), content)
        self.record([name])

    def remove(self, names: Collection[str]) -> None:
        """Those of them that are the command's own."""
        for name in filter(self.owns, names):
            (self._folder / name).unlink()
            del self._hashes[name]
