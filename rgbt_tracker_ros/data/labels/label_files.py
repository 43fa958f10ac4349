"""Boxes in a file: one row for each frame, or rows that name their frame or stamp."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.data.labels import columns
from rgbt_tracker_ros.data.labels.columns import BOTTOM, CENTRE_X, CENTRE_Y, CORNERS, HEIGHT, LEFT, RIGHT, TOP, WIDTH
from rgbt_tracker_ros.data.labels.tables import MAX_TABLE_BYTES, Table, read_table

DECIMALS = 3  # what the float32 corners of a PolygonStamped keep, so that a folder and its bag agree exactly

_MEANINGS = (*columns.OF_BOXES, columns.FRACTION, columns.STAMP)
ORIGIN = re.compile(r"model-labelled by (.+) in the pixels of the (rgb|thermal) camera", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Labels:
    """Boxes that are not yet matched to frames.

    source: the file or topic, for messages.
    boxes: (N, 4) x, y, width, height. NaN is no label; a size of 0 or less is an absent target.
    camera: whose pixels and images they refer to; None where the source does not say.
    outlines: (N, 4, 2) corners, where the labels are quadrilaterals.
    frames, stamps: (N,) frame numbers or nanoseconds, where the rows name them.
    step: frames from one row to the next.
    model: see `GroundTruth`.
    """

    source: str
    boxes: np.ndarray
    camera: str | None = None
    outlines: np.ndarray | None = None
    frames: np.ndarray | None = None
    stamps: np.ndarray | None = None
    step: int = 1
    model: str = ""


def origin_comment(model: str, camera: str) -> str:
    """The first line of a file of model-made labels."""
    return f"# model-labelled by {' '.join(model.split())} in the pixels of the {camera} camera"


def read_labels(
    path: Path, camera: str | None = None, *, corners: bool = False, origin: int = 0, step: int = 1
) -> Labels:
    """`corners`: four unnamed numbers are two corners. `origin`: the file's number for the first pixel."""
    table = _anti_uav_table(path) if path.suffix.lower() == ".json" else read_table(path)
    labels, made = (
        labels_of(table, path, camera, corners=corners, origin=origin, step=step),
        ORIGIN.search(table.comment),
    )
    return replace(labels, model=made[1], camera=camera or made[2].lower()) if made else labels


def labels_of(
    table: Table, path: Path, camera: str | None = None, *, corners: bool = False, origin: int = 0, step: int = 1
) -> Labels:
    if not len(table.rows):
        raise ValueError(f"{path} holds no boxes")
    for row in np.flatnonzero(np.isinf(table.rows).any(axis=1)):
        raise ValueError(f"{path}, line {table.lines[row]}: a value is infinite")
    named = _by_name(table, path)
    values, frames, stamps = named or _by_position(table, path)
    if (keys := stamps if frames is None else frames) is not None:
        order = np.argsort(keys, kind="stable")
        for row in order[1:][np.diff(keys[order]) == 0]:
            which = f"frame {frames[row]}" if frames is not None else "one stamp"
            raise ValueError(f"{path}, line {table.lines[row]}: a second box for {which}")
    if 0 < np.nan_to_num(values).max(initial=0) <= 1 and (values % 1 > 0).any():
        raise ValueError(f"{path} has no value over 1: give boxes in pixels, not as shares of the image")
    if values.shape[1] == 8:
        upright = np.isnan(values[:, 4:, None]).all(axis=1, keepdims=True)
        outlines = np.where(upright, outlines_of(values[:, :4]), values.reshape(-1, 4, 2)) - origin
        return Labels(str(path), boxes_around(outlines), camera, outlines.round(DECIMALS), frames, stamps, step)
    boxes = values.copy()
    if corners and not named:
        boxes[:, 2:] -= boxes[:, :2]
    boxes[:, :2] -= origin
    boxes[np.isnan(boxes).any(axis=1)] = np.nan
    return Labels(str(path), boxes.round(DECIMALS), camera, None, frames, stamps, step)


def boxes_around(outlines: np.ndarray) -> np.ndarray:
    """(N, points, 2) to (N, 4)."""
    low = outlines.min(axis=1)
    return np.concatenate([low, outlines.max(axis=1) - low], axis=1).round(DECIMALS)


def outlines_of(boxes: np.ndarray) -> np.ndarray:
    """(N, 4) to (N, 4, 2), clockwise from the top left."""
    return boxes[:, None, :2] + boxes[:, None, 2:] * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


_Columns = tuple[np.ndarray, np.ndarray | None, np.ndarray | None]  # box values, frames, stamps


def _by_name(table: Table, path: Path) -> _Columns | None:
    named = columns.Columns(table, path, _MEANINGS, columns.BESIDE_BOXES)
    if not named.has_header:
        return None
    if (identities := named.numbers(columns.IDENTITY)) is not None:
        _check_one_target(identities, path)
    return named_boxes(named, table, path), named.frames(), named.stamps()


def named_boxes(named: columns.Columns, table: Table, path: Path) -> np.ndarray:
    for first in (2, 0):
        if (values := named.numbers(*CORNERS[first : first + 8])) is not None:
            return values
    if (values := named.numbers(CENTRE_X, CENTRE_Y, WIDTH, HEIGHT)) is not None:
        return np.c_[values[:, :2] - values[:, 2:] / 2, values[:, 2:]]
    for meanings in ((LEFT, TOP, RIGHT, BOTTOM), CORNERS[:4], CORNERS[2:6], (LEFT, TOP, *CORNERS[4:6])):
        if (values := named.numbers(*meanings)) is not None:
            return np.c_[values[:, :2], values[:, 2:] - values[:, :2]]
    for corner in ((LEFT, TOP), CORNERS[:2], CORNERS[2:4]):
        if (values := named.numbers(*corner, WIDTH, HEIGHT)) is not None:
            return values
    raise ValueError(f"{path} has the columns {', '.join(table.header)}: a box needs x, y, width, height")


def _by_position(table: Table, path: Path) -> _Columns:
    rows, count = table.numbers(), table.rows.shape[1]
    table.check_widths(path, count, also=4 if count == 8 else 0)  # VOT mixes rectangles and polygons
    if count in (9, 10) and _is_mot(rows):
        _check_one_target(rows[:, 1], path)
        return np.where(rows[:, 6:7] == 0, np.nan, rows[:, 2:6]), rows[:, 0].astype(np.int64) - 1, None
    if count == 4 or (count == 8 and _are_outlines(rows)):
        return rows, None, None
    last = rows[:, -1]
    keyed = (np.diff(rows[:, 0]) > 0).all() and rows[0, 0] >= 0
    # The fifth number may as well be a score, or the frame, after a box that moves to the right.
    trails = (np.nan_to_num(last).max() <= 1 < np.nan_to_num(rows[:, 2:4]).max()) or (
        len(last) > 2 and last[0] <= 1 and (np.diff(last) == 1).all()
    )
    if keyed and (not trails if count == 5 else count == 9 and _are_outlines(rows[:, 1:])):
        if (rows[:, 0] % 1).any() or rows[0, 0] > 1e7:
            return rows[:, 1:], None, columns.to_nanoseconds(rows[:, 0])
        return rows[:, 1:], rows[:, 0].astype(np.int64), None
    raise ValueError(
        f"{path} has {count} values a row, in an order that is not clear. Give x,y,width,height or four corners, "
        "after a rising frame number or stamp if any, or name the columns in a header: frame, x, y, width, height"
    )


def _is_mot(rows: np.ndarray) -> bool:
    """MOTChallenge's frame, id, x, y, width, height, confidence, and a class and visibility or a place in metres."""
    whole = not (rows[:, :2] % 1).any() and rows[:, 0].min() >= 1
    return bool(whole and (abs(rows[:, [6, 8] if rows.shape[1] == 9 else [6]]) <= 1).all())


def _are_outlines(rows: np.ndarray) -> bool:
    """Whether most rows of eight are the corners of something like a rectangle: two diagonals that share a middle."""
    points = rows[~np.isnan(rows).any(axis=1)].reshape(-1, 4, 2)
    gaps = np.linalg.norm(np.array([[1, -1, 1, -1], [1, -1, -1, 1], [1, 1, -1, -1]]) @ points, axis=2).min(1)
    return not len(points) or np.mean(gaps <= 0.3 * np.ptp(points, axis=1).min(1) + 2) > 0.8


def _check_one_target(identities: np.ndarray, path: Path) -> None:
    if (count := len(np.unique(identities[~np.isnan(identities)]))) > 1:
        raise ValueError(f"{path} has boxes of {count} ids: keep the rows of one target")


def _anti_uav_table(path: Path) -> Table:
    """Anti-UAV's JSON, whose gt_rect is empty or zero for an absent target."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_TABLE_BYTES >> 20} MiB for a table")
    try:
        document = json.loads(path.read_bytes())
        pairs = zip(document["exist"], document["gt_rect"], strict=True)
        rows = np.array([box if exists and box else [0] * 4 for exists, box in pairs], float).reshape(-1, 4)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"{path} is not Anti-UAV's JSON, with 'exist' and 'gt_rect' for each frame") from error
    return Table((), rows, np.full(len(rows), 4), np.arange(1, len(rows) + 1))
