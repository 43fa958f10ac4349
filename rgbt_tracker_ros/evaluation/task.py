"""One contender on one recording, from reading to the outcome."""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rgbt_tracker_ros.data.layouts import MATLAB_BENCHMARKS
from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.data.truth import present
from rgbt_tracker_ros.evaluation.contenders import Contender, Live, Recorded, ResultFiles
from rgbt_tracker_ros.evaluation.driver import Driver
from rgbt_tracker_ros.evaluation.measures import bounded_overlaps, compare, with_inclusive_corners
from rgbt_tracker_ros.evaluation.moments import worst_moments
from rgbt_tracker_ros.evaluation.outcome import Failure, Outcome
from rgbt_tracker_ros.evaluation.protocol import ONE_PASS, REAL_TIME, RESETS, RULES, Protocol
from rgbt_tracker_ros.evaluation.recorded import recorded_run
from rgbt_tracker_ros.evaluation.reference import find_reference
from rgbt_tracker_ros.evaluation.result_files import find_result, read_result
from rgbt_tracker_ros.evaluation.run import Event

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    contender: Contender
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
            logger.exception("%s on %s", self.contender.name, self.recording.name)
            return self.failure(f"{type(error).__name__}: {error}")

    def failure(self, cause: str) -> Failure:
        return Failure(self.contender.name, self.recording.name, cause)

    def fingerprint(self) -> str:
        """Of the files that it reads; empty if they cannot be listed."""
        recording, digest = self._recording(), hashlib.sha256()
        try:
            files = recording.files()
            if isinstance(self.contender, ResultFiles):
                files.append(find_result(self.contender.path, recording))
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
        contender, recording, notes, outlines = self.contender, self._recording(), [], None
        mode = self.protocol.mode_for(recording.benchmark)
        if isinstance(contender, Live):
            reference = find_reference(contender.hearing(recording), contender.settings.alignment != "none")
            driver = Driver(contender, reference, self.protocol, progress)
            runs, notes = driver.runs(), list(driver.notes.values())
        elif isinstance(contender, Recorded):
            reference = find_reference(recording)
            runs = [recorded_run(reference, contender.topic, mode == REAL_TIME)]
            mode = REAL_TIME if mode == REAL_TIME else ONE_PASS
        else:
            reference = find_reference(recording)
            path = find_result(contender.path, recording)
            run, with_resets, outlines = read_result(path, reference)
            runs, mode = [run], RESETS if with_resets else ONE_PASS
            if not run.covered[0]:
                notes = [f"{path} starts at frame {run.covered.argmax()}, so the frames before that are not scored"]
            elif not run.covered[-1]:
                notes = [f"{path} has one box too few, so the last frame is not scored, as in the benchmark's toolkit"]
        truth, rules = reference.truth, RULES[recording.benchmark]
        if mode == REAL_TIME or isinstance(contender, Recorded):
            rules = replace(rules, holds=False)  # a robot that is given no box has none
        for run in runs:
            compare(run, truth, rules, int(recording.benchmark in MATLAB_BENCHMARKS))
            if mode == RESETS:
                overlap = bounded_overlaps(run.boxes, truth, reference.size, outlines=outlines)
                run.overlap[:] = np.where(run.events >= Event.FAILURE, overlap, np.nan)
        if all(np.isnan(run.overlap).all() for run in runs):
            raise ValueError("no frame after the start has a label, so there is nothing to score")
        labels = np.array(list(truth.boxes.values()))
        absent = ~present(labels).any(axis=0) & ~np.isnan(labels).all(axis=(0, 2))
        moments = worst_moments(runs[0], reference) if self.pictures else []
        names = contender.name, recording.name, recording.benchmark, mode
        inclusive = [with_inclusive_corners(run, truth, rules) for run in runs if recording.benchmark == "gtot"]
        stamps = reference.recording.timeline.times
        return Outcome(*names, runs, stamps, absent, truth.attributes, notes, moments, inclusive)
