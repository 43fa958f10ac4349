"""Scoring trackers on recordings: `score` for one figure in Python, `evaluate` for everything."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

from tqdm import tqdm

from rgbt_tracker_ros import __version__
from rgbt_tracker_ros.data.recording import Recording, SourceOptions
from rgbt_tracker_ros.data.sources import Paths, find_recordings
from rgbt_tracker_ros.evaluation.metrics.scores import Group, Scores, group_outcomes
from rgbt_tracker_ros.evaluation.protocol import Protocol
from rgbt_tracker_ros.evaluation.report.page import render_report
from rgbt_tracker_ros.evaluation.report.results import Results
from rgbt_tracker_ros.evaluation.runner.outcome import Failure, Outcome
from rgbt_tracker_ros.evaluation.runner.output_folder import OutputFolder
from rgbt_tracker_ros.evaluation.runner.result_files import write_results
from rgbt_tracker_ros.evaluation.runner.task import Task
from rgbt_tracker_ros.evaluation.runner.trackers import Live, ResultFiles, ScoredTracker, check_names
from rgbt_tracker_ros.evaluation.runner.workers import perform_all
from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.schema import Settings

logger = logging.getLogger(__name__)


def score(
    sources: Paths,
    settings: NodeSettings | None = None,
    protocol: Protocol | None = None,
    options: SourceOptions | None = None,
    tracker: str | None = None,
    jobs: int = 1,
) -> Scores:
    """The tracker that `settings` describe, or `tracker` by name, on sources of one benchmark. Nothing is written.

    A sequence that cannot be scored raises ValueError.
    """
    settings = settings or NodeSettings()
    options = options or SourceOptions(
        reference=None if settings.reference_camera == "auto" else settings.reference_camera,
        calibration=Path(settings.calibration) if settings.calibration else None,
        sync=settings.sync,
    )
    live = Live.named(tracker or settings.tracker, settings)
    return evaluate_alike(find_recordings(sources, options), [live], protocol, jobs).scores[live.name]


def evaluate_alike(
    recordings: Sequence[Recording], trackers: Sequence[ScoredTracker], protocol: Protocol | None = None, jobs: int = 1
) -> Group:
    """Trackers on recordings of one benchmark, with a progress bar. One that cannot be scored raises ValueError."""
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(
        desc="scoring", total=len(recordings) * len(trackers), leave=False, disable=None, bar_format=layout
    ) as bar:
        results = evaluate(recordings, trackers, protocol, jobs=jobs, progress=lambda done: bar.update(done - bar.n))
    for failure in results.failures:
        raise ValueError(f"{failure.sequence}: {failure.cause}")
    if len(results.groups) > 1:
        raise ValueError(f"these are scored apart: {'; '.join(group.title for group in results.groups)}")
    return results.groups[0]


def evaluate(
    recordings: Sequence[Recording],
    trackers: Sequence[ScoredTracker],
    protocol: Protocol | None = None,
    out: Path | None = None,
    *,
    jobs: int = 1,
    overwrite: bool = False,
    progress: Callable[[float], object] = lambda _: None,
) -> Results:
    """Every tracker on every recording. With `out`, outcomes are kept as they come, and the reports are written.

    `progress` is told how many of those tasks are done, fractions included.
    """
    protocol = protocol or Protocol()
    setup = _setup(recordings[0].options, trackers, protocol)
    tasks = [Task(tracker, recording, protocol, bool(out)) for recording in recordings for tracker in trackers]
    folder = OutputFolder(out, setup) if out else None
    inputs = [tracker.path for tracker in trackers if isinstance(tracker, ResultFiles)]
    inputs += [each.options.truth for each in recordings[:1] if each.options.truth]
    threads = max((tracker.settings.threads for tracker in trackers if isinstance(tracker, Live)), default=1)
    with folder.claimed(tasks, overwrite, inputs + [r.path for r in recordings]) if folder else nullcontext():
        ended = _perform(tasks, folder, jobs, threads, progress)
        outcomes = [each for each in ended if isinstance(each, Outcome)]
        results = Results(setup, group_outcomes(outcomes), [each for each in ended if isinstance(each, Failure)])
        if folder:
            folder.finish(json.dumps(results.as_json(), indent=1, allow_nan=False) + "\n", render_report(results))
    return results


def _perform(
    tasks: Sequence[Task], folder: OutputFolder | None, jobs: int, threads: int, progress: Callable[[float], object]
) -> list[Outcome | Failure | None]:
    fingerprints = [task.fingerprint() if folder else "" for task in tasks]
    ended: list[Outcome | Failure | None] = [
        folder.load(task, fingerprint) if folder else None
        for task, fingerprint in zip(tasks, fingerprints, strict=True)
    ]
    waiting = [index for index, outcome in enumerate(ended) if outcome is None]
    done, running = len(tasks) - len(waiting), {}
    if done:
        logger.info("resuming: %d of %d runs are already done", done, len(tasks))

    def report(position: int, share: float) -> None:
        running[position] = share
        progress(done + sum(running.values()))

    with closing(perform_all([tasks[index] for index in waiting], jobs, threads, report)) as results:
        for position, result in results:
            index = waiting[position]
            if folder and isinstance(result, Outcome):
                write_results(result, tasks[index].recording.toolkit_name, folder.new_boxes)
                folder.save(tasks[index], fingerprints[index], result)
            ended[index], done = result, done + 1
            running.pop(position, None)
            progress(done + sum(running.values()))
    return ended


def _setup(options: SourceOptions, trackers: Sequence[ScoredTracker], protocol: Protocol) -> dict[str, Any]:
    check_names(trackers)
    source: dict[str, Any] = {}
    for field in fields(options):
        value = getattr(options, field.name)
        source[field.name] = value.values() if isinstance(value, Settings) else value
        if isinstance(value, Path):
            source[field.name] = str(value.resolve())
    source["calibration"] = _sha256([options.calibration]) if options.calibration else None
    return {
        "version": __version__,
        "protocol": protocol.values(),
        "source": source,
        "trackers": {tracker.name: tracker.describe() for tracker in trackers},
        "code_sha256": _sha256(sorted(Path(__file__).parents[1].rglob("*.py"))),
    }


def _sha256(paths: Sequence[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
