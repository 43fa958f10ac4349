"""The output folder of an evaluation: it resumes the same one, and guards against any other."""

import fcntl
import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rgbt_tracker_ros.evaluation.runner.outcome import Outcome
from rgbt_tracker_ros.evaluation.runner.task import Task
from rgbt_tracker_ros.files import check_inputs_survive, write_whole
from rgbt_tracker_ros.ledger import Ledger
from rgbt_tracker_ros.schema import flatten

RESULTS, REPORT, BOXES, PROGRESS = "results.json", "report.html", "boxes", ".progress"
_ADVICE = "name another folder, or give --overwrite to replace it"


class OutputFolder:
    """`setup` is everything that outcomes depend on, other than the recordings' own files."""

    def __init__(self, path: Path, setup: Mapping[str, Any]) -> None:
        self.path = path
        self._setup = json.loads(json.dumps(setup))
        self._setup_file = path / PROGRESS / "setup.json"
        self.new_boxes = path / PROGRESS / BOXES  # where they are written, until they take their place
        self._replacing = path / PROGRESS / "replacing"  # exists while an earlier evaluation is being replaced

    def finish(self, results: str, report: str) -> None:
        """Only now does anything of an earlier evaluation go."""
        self._ledger.write(RESULTS, results)
        self._ledger.write(REPORT, report)
        if self._replacing.exists():
            earlier = sorted((self.path / BOXES).rglob("*"), reverse=True)
            self._ledger.remove([path.relative_to(self.path).as_posix() for path in earlier])
            for path in earlier:
                with suppress(OSError):  # It is a file, or holds one of the user's.
                    path.rmdir()
            self._replacing.unlink()
        self._place_boxes()

    @contextmanager
    def claimed(self, tasks: Sequence[Task], overwrite: bool, inputs: Sequence[Path]) -> Iterator[None]:
        """Hold the folder for these tasks. `inputs` are the paths that they read."""
        check_inputs_survive(inputs, (self.path / name for name in (RESULTS, REPORT, BOXES, PROGRESS)))
        self.path.mkdir(parents=True, exist_ok=True)
        if not self._setup_file.is_file():
            for name in (BOXES,) if overwrite else (RESULTS, REPORT, BOXES):
                if (self.path / name).exists():
                    raise ValueError(f"{self.path / name} is not from an evaluation: move it, or name another folder")
        (self.path / PROGRESS).mkdir(exist_ok=True)
        with (self.path / PROGRESS / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ValueError(f"another evaluation is writing to {self.path}") from None
            self._ledger = Ledger(self.path, "eval")
            if overwrite:
                self._clear()
            elif self._setup_file.is_file():
                self._check(tasks)
            write_whole(self._setup_file, json.dumps(self._setup))
            yield

    def load(self, task: Task, fingerprint: str) -> Outcome | None:
        return Outcome.load(self._file(task), self._mark(task, fingerprint)) if fingerprint else None

    def save(self, task: Task, fingerprint: str, outcome: Outcome) -> None:
        outcome.save(self._file(task), self._mark(task, fingerprint))
        if not self._replacing.exists():
            self._place_boxes()

    def _place_boxes(self) -> None:
        new = {path.relative_to(self.new_boxes.parent).as_posix(): path for path in self.new_boxes.rglob("*.*")}
        files = {name: path for name, path in new.items() if path.is_file()}
        for name, path in files.items():
            path.replace(self._ledger.make_way(name))
        self._ledger.record(files)
        shutil.rmtree(self.new_boxes, ignore_errors=True)

    def _file(self, task: Task) -> Path:
        return self.path / PROGRESS / f"{_digest([task.tracker.name, task.recording.name])}.npz"

    def _mark(self, task: Task, fingerprint: str) -> str:
        return _digest([{**self._setup, "trackers": self._setup["trackers"][task.tracker.name]}, fingerprint])

    def _check(self, tasks: Sequence[Task]) -> None:
        finished = set((self.path / PROGRESS).glob("*.npz"))
        if not finished:
            return
        before, now = flatten(json.loads(self._setup_file.read_bytes())), flatten(self._setup)
        for name in (name for name in before if name in now and before[name] != now[name]):
            change = f"{name} was {before[name]!r} and is now {now[name]!r}"
            raise ValueError(f"{self.path} holds an evaluation with other settings ({change}): {_ADVICE}")
        if finished - {self._file(task) for task in tasks}:
            raise ValueError(f"{self.path} holds an evaluation of other sequences or trackers: {_ADVICE}")

    def _clear(self) -> None:
        shutil.rmtree(self.new_boxes, ignore_errors=True)
        self._replacing.touch()
        for path in (self.path / PROGRESS).glob("*.npz"):
            path.unlink()


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
