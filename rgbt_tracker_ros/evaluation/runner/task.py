"""One tracker on one recording, from reading to the outcome."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rgbt_tracker_ros.data.labels.ground_truth import present
from rgbt_tracker_ros.data.readers.layouts import MATLAB_BENCHMARKS
from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.evaluation.metrics.measures import bounded_overlaps, compare, with_inclusive_corners
from rgbt_tracker_ros.evaluation.protocol import ONE_PASS, REAL_TIME, RESETS, RULES, Protocol
from rgbt_tracker_ros.evaluation.report.worst_frames import worst_frame_pictures
from rgbt_tracker_ros.evaluation.runner.driver import Driver
from rgbt_tracker_ros.evaluation.runner.label_grid import find_label_grid
from rgbt_tracker_ros.evaluation.runner.outcome import Failure, Outcome
from rgbt_tracker_ros.evaluation.runner.recorded_boxes import recorded_run
from rgbt_tracker_ros.evaluation.runner.result_files import find_result, read_result
from rgbt_tracker_ros.evaluation.runner.trackers import Live, Recorded, ResultFiles, ScoredTracker
from rgbt_tracker_ros.evaluation.runner.trajectory import Event, Run

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    tracker: ScoredTracker
    recording: Recording
    protocol: Protocol
    pictures: bool = False

    def perform(self, progress: Callable[[float], None]) -> Outcome | Failure:
        """`progress` is told the share that is done."""
        try:
            return self._outcome(progress)
        except (ValueError, OSError) as error:
            return self.failure(str(error))
        except Exception as error:  # a fault on one sequence must not cost the others
            logger.exception("%s on %s", self.tracker.name, self.recording.name)
            return self.failure(f"{type(error).__name__}: {error}")

    def failure(self, cause: str) -> Failure:
        return Failure(self.tracker.name, self.recording.name, cause)

    def fingerprint(self) -> str:
        """Of the files that it reads; empty if they cannot be listed."""
        recording, digest = self._recording(), hashlib.sha256()
        try:
            files = recording.files()
            if isinstance(self.tracker, ResultFiles):
                files.append(find_result(self.tracker.path, recording))
            for path in files:
                digest.update(f"{path.name!a} {path.stat().st_size} {path.stat().st_mtime_ns}".encode())
            digest.update(recording.benchmark.encode())
        except (ValueError, OSError):
            return ""
        return digest.hexdigest()

    def _recording(self) -> Recording:
        """A copy, so that what it caches about one sequence is freed when that is done."""
        return self.recording.with_options(self.recording.options)

    def _outcome(self, progress: Callable[[float], None]) -> Outcome:
        tracker, recording, notes, outlines = self.tracker, self._recording(), [], None
        cameras: Sequence[str] = ()
        mode = self.protocol.mode_for(recording.benchmark)
        if isinstance(tracker, Live):
            grid = find_label_grid(tracker.hearing(recording), tracker.settings.alignment != "none")
            driver = Driver(tracker, grid, self.protocol, progress)
            runs, notes, cameras = driver.runs(), list(driver.notes.values()), driver.cameras
        elif isinstance(tracker, Recorded):
            grid = find_label_grid(recording)
            runs = [recorded_run(grid, tracker.topic, mode == REAL_TIME)]
            mode = REAL_TIME if mode == REAL_TIME else ONE_PASS
        else:
            grid = find_label_grid(recording)
            path = find_result(tracker.path, recording)
            run, with_resets, outlines = read_result(path, grid)
            runs, mode = [run], RESETS if with_resets else ONE_PASS
        if not isinstance(tracker, Live):
            notes = _keep_to_span(runs[0], recording.span(len(grid.truth)))
        truth, rules = grid.truth, RULES[recording.benchmark]
        if mode == REAL_TIME or isinstance(tracker, Recorded):
            rules = replace(rules, holds=False)  # a robot that is given no box has none
        for run in runs:
            compare(run, truth, rules, int(recording.benchmark in MATLAB_BENCHMARKS))
            if mode == RESETS:
                overlap = bounded_overlaps(run.boxes, truth, grid.size, outlines=outlines)
                run.overlap[:] = np.where(run.events >= Event.FAILURE, overlap, np.nan)
        if all(np.isnan(run.overlap).all() for run in runs):
            raise ValueError("no frame after the start has a label, so there is nothing to score")
        labels = np.array(list(truth.boxes.values()))
        absent = ~present(labels).any(axis=0) & ~np.isnan(labels).all(axis=(0, 2))
        worst_frames = worst_frame_pictures(runs[0], grid) if self.pictures else []
        names = tracker.name, recording.name, recording.benchmark, mode
        inclusive = [with_inclusive_corners(run, truth, rules) for run in runs if recording.benchmark == "gtot"]
        stamps = grid.recording.timeline.times
        return Outcome(
            *names,
            runs,
            stamps,
            absent,
            truth.attributes,
            notes,
            worst_frames,
            inclusive,
            truth.model,
            "+".join(cameras),
        )


def _keep_to_span(run: Run, span: range) -> list[str]:
    """For boxes that were made earlier. Returns what the user should know, if they do not cover all of `span`."""
    run.covered[: span.start] = run.covered[span.stop :] = False
    if not len(covered := np.flatnonzero(run.covered)):
        raise ValueError(f"it has no box in frames {span[0]} to {span[-1]}")
    return [partial_span_note(range(covered[0], covered[-1] + 1), span)] * (len(covered) < len(span))


def partial_span_note(scored: range, wanted: range) -> str:
    return f"it was run on frames {scored[0]} to {scored[-1]} of {wanted[0]} to {wanted[-1]}, and only those are scored"
