"""A label file as it grows, and beside it what is needed to go on after a kill."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rgbt_tracker_ros.data.labels.ground_truth import present
from rgbt_tracker_ros.data.labels.label_files import origin_comment, read_labels
from rgbt_tracker_ros.files import write_whole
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
        self.path, self._identity = path, dict(identity)
        self.boxes: dict[int, Box | None] = {}
        self.doubts: dict[int, float] = {}
        self.given: list[int] = []
        self.sweeps: list[Sweep] = []
        if path.is_dir():
            raise ValueError(f"{path} is a folder; --out takes a file, such as labels.csv")
        if path.exists() and not overwrite:
            self._load()

    @property
    def progress_path(self) -> Path:
        return self.path.with_name(f"{self.path.name}.progress")

    @property
    def sheet_path(self) -> Path:
        return self.path.with_name(f"{self.path.stem}-sheet.png")

    def give(self, frame: int, box: Box) -> None:
        """The same box again changes nothing."""
        if frame in self.given and (old := self.boxes.get(frame)) and np.allclose(list(old), list(box), atol=0.01):
            return
        self.boxes[frame], self.doubts[frame] = box, 0.0
        self.given += [frame] * (frame not in self.given)
        self.sweeps = [each for each in self.sweeps if each.origin != frame]
        self.sweeps += [Sweep(frame, direction, frame) for direction in (1, -1)]

    def save(self) -> None:
        rows = [
            ",".join([str(frame), *(f"{value:.2f}" for value in box or (0, 0, 0, 0))])
            for frame, box in sorted(self.boxes.items())
        ]
        blank = ["0,,,,"] * (min(self.boxes) == 1)  # Or the frames might count from 1.
        head = [origin_comment(self._identity["--model"], self._identity["the camera"]), "frame,x,y,width,height"]
        progress = {"format_version": FORMAT_VERSION, "identity": self._identity, "given": self.given}
        progress |= {"doubts": self.doubts, "sweeps": [asdict(each) for each in self.sweeps]}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.progress_path.exists():  # A kill between the two must not leave labels that cannot resume.
            write_whole(self.progress_path, json.dumps(progress))
        write_whole(self.path, "\n".join([*head, *blank, *rows, ""]))
        write_whole(self.progress_path, json.dumps(progress))

    def _load(self) -> None:
        try:
            progress = json.loads(self.progress_path.read_bytes())
            if progress["format_version"] != FORMAT_VERSION:
                raise ValueError("it is from a later release")
            changed = [name for name, value in self._identity.items() if progress["identity"][name] != value]
            self.given, self.sweeps = progress["given"], [Sweep(**each) for each in progress["sweeps"]]
            self.doubts = {int(frame): doubt for frame, doubt in progress["doubts"].items()}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"{self.path} exists, and {self.progress_path.name} is of no use ({error}): {_REMEDY}"
            ) from error
        if changed:
            raise ValueError(f"{self.path} holds labels that differ in {' and '.join(changed)}: {_REMEDY}")
        labels = read_labels(self.path)
        if labels.frames is None:
            raise ValueError(f"{self.path} has lost its column of frames: {_REMEDY}")
        for frame, values in zip(labels.frames.tolist(), labels.boxes, strict=True):
            if not np.isnan(values).any():
                self.boxes[frame] = Box(*values.tolist()) if present(values) else None
        self.sweeps = [each for each in self.sweeps if self.boxes.get(each.origin)]
