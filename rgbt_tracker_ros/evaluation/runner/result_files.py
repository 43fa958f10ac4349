"""Boxes in the files of each benchmark's toolkit, read and written."""

import re
from collections import Counter
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.data.labels.ground_truth import label_rows, present, take
from rgbt_tracker_ros.data.labels.label_files import Labels, labels_of, outlines_of
from rgbt_tracker_ros.data.labels.matlab import load_mat, save_mat
from rgbt_tracker_ros.data.labels.tables import Table, read_table
from rgbt_tracker_ros.data.readers.layouts import LABEL_STEPS, MATLAB_BENCHMARKS
from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.evaluation.protocol import RESETS, RULES, STARTS
from rgbt_tracker_ros.evaluation.runner.label_grid import LabelGrid
from rgbt_tracker_ros.evaluation.runner.outcome import Outcome
from rgbt_tracker_ros.evaluation.runner.trajectory import NO_STATE, STATES, Event, Run, held
from rgbt_tracker_ros.rig.pairs import NANOSECONDS

_SUFFIXES = (".txt", ".csv", ".mat")  # in order of preference


def find_result(root: Path, recording: Recording) -> Path:
    """SEQUENCE, TRACKER_SEQUENCE or SEQUENCE_TRACKER in the folder, or in a folder in it named for the benchmark."""
    if root.is_file():
        return root
    folders = [path for path in root.iterdir() if path.is_dir() and _plain(path.name) == _plain(recording.benchmark)]
    for folder, sequence in product((*folders, root), (recording.toolkit_name, recording.name)):
        nested = (f"baseline/{sequence}/{sequence}_001.txt", f"{sequence}/{sequence}_001.txt", f"{sequence}/boxes.csv")
        for path in (folder / name for name in nested):
            if path.is_file():
                return path
        names = _results_in(folder, folder.stat().st_mtime_ns)
        for key in (sequence.lower(), re.sub(r"-(\d)$", r".\1", sequence.lower())):
            if key in names:
                return names[key]
        if names.keys() - {"tracks", "positions"} == {"boxes"}:  # the folder of `track`
            return names["boxes"]
    raise ValueError(f"{root} has no result file for it")


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


@lru_cache(maxsize=16)
def _results_in(folder: Path, _modified: int) -> dict[str, Path]:
    """Each file by its name in lower case, with and without the beginnings and endings that most of them share."""
    files = [path for suffix in _SUFFIXES for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() == suffix]
    words = {path: path.stem.lower().split("_") for path in files if not path.stem.lower().endswith("_time")}
    stems = {tuple(parts) for parts in words.values()}
    heads = Counter(stem[:count] for stem in stems for count in range(1, len(stem)))
    tails = Counter(stem[count:] for stem in stems for count in range(1, len(stem)))
    names: dict[str, Path] = {}
    for path, parts in words.items():
        names.setdefault("_".join(parts), path)
    for path, parts in words.items():
        for count in range(1, len(parts)):
            if 2 * heads[tuple(parts[:count])] > len(stems):
                names.setdefault("_".join(parts[count:]), path)
            if 2 * tails[tuple(parts[count:])] > len(stems):
                names.setdefault("_".join(parts[:count]), path)
    return names


def read_result(path: Path, grid: LabelGrid) -> tuple[Run, bool, np.ndarray | None]:
    """The run, whether it had resets, and its outlines if they are quadrilaterals."""
    recording, frames = grid.recording, len(grid.truth)
    table = _mat_table(path) if path.suffix.lower() == ".mat" else read_table(path)
    origin = int(recording.benchmark in MATLAB_BENCHMARKS and "confidence" not in table.header)
    labels = labels_of(table, path, origin=origin)
    rows = _rows(labels, grid)
    run = Run.empty(frames)
    run.boxes[:], run.covered[:] = take(labels.boxes, rows), rows >= 0
    if "confidence" in table.header[: table.rows.shape[1]]:
        run.confidence[:] = take(table.rows[:, table.header.index("confidence")], rows)
    if "state" in table.header[: table.rows.shape[1]]:
        numbers = {state.value: number for number, state in enumerate(STATES)}
        states = [numbers.get(each.upper(), NO_STATE) for each in table.texts(table.header.index("state"))]
        run.states[:] = take(np.array(states), rows, NO_STATE)
    codes = take(np.where(table.widths == 1, table.rows[:, 0], np.nan), rows)
    coded = np.isin(codes, (Event.SKIPPED, Event.START, Event.FAILURE))
    run.events[:] = np.where(coded, codes, Event.TRACKED)
    if not (run.events == Event.START).any():
        run.events[np.argmax(present(run.boxes))] = Event.START
    starts = run.events == Event.START
    run.boxes[starts & coded] = grid.truth.of(recording.reference)[starts & coded]
    with_resets = bool(coded.any()) and (recording.benchmark == "vot" or bool((codes == Event.FAILURE).any()))
    return run, with_resets, None if labels.outlines is None else take(labels.outlines, rows)


def _rows(labels: Labels, grid: LabelGrid) -> np.ndarray:
    recording, frames, count = grid.recording, len(grid.truth), len(labels.boxes)
    # Without its images, a sparsely labelled sequence ends at its last label. LasHeR's toolkit cuts off any excess.
    spare = np.inf if recording.benchmark == "lasher" else LABEL_STEPS.get(recording.benchmark, 1) - 1
    if count == frames or (labels.frames is None and labels.stamps is None and frames < count <= frames + spare):
        return np.arange(frames) if labels.frames is None else np.argsort(labels.frames)
    if recording.benchmark == "rgbt234" and count == frames - 1 and labels.frames is None and labels.stamps is None:
        return np.append(np.arange(count), -1)  # published results were made on copies that lack a frame
    if recording.cameras:
        rows = label_rows(labels, recording.timeline, recording.reference)
        return held(rows)
    raise ValueError(f"{labels.source} has {count} boxes, but there are {frames} frames")


def _mat_table(path: Path) -> Table:
    results = load_mat(path, "results")
    first = results[0] if isinstance(results, list | np.ndarray) and len(results) else results
    if not isinstance(first, dict) or first.get("type") != "rect" or np.asarray(first.get("res")).shape[1:] != (4,):
        raise ValueError(f"{path} holds no results of type 'rect'")
    rows = np.array(first["res"], float)
    return Table((), rows, np.full(len(rows), 4), np.arange(1, len(rows) + 1))


def write_results(outcome: Outcome, toolkit_name: str, root: Path) -> None:
    """A CSV file for each run in root/TRACKER, and the toolkit's own file in root/TRACKER/BENCHMARK."""
    folder, name = root / outcome.tracker, outcome.sequence
    folder.mkdir(parents=True, exist_ok=True)
    for run in outcome.runs:
        ending = f"_from_{run.start}" if outcome.mode == STARTS else ""
        _write_csv(folder / f"{name}{ending}.csv", run, outcome.stamps)
    run, benchmark = outcome.runs[0], outcome.benchmark
    if outcome.mode == RESETS or (benchmark != "generic" and outcome.mode != STARTS):
        (folder / benchmark).mkdir(exist_ok=True)
        boxes = np.nan_to_num(run.boxes)
        _write_toolkit_file(
            folder / benchmark, toolkit_name, outcome, boxes.round() if RULES[benchmark].rounds else boxes
        )


def _write_toolkit_file(folder: Path, name: str, outcome: Outcome, boxes: np.ndarray) -> None:
    tracker, run = outcome.tracker, outcome.runs[0]
    if outcome.mode == RESETS:
        folder = folder / "baseline" / name
        folder.mkdir(parents=True, exist_ok=True)
        rows = [box if event == Event.TRACKED else [event] for box, event in zip(boxes, run.events, strict=True)]
        _write_rows(folder / f"{name}_001.txt", rows, ",")
        _write_rows(folder / f"{name}_time.txt", np.nan_to_num(run.seconds)[:, None], ",")
    elif outcome.benchmark in ("gtot", "rgbt210", "rgbt234"):
        _write_rows(folder / f"{tracker}_{name}.txt", outlines_of(boxes).reshape(-1, 8), " ")
    elif outcome.benchmark in MATLAB_BENCHMARKS:
        boxes = boxes + np.array([1, 1, 0, 0])
        timed = run.seconds[~np.isnan(run.seconds)]
        fps = len(timed) / timed.sum() if timed.sum() else 0.0
        result = {
            "res": boxes,
            "type": "rect",
            "fps": fps,
            "len": float(len(boxes)),
            "annoBegin": 1.0,
            "startFrame": 1.0,
        }
        save_mat(folder / f"{name}_{tracker}.mat", "results", np.array([result], object))
        _write_rows(folder / f"{name}.txt", boxes, ",")
    else:
        _write_rows(folder / (f"{tracker}_{name}.txt" if outcome.benchmark == "vtuav" else f"{name}.txt"), boxes, ",")


def _write_rows(path: Path, rows: np.ndarray | list, separator: str) -> None:
    with path.open("w") as file:
        file.writelines(separator.join(f"{value:.7g}" for value in row) + "\n" for row in rows)


def _write_csv(path: Path, run: Run, stamps: np.ndarray) -> None:
    with path.open("w") as file:
        file.write(f"frame,{'stamp,' if len(stamps) else ''}x,y,width,height,confidence,state\n")
        for frame in np.flatnonzero(run.covered):
            stamp = ["{}.{:09d}".format(*divmod(int(stamps[frame]), NANOSECONDS))] if len(stamps) else []
            values = ["" if np.isnan(value) else f"{value:.3f}" for value in (*run.boxes[frame], run.confidence[frame])]
            state = "" if run.states[frame] == NO_STATE else STATES[run.states[frame]].value
            file.write(",".join([str(frame), *stamp, *values, state]) + "\n")
