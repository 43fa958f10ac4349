"""The list of public sets, and their files as they stood at the commit that it names."""

import os
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from rgbt_tracker_ros.files import read_yaml
from rgbt_tracker_ros.tracking.frame import CAMERAS

FORMAT_VERSION = 1
FORMS = ("masks", "voc", "yolo", "boxes", "corners", "mot", "matlab", "mask stack")
HOST = "https://github.com"

ClipFiles = dict[str, list[Path]]  # under "labels" and each camera


@dataclass(frozen=True)
class PublicSet:
    """docs/tracking_network.md says what each field means."""

    name: str
    repository: str
    commit: str
    terms: str
    labels: str
    form: str
    rgb: str = ""
    thermal: str = ""
    labels_at: list[str] = field(default_factory=list)
    names: str = "[^/]+"
    without: list[list[str]] = field(default_factory=list)
    share: float = 1.0
    every: int = 1
    skip: int = 0
    padded: bool = False
    labelled_sizes: Mapping[str, list[int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for origin in filter(None, ([self.repository, self.commit], self.labels_at)):
            if not re.fullmatch(r"\['\w[\w.-]*/\w[\w.-]*', '[0-9a-f]{7,40}'\]", repr(origin)):
                raise ValueError(f"{self.name} needs a repository as OWNER/NAME, and a commit as its hash in quotes")
        if self.form not in FORMS:
            raise ValueError(f"the form of {self.name} must be one of {', '.join(FORMS)}, not {self.form!r}")
        if len(self.patterns) < 2 or any(each.count("{}") != 1 for each in self.patterns.values()):
            raise ValueError(f"{self.name} needs labels and rgb or thermal, each with one {{}} for a clip's name")
        try:
            re.compile(self.names)
        except re.error as error:
            raise ValueError(f"the names of {self.name} are no regular expression: {error}") from error
        if not (self.share > 0 and self.every >= 1):
            raise ValueError(f"{self.name} needs a share over 0, and every must be at least 1")

    @property
    def patterns(self) -> dict[str, str]:
        return {key: getattr(self, key) for key in ("labels", *CAMERAS) if getattr(self, key)}

    def place_of(self, path: str) -> tuple[str, str] | None:
        """The clip that a file of the repository belongs to, and its key in `patterns`."""
        for key, pattern in self.patterns.items():
            before, after = (re.escape(each).replace(r"\*", "[^/]*") for each in pattern.split("{}"))
            if found := re.fullmatch(f"{before}({self.names}){after}", path):
                name = found[1]
                left_out = any(first <= name <= last for first, last in self.without)
                return None if left_out or name not in (self.labelled_sizes or [name]) else (name, key)
        return None


def read_manifest(path: Path) -> list[PublicSet]:
    document = read_yaml(path)
    if not isinstance(document, dict) or document.get("format_version") != FORMAT_VERSION or not document.get("sets"):
        raise ValueError(f"{path} is not a list of sets with format_version {FORMAT_VERSION}")
    try:
        return [PublicSet(**entry) for entry in document["sets"]]
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {str(error).removeprefix('PublicSet.__init__() ')}") from error


@contextmanager
def checked_out(public: PublicSet, clones: Path) -> Iterator[dict[str, ClipFiles]]:
    """The files of each clip that has them all, in a temporary folder."""
    clips: dict[str, ClipFiles] = {}
    with tempfile.TemporaryDirectory(prefix="rgbt_tracker_") as scratch:
        for key, pattern in public.patterns.items():
            repository, commit = (key == "labels" and public.labels_at) or (public.repository, public.commit)
            specs = [f":(glob){pattern.format(name)}" for name in public.labelled_sizes or "*"]
            for path, content in _files_at(_clone(repository, clones), commit, specs, Path(scratch)):
                if place := public.place_of(path):
                    paths = clips.setdefault(place[0], {}).setdefault(key, [])
                    # Only its last name is used, so nothing lands outside the folder.
                    folder = paths[0].parent if paths else Path(tempfile.mkdtemp(dir=scratch))
                    paths.append(folder / Path(path).name)
                    paths[-1].write_bytes(content.read())
        yield {name: paths for name, paths in sorted(clips.items()) if paths.keys() == public.patterns.keys()}


def _files_at(clone: Path, commit: str, specs: list[str], scratch: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """The path and the content of each plain file that fits git's `specs`, in the order of the paths."""
    _git("-C", clone, "archive", "--output", archive := scratch / "files.tar", commit, "--", *specs)
    with tarfile.open(archive) as files:
        for member in sorted(files, key=lambda each: each.name):
            if member.isfile() and (content := files.extractfile(member)):
                yield member.name, content
    archive.unlink()


def _clone(repository: str, clones: Path) -> Path:
    clone = clones / repository.replace("/", "+")
    if not clone.exists():
        clones.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=clones) as scratch:  # A killed clone must not pass for a whole one.
            _git("clone", "--bare", f"{HOST}/{repository}", partial := Path(scratch, "clone"))
            partial.rename(clone)
    return clone


def _git(*words: str | Path) -> None:
    unprompted = os.environ | {"GIT_TERMINAL_PROMPT": "0"}  # GitHub asks for a password where a repository has gone.
    done = subprocess.run(["git", *map(str, words)], capture_output=True, text=True, env=unprompted)
    if done.returncode:
        raise ValueError(f"git {' '.join(map(str, words[:4]))} failed: {' '.join(done.stderr.split())[-300:]}")
