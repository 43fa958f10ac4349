"""Scoring files of many targets against MOTChallenge labels."""

import json
from collections.abc import Sequence, Set
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.data.labels.mot import MotRows, read_mot
from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.evaluation.metrics.identities import Boxes, IdentityScores, best_pairs, score_identities
from rgbt_tracker_ros.evaluation.report.markdown import markdown_table
from rgbt_tracker_ros.evaluation.runner.output_folder import RESULTS
from rgbt_tracker_ros.evaluation.runner.task import partial_span_note
from rgbt_tracker_ros.evaluation.runner.track_files import TRACKS, frames_run
from rgbt_tracker_ros.evaluation.runner.trackers import ResultFiles, check_names
from rgbt_tracker_ros.files import check_inputs_survive
from rgbt_tracker_ros.ledger import Ledger

_TOGETHER = "all together"
_SLACK = 0.02  # of the frames: a tracker takes a few to start
# MOT16 and later: a rider, someone who sits or lies, a picture of a person, a reflection. To find one is no error.
_DISTRACTORS = ("2", "7", "8", "12")


def has_many_targets(recording: Recording) -> bool:
    """Whether its labels are MOTChallenge's, of more than one id."""
    path = label_file(recording)
    try:
        rows = read_mot(path) if path else None
    except ValueError:
        return False
    # The first corners of a file of outlines may also be whole numbers.
    return rows is not None and len(np.unique(rows.ids)) > 1 and bool(np.isin(rows.scores, (-1, 0, 1)).all())


def evaluate_tracks(
    recordings: Sequence[Recording], results: Sequence[ResultFiles], out: Path, overwrite: bool
) -> tuple[str, list[str]]:
    """Writes results.json, and returns its table and its notes."""
    if (out / RESULTS).exists() and not overwrite:
        raise ValueError(f"{out} already holds {RESULTS}: choose another --out, or give --overwrite")
    check_inputs_survive((each.path for each in results), [out / RESULTS])
    check_names(results)
    figures, notes = {}, []
    for result in results:
        scores = {}
        for each in recordings:
            scores[each.name], own_notes = _score(each, _tracks_file(result.path, each, len(recordings) == 1))
            notes += [f"{result.name} on {each.name}: {note}" for note in own_notes]
        scores |= {_TOGETHER: reduce(add, scores.values())} if len(scores) > 1 else {}
        figures[result.name] = {name: each.percentages() | {"boxes": each.true} for name, each in scores.items()}
    document = {"format_version": 1, "many_targets": figures, "notes": notes}
    Ledger(out, "eval").write(RESULTS, json.dumps(document, indent=1) + "\n")
    rows = [
        [tracker, name, *(f"{value:.1f}" if isinstance(value, float) else str(value) for value in values.values())]
        for tracker, sequences in figures.items()
        for name, values in sequences.items()
    ]
    return markdown_table([["tracker", "sequence", "HOTA", "DetA", "AssA", "IDF1", "true boxes"], *rows]), notes


def label_file(recording: Recording) -> Path | None:
    own = (recording.path / name for name in ("gt.txt", "gt/gt.txt", "gt.csv", "groundtruth.txt"))
    return recording.options.truth or next((path for path in own if path.is_file()), None)


def _tracks_file(root: Path, recording: Recording, alone: bool) -> Path:
    own = [root / f"{recording.name}.txt", root / recording.name / TRACKS, root / "data" / f"{recording.name}.txt"]
    for path in (*own, *((root / TRACKS, root) if alone else ())):
        if path.is_file():
            return path
    raise ValueError(f"{root} has neither {recording.name}.txt nor {recording.name}/{TRACKS}")


def _score(recording: Recording, path: Path) -> tuple[IdentityScores, list[str]]:
    if not (labels := label_file(recording)):
        raise ValueError(f"{recording.path} has no gt.txt: give --truth FILE")
    truth, own = read_mot(labels), read_mot(path)
    for row in np.flatnonzero(_repeats(own) | (own.ids < 0) | (own.boxes[:, 2:] <= 0).any(1)):
        raise ValueError(f"{path}, line {own.lines[row]}: each box needs a size, and an id of its own in its frame")
    # Public labels have a few boxes without size, and a few given twice.
    sound = (truth.boxes[:, 2:] > 0).all(1) & ~_repeats(truth)
    true_rows, own_rows, none = truth.by_frame(), own.by_frame(), np.zeros(0, int)
    truths, tracked = [], []
    span, notes = _span(recording, path, true_rows.keys(), own_rows.keys())
    for frame in sorted(filter(span.__contains__, true_rows.keys() | own_rows.keys())):
        true, found = true_rows.get(frame, none), own_rows.get(frame, none)
        true = true[sound[true]]
        rows, columns = best_pairs(truth.boxes[true], own.boxes[found])
        found = np.delete(
            found, columns[np.isin(truth.classes[true[rows]], _DISTRACTORS) & (truth.scores[true[rows]] == 0)]
        )
        true = true[truth.scores[true] != 0]
        truths.append(Boxes(truth.ids[true], truth.boxes[true]))
        tracked.append(Boxes(own.ids[found], own.boxes[found]))
    if unsound := sum(frame in span for frame in truth.frames[~sound].tolist()):
        notes.append(f"{unsound} labels have no size or are given twice, and are left out")
    return score_identities(truths, tracked), notes


def _span(recording: Recording, path: Path, labelled: Set[int], tracked: Set[int]) -> tuple[range, list[str]]:
    """The frames to score, and what the user should know about them."""
    count, notes = max(labelled | tracked, default=0) + 1, []
    if recording.cameras and count > len(recording):
        notes.append(
            f"boxes go on to frame {count - 1}, but the recording ends at {len(recording) - 1}, as the score does"
        )
    wanted = recording.span(len(recording) if recording.cameras else count)
    run = frames_run(path)
    span = range(max(wanted.start, run.start), min(wanted.stop, run.stop)) if run else wanted
    if not span:
        raise ValueError(f"{path} was not run on any of frames {wanted[0]} to {wanted[-1]}")
    notes += [partial_span_note(span, wanted)] * (span != wanted)
    # A frame without rows may be empty, or not gone through. As in TrackEval, it counts as empty.
    for name, own, other in (("labels", labelled, tracked), ("tracks", () if run else tracked, labelled)):
        first, last = min(own, default=span[0]), max(own, default=span[-1])
        if sum(frame in span and not first <= frame <= last for frame in other) > _SLACK * len(span):
            notes.append(
                f"the {name} span only frames {first} to {last}, and the others count as empty: "
                f"if they were not gone through, give --start {first} --end {last}"
            )
    return span, notes


def _repeats(rows: MotRows) -> np.ndarray:
    repeats = np.ones(len(rows.ids), bool)
    repeats[np.unique(np.c_[rows.frames, rows.ids], axis=0, return_index=True)[1]] = False
    return repeats
