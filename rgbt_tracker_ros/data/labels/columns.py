"""What the names in a table's header mean. A column that is not understood is refused, as it may change the rest."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.data.labels.tables import Table

# Each is a pattern for a name in lower case, without its punctuation.
LEFT, TOP = (rf"{a}|{a}min|min{a}|{a}tl|tl{a}|topleft{a}|{side}" for a, side in (("x", "left"), ("y", "top")))
RIGHT, BOTTOM = (rf"{a}max|max{a}|{a}br|br{a}|bottomright{a}|{side}" for a, side in (("x", "right"), ("y", "bottom")))
CENTRE_X, CENTRE_Y = (rf"c{a}|{a}c|cent(er|re){a}|{a}cent(er|re)" for a in "xy")
WIDTH, HEIGHT = "w|width|sizex", "h|height|sizey"
CORNERS = tuple(f"{axis}{corner}" for corner in "01234" for axis in "xy")
FRAME = r"(frame|image|img)(id|idx|index|n|no|nr|num|number)|frame|index|idx"
IDENTITY = r"(track|object|obj|target)?id"
FRACTION = "nanosec|nsec|nsecs"
SCORE = "conf|confidence|score"
OF_BOXES = (LEFT, TOP, RIGHT, BOTTOM, CENTRE_X, CENTRE_Y, WIDTH, HEIGHT, *CORNERS, FRAME, IDENTITY)
_UNITS = {
    1e9: "s|secs?|seconds?",
    1e6: "ms|msecs?|millis|milliseconds?",
    1e3: "us|usecs?|micros|microseconds?",
    1.0: "ns|nsecs?|nanos|nanosecs?|nanoseconds?",
}
_TIME = "(header)?(timestamps?|stamps?|times?|ts?)(on|in)?"
STAMP = rf"{_TIME}({'|'.join(_UNITS.values())})?|secs?|seconds|ms|msecs?|millis|milliseconds|us|usecs?|ns"
# Columns that say nothing of where or when.
_CLASSES = ("classname", "label", "class", "category", "classid")  # Of several, the first counts.
_REMARKS = "notes?|comments?|remarks?"
BESIDE_BOXES = rf"{_REMARKS}|{SCORE}|state|{'|'.join(_CLASSES)}|visibility"
BESIDE_TIMES = rf"{_REMARKS}|lastffc(ms|s)?|exposure(time)?(ms|us|s)?|gain"


def plain(name: str) -> str:
    return re.sub(r"^(bbox|box|bb)|(px|pixels)$", "", re.sub(r"[^a-z0-9]", "", name))


def to_nanoseconds(values: np.ndarray, scale: float | None = None) -> np.ndarray:
    """Without `scale`, nanoseconds to the unit, they are seconds unless they are dates only in a finer unit."""
    largest = np.abs(values).max()
    scale = scale or (1.0 if largest > 1e17 else 1e3 if largest > 1e14 else 1e6 if largest > 1e11 else 1e9)
    if largest * scale > 9e18:
        raise ValueError(f"{largest:g} is too large for a stamp")
    return (values * scale).round().astype(np.int64)


class Columns:
    """A table's columns by their meanings. has_header: it names them; a title does not."""

    def __init__(self, table: Table, path: Path, meanings: Sequence[str], harmless: str) -> None:
        """Names that start with an underscore are the user's own, and are passed over."""
        self._table, self._path, self.has_unit = table, path, False
        count = table.rows.shape[1]
        self._names = [plain(name) for name in table.header[:count]]
        found = {i: [m for m in meanings if re.fullmatch(m, name)] for i, name in enumerate(self._names)}
        found = {i: matches for i, matches in found.items() if not table.header[i].startswith("_")}
        fits = table.has_one_separator and len(table.header) >= count and not any(table.header[count:])
        understood = sum(map(bool, found.values()))
        self.has_header = fits or 2 * understood >= len(table.header) > 0
        self._columns: dict[str, int] = {}
        for column, matches in found.items() if self.has_header else ():
            name = table.header[column]
            if matches and matches[0] in self._columns:
                other = table.header[self._columns[matches[0]]]
                raise ValueError(f"{path} has both '{other}' and '{name}', which mean the same: remove one")
            if matches:
                self._columns[matches[0]] = column
            elif not re.fullmatch(harmless, self._names[column]) and not self._is_row_number(column):
                raise ValueError(
                    f"{path} has a column '{name[:40]}', which is not understood. Rename it as docs/evaluation.md "
                    "lists, or start its name with _ to have it passed over"
                )
        for row in np.flatnonzero(table.widths > len(table.header)) if self.has_header else ():
            names = len(table.header)
            raise ValueError(f"{path}, line {table.lines[row]}: {table.widths[row]} values under {names} names")

    def numbers(self, *meanings: str) -> np.ndarray | None:
        """(rows, meanings), if it has them all."""
        if not all(meaning in self._columns for meaning in meanings):
            return None
        found = [self._columns[meaning] for meaning in meanings]
        self._table.check_widths(self._path, max(found) + 1)
        return self._table.numbers(found)

    def classes(self) -> list[str] | None:
        own = {
            name: column for column, name in enumerate(self._names) if not self._table.header[column].startswith("_")
        }
        return next((self._table.texts(own[name]) for name in _CLASSES if name in own), None)

    def frames(self) -> np.ndarray | None:
        if FRAME not in self._columns:
            return None
        frames = self._keys(self._columns[FRAME], "frame")
        if (frames % 1).any() or frames.min() < 0:
            raise ValueError(f"{self._path}: frames must be whole numbers from 0")
        return frames.astype(np.int64)

    def stamps(self, column: int | None = None) -> np.ndarray | None:
        """Nanoseconds, from the column that the header names, or else from `column`."""
        if (column := self._columns.get(STAMP, column)) is None:
            return None
        name = self._names[column] if self.has_header else ""
        scale = next((scale for scale, unit in _UNITS.items() if re.fullmatch(f"({_TIME})?({unit})", name)), None)
        self.has_unit = scale is not None and not re.fullmatch(_TIME, name)
        stamps = to_nanoseconds(self._keys(column, "time"), scale if self.has_unit else None)
        if FRACTION in self._columns:
            stamps += self._keys(self._columns[FRACTION], "nanosec").astype(np.int64)
        return stamps

    def _keys(self, column: int, name: str) -> np.ndarray:
        values = self._table.numbers([column])[:, 0]
        for row in np.flatnonzero(~np.isfinite(values)):
            raise ValueError(f"{self._path}, line {self._table.lines[row]}: the {name} is not a number")
        return values

    def _is_row_number(self, column: int) -> bool:
        """pandas writes one, with no name. A spreadsheet may leave a column with neither name nor values."""
        values = self._table.rows[:, column]
        empty = np.isnan(values).all() and column not in self._table.complaints
        return not self._table.header[column] and (empty or np.array_equal(values, np.arange(len(values))))
