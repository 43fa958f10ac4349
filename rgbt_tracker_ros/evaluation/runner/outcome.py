"""All that is kept of one tracker on one sequence, and its file."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.evaluation.runner.trajectory import Run
from rgbt_tracker_ros.files import replacing


@dataclass(frozen=True)
class WorstFrame:
    frame: int
    jpeg: bytes


@dataclass(frozen=True, eq=False)
class Outcome:
    """stamps: (N,) nanoseconds, or empty without images.

    absent: (N,) where the labels say that there is no target.
    inclusive: on GTOT, the runs again, scored by the other reading of its corners.
    label_model: the model that made the labels, if one did.
    cameras: those that the tracker saw, such as "rgb+thermal"; empty for boxes that were made earlier.
    """

    tracker: str
    sequence: str
    benchmark: str
    mode: str
    runs: Sequence[Run]
    stamps: np.ndarray
    absent: np.ndarray
    attributes: Mapping[str, np.ndarray]
    notes: Sequence[str] = ()
    worst_frames: Sequence[WorstFrame] = ()
    inclusive: Sequence[Run] = ()
    label_model: str = ""
    cameras: str = ""

    @cached_property
    def scored(self) -> np.ndarray:
        """(N,) the frames that any run was scored on."""
        return np.logical_or.reduce([~np.isnan(run.overlap) for run in self.runs])

    def save(self, path: Path, fingerprint: str) -> None:
        """Atomically. `fingerprint` stands for everything that the outcome depends on."""
        names = [self.tracker, self.sequence, self.benchmark, self.mode, len(self.runs), self.label_model, self.cameras]
        header = [fingerprint, names, list(self.attributes), list(self.notes), [m.frame for m in self.worst_frames]]
        runs = [*self.runs, *self.inclusive]
        arrays = {field.name: np.array([getattr(run, field.name) for run in runs]) for field in fields(Run)}
        arrays |= {f"moment{moment.frame}": np.frombuffer(moment.jpeg, np.uint8) for moment in self.worst_frames}
        arrays |= {"stamps": self.stamps, "absent": self.absent, "flags": np.array(list(self.attributes.values()))}
        with replacing(path) as partial:
            np.savez_compressed(partial, header=json.dumps(header), **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path, fingerprint: str) -> Outcome | None:
        """None unless the file is whole and has this fingerprint."""
        try:
            with np.load(path, allow_pickle=False) as file:
                arrays = dict(file)
        except Exception:  # whatever is wrong with it, the sequence can be run again
            return None
        stored, *header = json.loads(str(arrays["header"]))
        if stored != fingerprint:
            return None
        (tracker, sequence, benchmark, mode, count, label_model, cameras), attributes, notes, frames = header
        runs = [Run(*values) for values in zip(*(arrays[field.name] for field in fields(Run)), strict=True)]
        return cls(
            tracker,
            sequence,
            benchmark,
            mode,
            runs[:count],
            arrays["stamps"],
            arrays["absent"],
            dict(zip(attributes, arrays["flags"], strict=True)),
            notes,
            [WorstFrame(frame, arrays[f"moment{frame}"].tobytes()) for frame in frames],
            runs[count:],
            label_model,
            cameras,
        )


@dataclass(frozen=True)
class Failure:
    tracker: str
    sequence: str
    cause: str
