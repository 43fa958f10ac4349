"""Reading and writing users' files, so that a kill loses nothing and a bad file costs no time."""

import hashlib
import itertools
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

MAX_YAML_BYTES, MAX_YAML_VALUES, MAX_YAML_DEPTH = 1 << 20, 100_000, 32


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` once the block has ended without an error."""
    partial = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())  # or a loss of power could leave the new name on an empty file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def file_hash(path: Path) -> str:
    """Its SHA-256, as `sha256sum` prints it."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def set_aside(path: Path) -> None:
    """Give whatever is at `path` a free name beside it, and say so."""
    if os.path.lexists(path):
        names = (f"{path.name}.bak{number or ''}" for number in itertools.count())
        free = next(each for each in map(path.with_name, names) if not os.path.lexists(each))
        path.rename(free)
        logging.getLogger(__name__).warning("warning: %s may be your own work, so it is kept as %s", path, free.name)


def check_inputs_survive(inputs: Iterable[Path], replaced: Iterable[Path]) -> None:
    """Raises ValueError if an input is one of the files that a command replaces, or lies in one of the folders."""
    outputs = [path.resolve() for path in replaced if path.exists()]
    for path in inputs if outputs else ():
        if any(map(path.resolve().is_relative_to, outputs)):
            raise ValueError(f"{path} is an input, and the output would replace it: name another place with --out")


def read_yaml(path: str | Path) -> Any:
    """Raises OSError, or a ValueError that names the file."""
    with Path(path).expanduser().open("rb") as file:
        content = file.read(MAX_YAML_BYTES + 1)
    try:
        return parse_yaml(content)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def parse_yaml(text: str | bytes) -> Any:
    if len(text) > MAX_YAML_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_YAML_BYTES >> 20} MiB")
    try:
        _check_extent(text)
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(f"it is not YAML: {' '.join(str(error).split())}") from error


def _check_extent(text: str | bytes) -> None:
    """A few lines of aliases can stand for billions of values, or for themselves."""
    anchored: dict[str | None, tuple[int, int]] = {}  # each anchor's number of values, and depth
    opened: list[list[Any]] = [[None, 0, 0]]  # the same, so far, for each list or mapping that has not ended
    total = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append([event.anchor, 1, 1])
            total, depth = total + 1, 0
        elif isinstance(event, yaml.CollectionEndEvent | yaml.NodeEvent):
            if isinstance(event, yaml.CollectionEndEvent):
                anchor, values, depth = opened.pop()
                anchored[anchor] = values, depth
            elif isinstance(event, yaml.AliasEvent) and any(event.anchor == each[0] for each in opened):
                raise ValueError(f"the alias *{event.anchor} contains itself")
            else:
                values, depth = anchored.get(getattr(event, "anchor", None) or "", (1, 0))
                total += values
            opened[-1][1:] = opened[-1][1] + values, max(opened[-1][2], depth + 1)
        else:
            continue
        if total > MAX_YAML_VALUES:
            raise ValueError(f"with its aliases it has more than the limit of {MAX_YAML_VALUES} values")
        if len(opened) + depth > MAX_YAML_DEPTH:
            raise ValueError(f"it nests deeper than the limit of {MAX_YAML_DEPTH} levels")
