"""A label file as it grows, and beside it what is needed to go on after a kill."""

import csv
import io
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rgbt_tracker_ros.data.labels.ground_truth import present
from rgbt_tracker_ros.data.labels.label_files import origin_comment, read_labels
from rgbt_tracker_ros.files import set_aside, write_whole
from rgbt_tracker_ros.labelling.remarks import Remarks
from rgbt_tracker_ros.tracking.box import Box

FORMAT_VERSION = 1
_REMEDY = "name another --out, or give --overwrite"


@dataclass
class Sweep:
    """Work that is left: from the box given on frame `origin`, in the `direction` 1 or -1, beyond the frame `done`."""

    origin: int
    direction: int
    done: int


class LabelBook:
    """boxes: by frame, None where the target is absent. They are the file's, so a user's edits to it are kept.

    given: the frames whose boxes the user gave, in that order. identity: what a run must share to go on with it.
    """

    def __init__(self, path: Path, identity: Mapping[str, Any], overwrite: bool = False) -> None:
        """With `overwrite`, labels that are there stay until `finish`, and the new ones grow in a hidden file."""
        self.path = self._file = path
        self._identity, self._remarks = dict(identity), Remarks()
        self.boxes: dict[int, Box | None] = {}
        self.doubts: dict[int, float] = {}
        self.given: list[int] = []
        self.sweeps: list[Sweep] = []
        if path.is_dir():
            raise ValueError(f"{path} is a folder; --out takes a file, such as labels.csv")
        if path.exists() and overwrite:
            self._file = path.with_name(f".new.{path.name}")
            try:
                self._load()
            except ValueError:  # There is no such run to resume.
                self._clear()
        elif path.exists():
            self._load()

    @property
    def is_replacing(self) -> bool:
        return self._file != self.path

    @property
    def sheet_path(self) -> Path:
        return self.path.with_name(f"{self.path.stem}-sheet.png")

    def give(self, frame: int, box: Box) -> None:
        """The same box again changes nothing."""
        if frame in self.given and (old := self.boxes.get(frame)) and np.allclose(list(old), list(box), atol=0.01):
            return
        if self.is_replacing:  # Another first box starts it anew.
            self._clear()
        self.boxes[frame], self.doubts[frame] = box, 0.0
        self.given += [frame] * (frame not in self.given)
        self.sweeps = [each for each in self.sweeps if each.origin != frame]
        self.sweeps += [Sweep(frame, direction, frame) for direction in (1, -1)]

    def save(self) -> None:
        if not _progress_path(self.path).exists() and not self.is_replacing:
            set_aside(self.sheet_path)
        self._write(self._file)

    def finish(self) -> None:
        """Put the labels in the place of those that they replace, with the user's remarks on those."""
        if not self.is_replacing:
            return
        if not _progress_path(self.path).exists():  # This command did not make them.
            for path in (self.path, self.sheet_path):
                set_aside(path)
        else:
            try:
                self._remarks = Remarks.read(self.path)
            except ValueError:
                set_aside(self.path)
        self._write(self.path)
        for path in (self._file, _progress_path(self._file)):
            path.unlink()
        self._file = self.path

    def _clear(self) -> None:
        self.boxes, self.doubts, self.given, self.sweeps = {}, {}, [], []

    def _write(self, path: Path) -> None:
        remarks, text = self._remarks, io.StringIO()
        print(
            origin_comment(self._identity["--model"], self._identity["the camera"]),
            *remarks.comments,
            sep="\n",
            file=text,
        )
        table, frames = csv.writer(text, lineterminator="\n"), self.boxes.keys() | remarks.cells.keys()
        table.writerow(["frame", "x", "y", "width", "height", *remarks.names])
        for frame in sorted(frames | {0} if min(frames) == 1 else frames):  # Or the frames might count from 1.
            box = [f"{value:.2f}" for value in self.boxes[frame] or (0, 0, 0, 0)] if frame in self.boxes else [""] * 4
            table.writerow([frame, *box, *remarks.cells.get(frame, [""] * len(remarks.names))])
        progress = {"format_version": FORMAT_VERSION, "identity": self._identity, "given": self.given}
        progress |= {"doubts": self.doubts, "sweeps": [asdict(each) for each in self.sweeps]}
        path.parent.mkdir(parents=True, exist_ok=True)
        if not _progress_path(path).exists():  # A kill between the two must not leave labels that cannot resume.
            write_whole(_progress_path(path), json.dumps(progress))
        write_whole(path, text.getvalue().encode(errors="surrogateescape"))
        write_whole(_progress_path(path), json.dumps(progress))

    def _load(self) -> None:
        try:
            progress = json.loads(_progress_path(self._file).read_bytes())
            if progress["format_version"] != FORMAT_VERSION:
                raise ValueError("it is from a later release")
            changed = [name for name, value in self._identity.items() if progress["identity"][name] != value]
            self.given, self.sweeps = progress["given"], [Sweep(**each) for each in progress["sweeps"]]
            self.doubts = {int(frame): doubt for frame, doubt in progress["doubts"].items()}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"{self.path} exists, and {_progress_path(self._file).name} is of no use ({error}): {_REMEDY}"
            ) from error
        if changed:
            raise ValueError(f"{self.path} holds labels that differ in {' and '.join(changed)}: {_REMEDY}")
        labels = read_labels(self._file)
        if labels.frames is None:
            raise ValueError(f"{self.path} has lost its column of frames: {_REMEDY}")
        self._remarks = Remarks.read(self._file)
        for frame, values in zip(labels.frames.tolist(), labels.boxes, strict=True):
            if not np.isnan(values).any():
                self.boxes[frame] = Box(*values.tolist()) if present(values) else None
        self.sweeps = [each for each in self.sweeps if self.boxes.get(each.origin)]


def _progress_path(labels: Path) -> Path:
    return labels.with_name(f"{labels.name}.progress")
