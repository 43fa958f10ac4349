"""What a user has added to a label file, which must outlive each rewrite of its boxes."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from rgbt_tracker_ros.data.labels import columns
from rgbt_tracker_ros.data.labels.label_files import ORIGIN, read_labels
from rgbt_tracker_ros.data.labels.tables import cells_of, read_table

_OWN = "|".join(each for each in columns.OF_BOXES if each != columns.IDENTITY)


@dataclass(frozen=True)
class Remarks:
    """comments: whole lines. names: of the user's columns. cells: theirs, by frame."""

    comments: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    cells: dict[int, list[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Remarks":
        """Raises ValueError unless it is a file of labels by frame."""
        table, frames = read_table(path), read_labels(path).frames
        if frames is None:
            raise ValueError(f"{path} has no column of frames")
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:  # Any bytes are written back.
            lines = {number: line.strip("\r\n") for number, line in enumerate(file, 1) if re.search(r"\w", line)}
        rows = [cells_of(lines.pop(number, "")) for number in table.lines.tolist()]
        header = cells_of(lines.pop(table.header_line, "").lstrip("#% "))
        theirs = [
            column
            for column, name in enumerate(header)
            if name.startswith("_") or (name and not re.fullmatch(_OWN, columns.plain(name.lower())))
        ]
        cells = {
            frame: [row[column] if column < len(row) else "" for column in theirs]
            for frame, row in zip(frames.tolist(), rows, strict=True)
        }
        comments = ["# " * (not line.startswith("#")) + line for line in lines.values() if not ORIGIN.search(line)]
        return cls(comments, [header[column] for column in theirs], {n: row for n, row in cells.items() if any(row)})
