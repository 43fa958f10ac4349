"""All that is kept of one tracker on one sequence, and its file."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.evaluation.run import Run


@dataclass(frozen=True)
class Moment:
    frame: int
    jpeg: bytes


@dataclass(frozen=True, eq=False)
class Outcome:
    """stamps: (N,) nanoseconds, or empty without images. absent: (N,) where the labels say that there is no target."""

    tracker: str
    sequence: str
    benchmark: str
    mode: str
    runs: Sequence[Run]
    stamps: np.ndarray
    absent: np.ndarray
    attributes: Mapping[str, np.ndarray]
    notes: Sequence[str] = ()
    moments: Sequence[Moment] = ()

    def save(self, path: Path, fingerprint: str) -> None:
        """Atomically. `fingerprint` stands for everything that the outcome depends on."""
        names = [self.tracker, self.sequence, self.benchmark, self.mode]
        header = [fingerprint, names, list(self.attributes), list(self.notes), [m.frame for m in self.moments]]
        arrays = {field.name: np.array([getattr(run, field.name) for run in self.runs]) for field in fields(Run)}
        arrays |= {f"moment{moment.frame}": np.frombuffer(moment.jpeg, np.uint8) for moment in self.moments}
        arrays |= {"stamps": self.stamps, "absent": self.absent, "flags": np.array(list(self.attributes.values()))}
        partial = path.with_name(f"{path.name}.partial")
        with partial.open("wb") as file:
            np.savez_compressed(file, header=json.dumps(header), **arrays)  # type: ignore[arg-type]
        partial.replace(path)

    @classmethod
    def load(cls, path: Path, fingerprint: str) -> Outcome | None:
        """None unless the file is whole and has this fingerprint."""
        try:
            with np.load(path, allow_pickle=False) as file:
                stored, (tracker, sequence, benchmark, mode), attributes, notes, frames = json.loads(
                    str(file["header"])
                )
                if stored != fingerprint:
                    return None
                runs = [Run(*arrays) for arrays in zip(*(file[field.name] for field in fields(Run)), strict=True)]
                flags = dict(zip(attributes, file["flags"], strict=True))
                moments = [Moment(frame, file[f"moment{frame}"].tobytes()) for frame in frames]
                return cls(
                    tracker, sequence, benchmark, mode, runs, file["stamps"], file["absent"], flags, notes, moments
                )
        except Exception:  # whatever is wrong with it, the sequence can be run again
            return None


@dataclass(frozen=True)
class Failure:
    tracker: str
    sequence: str
    cause: str
