"""Tables of numbers as people save them: any usual separator, a byte-order mark, blank rows, a title, a header."""

import csv
import math
import re
import sys
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

MAX_TABLE_BYTES = 256 * 2**20
_MAX_LINE = 100_000
_COMMENT = re.compile(r'\s*(%|"?#(?!N/A|[A-Z/0]+[!?]))')  # not a spreadsheet's #DIV/0!
_MISSING = ("", "na", "n/a", "#n/a", "null", "none", "-")


@dataclass(frozen=True)
class Table:
    """header: the cells of the last line of text above the numbers, in lower case: their names, or a title.

    rows: (N, columns), short rows padded with NaN. has_one_separator: the header's is that of the rows.
    comment: the first one above the numbers. words: the cells that are not numbers, by column and row.
    """

    header: tuple[str, ...]
    rows: np.ndarray
    widths: np.ndarray  # how many cells each row had
    lines: np.ndarray  # each row's line number
    complaints: Mapping[int, str] = field(default_factory=dict)  # for each column that holds text, where it first does
    has_one_separator: bool = False
    comment: str = ""
    words: Mapping[int, Mapping[int, str]] = field(default_factory=dict)
    header_line: int = 0

    def texts(self, column: int) -> list[str]:
        """A column of names, which may be numbers."""
        words = self.words.get(column, {})
        return [
            words.get(row, "" if math.isnan(each) else f"{each:g}") for row, each in enumerate(self.rows[:, column])
        ]

    def numbers(self, columns: Sequence[int] | None = None) -> np.ndarray:
        """These columns, or all. Text in one of them raises ValueError."""
        for column, complaint in self.complaints.items():
            if columns is None or column in columns:
                raise ValueError(complaint)
        return self.rows if columns is None else self.rows[:, columns]

    def check_widths(self, path: Path, needed: int, also: int = 0) -> None:
        """A row may have no values at all, or `also` of them, but not part of those `needed`."""
        short = (self.widths < needed) & (self.widths != also)
        for row in np.flatnonzero(short & ~np.isnan(self.rows[:, 1:]).all(axis=1)):
            longest = self.widths.argmax()
            raise ValueError(
                f"{path}, line {self.lines[row]}: {self.widths[row]} values, where line {self.lines[longest]} has "
                f"{self.widths[longest]}"
            )


def read_table(path: Path) -> Table:
    """Text is allowed above the numbers, in comments (#), and in columns that are not asked for."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_TABLE_BYTES >> 20} MiB for a table")
    header: tuple[str, ...] = ()
    header_line = 0
    values, widths, lines = array("d"), array("q"), array("q")
    complaints: dict[int, str] = {}
    words: dict[int, dict[int, str]] = {}
    header_separator = row_separator = first_comment = ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if "\0" in line:
                raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8")
            if len(line) > _MAX_LINE:
                raise ValueError(f"{path}, line {number}: it is longer than the limit of {_MAX_LINE} characters")
            comment = _COMMENT.match(line)
            cells = cells_of(line.lstrip("#% ") if comment else line)
            if not any(cells) or (comment and lines):
                continue
            numbers = [_number(cell) for cell in cells]
            if not lines and (comment or _is_heading(cells, numbers)):
                first_comment = first_comment or (line if comment else "")
                names = tuple(cell.lower() for cell in cells)
                if sum(map(bool, names)) >= sum(map(bool, header)) or not comment:
                    header, header_line, header_separator = names, number, _separator(line.lstrip("#% "))
                continue
            row_separator = row_separator or _separator(line)
            for column in (column for column, value in enumerate(numbers) if value is None):
                complaints.setdefault(column, f"{path}, line {number}: {cells[column][:40]!r} is not a number")
                words.setdefault(column, {})[len(lines)] = sys.intern(cells[column])
            while len(cells) > max(len(header), 1) and not cells[-1]:
                cells.pop()
            values.extend(math.nan if value is None else value for value in numbers[: len(cells)])
            widths.append(len(cells))
            lines.append(number)
    counts = np.array(widths, np.int64)
    columns = int(counts.max(initial=0))
    if len(counts) * columns > MAX_TABLE_BYTES // 2:
        raise ValueError(f"{path}, line {lines[int(counts.argmax())]}: {columns} values in a row are too many")
    rows = np.full((len(counts), columns), np.nan)
    rows[np.arange(columns) < counts[:, None]] = values
    alike = header_separator == row_separator
    return Table(header, rows, counts, np.array(lines, np.int64), complaints, alike, first_comment, words, header_line)


def _separator(line: str) -> str:
    return next((each for each in ";|\t, " if each in line.strip()), "none")


def cells_of(line: str) -> list[str]:
    """Split at whichever separator it has."""
    line = line.strip("\r\n\x1a").replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")
    if listed := re.fullmatch(r"\s*[\[(]+([^()]*?)[\])]+,?\s*", line):
        line = listed[1]
    # Where the first cells show the separator, any other lies in a note.
    if len(re.split(r"[;|\t]", line)[0].split(",")) > 4:
        return _split(line, ",")
    tabbed = "\t" in line.strip() and not re.search(r",\s|\s,", line)
    for separator in "\t" if re.match(r"(([-\d.,]*\d)?\t){4}", line) else ";|" + "\t" * tabbed:
        if separator in line:  # so a comma can only be a decimal one
            cells = [
                cell if _number(cell.replace(",", ".")) is None else cell.replace(",", ".")
                for cell in _split(line, separator)
            ]
            if separator != "\t" or not any(re.fullmatch(r"[-\d., ]*\d +\d[-\d., ]*", cell) for cell in cells):
                return cells
    return _split(line, ",") if "," in line else [cell.strip("\"'") for cell in line.split()]


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [re.sub(r"^([\"'])(.*)\1$", r"\2", cell.strip(" \t")).strip() for cell in cells]


def _number(cell: str) -> float | None:
    if cell.lower() in _MISSING:
        return math.nan
    try:
        return float(cell)
    except ValueError:
        return None


def _is_heading(cells: list[str], numbers: list[float | None]) -> bool:
    """Words, with at most the odd number among them: a first row with one typing error is not a heading."""
    words = sum(bool(re.search(r"[^\W\d]", cell)) for cell, value in zip(cells, numbers, strict=True) if value is None)
    filled = sum(map(bool, cells))
    return words > 0 and (filled - words < 4) and (2 * words > filled or (numbers[0] is None and len(cells) < 4))
