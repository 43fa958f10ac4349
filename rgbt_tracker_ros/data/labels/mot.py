"""MOTChallenge's files of many targets: frame from 1, id, x, y, width, height, score, and whatever follows."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.data.labels import columns
from rgbt_tracker_ros.data.labels.label_files import named_boxes
from rgbt_tracker_ros.data.labels.tables import Table, read_table
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.multi.settings import check_count
from rgbt_tracker_ros.tracking.result import Detection, TargetResult

_MOST_FRAMES = 10_000_000


class MotRows(NamedTuple):
    """frames: from 0. boxes: (N, 4). scores: in labels, 0 is for a box that is not scored. classes: -1 if none."""

    frames: np.ndarray
    ids: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray
    lines: np.ndarray

    def by_frame(self) -> dict[int, np.ndarray]:
        """The rows of each frame that has any."""
        order = np.argsort(self.frames, kind="stable")
        frames, starts = np.unique(self.frames[order], return_index=True)
        return dict(zip(frames.tolist(), np.split(order, starts[1:]), strict=False))


def read_mot(path: Path) -> MotRows:
    table = read_table(path)
    values = _by_name(table, path) if len(table.rows) else np.zeros((0, 8))
    if values is None:
        if table.rows.shape[1] < 6:
            raise ValueError(
                f"{path} has {table.rows.shape[1]} values a row, not frame, id, x, y, width, height, score"
            )
        table.check_widths(path, min(table.rows.shape[1], 7))
        # Only the form with nine columns has a class. In that with ten, a place in metres follows the score.
        given = table.numbers(range(8 if table.rows.shape[1] == 9 else min(table.rows.shape[1], 7)))
        values = np.c_[given, np.tile([1.0, -1.0][given.shape[1] - 6 :], (len(given), 1))]
    for row in np.flatnonzero(~np.isfinite(values[:, :7]).all(1)):
        raise ValueError(f"{path}, line {table.lines[row]}: a value is missing or not finite")
    for row in np.flatnonzero((values[:, 0] < 1) | (values[:, 0] > _MOST_FRAMES) | (values[:, :2] % 1).any(1)):
        raise ValueError(f"{path}, line {table.lines[row]}: frames and ids are whole numbers, and frames count from 1")
    frames, ids = values[:, :2].astype(np.int64).T
    return MotRows(frames - 1, ids, values[:, 2:6], values[:, 6], values[:, 7], table.lines)


def _by_name(table: Table, path: Path) -> np.ndarray | None:
    if table.header[2:4] == ("bb_left", "bb_top") and table.header[-3:] == ("x", "y", "z"):  # the benchmark's own
        return None
    named = columns.Columns(table, path, (*columns.OF_BOXES, columns.SCORE), columns.BESIDE_BOXES)
    if not named.has_header:
        return None
    if (frames := named.numbers(columns.FRAME)) is None:
        raise ValueError(f"{path} has the columns {', '.join(table.header)}, and no frame")
    ids, scores, ones = named.numbers(columns.IDENTITY), named.numbers(columns.SCORE), np.ones(len(frames))
    boxes = named_boxes(named, table, path)[:, :4]
    return np.c_[frames, -ones if ids is None else ids, boxes, ones if scores is None else scores, -ones]


def read_detections(path: Path) -> dict[int, list[Detection]]:
    """For each frame that has any. A row with a score of -1, as in a file without scores, is taken as sure."""
    rows, found = read_mot(path), dict[int, list[Detection]]()
    for frame, indices in rows.by_frame().items():
        for index in indices.tolist():
            try:
                check_count(len(indices))
                score = 1.0 if rows.scores[index] == -1 else float(rows.scores[index])
                found.setdefault(frame, []).append(Detection(Box(*rows.boxes[index]), score))
            except ValueError as error:
                raise ValueError(f"{path}, line {rows.lines[index]}: {error}") from error
    return found


def mot_row(frame: int, target: TargetResult) -> tuple:
    """`frame` counts from 0."""
    return frame + 1, target.id, *(f"{value:.2f}" for value in target.box), f"{target.confidence:.4f}", -1, -1, -1
