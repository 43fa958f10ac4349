"""Boxes in a file: one row for each frame, or rows that name their frame or stamp."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.data.tables import Table, read_table

DECIMALS = 3  # what the float32 corners of a PolygonStamped keep, so that a folder and its bag agree exactly

_LEFT, _TOP = ("x", "x1", "xmin", "left", "xtl"), ("y", "y1", "ymin", "top", "ytl")
_WIDTH, _HEIGHT = ("w", "width", "sizex"), ("h", "height", "sizey")
_RIGHT, _BOTTOM = ("x2", "xmax", "right", "xbr"), ("y2", "ymax", "bottom", "ybr")
_CENTRE_X = ("cx", "xc", "centerx", "centrex", "xcenter", "xcentre")
_CENTRE_Y = ("cy", "yc", "centery", "centrey", "ycenter", "ycentre")
_FRAME = ("frame", "frameid", "frameindex", "frameno", "framenumber", "index", "idx")
_STAMP = re.compile(r"(?:header)?(?:timestamp|stamp|time|t|sec|secs|seconds)(?:on)?(s|sec|ms|us|ns)?")
_UNITS = {"s": 1e9, "sec": 1e9, "ms": 1e6, "us": 1e3, "ns": 1.0}


@dataclass(frozen=True, eq=False)
class Labels:
    """Boxes that are not yet matched to frames.

    source: the file or topic, for messages.
    boxes: (N, 4) x, y, width, height. NaN is no label; a size of 0 or less is an absent target.
    camera: whose pixels and images they refer to; None where the source does not say.
    outlines: (N, 4, 2) corners, where the labels are quadrilaterals.
    frames, stamps: (N,) frame numbers or nanoseconds, where the rows name them.
    step: frames from one row to the next.
    """

    source: str
    boxes: np.ndarray
    camera: str | None = None
    outlines: np.ndarray | None = None
    frames: np.ndarray | None = None
    stamps: np.ndarray | None = None
    step: int = 1


def read_labels(
    path: Path, camera: str | None = None, *, corners: bool = False, origin: int = 0, step: int = 1
) -> Labels:
    """`corners`: four unnamed numbers are two corners. `origin`: the file's number for the first pixel."""
    return labels_of(read_table(path), path, camera, corners=corners, origin=origin, step=step)


def labels_of(
    table: Table, path: Path, camera: str | None = None, *, corners: bool = False, origin: int = 0, step: int = 1
) -> Labels:
    if not len(table.rows):
        raise ValueError(f"{path} holds no boxes")
    for row in np.flatnonzero(np.isinf(table.rows).any(axis=1)):
        raise ValueError(f"{path}, line {table.lines[row]}: a value is infinite")
    named = _by_name(table, path)
    values, frames, stamps = named or _by_position(table, path)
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


def to_nanoseconds(values: np.ndarray, name: str = "") -> np.ndarray:
    """The unit is the one in the column's name, or else seconds unless the values are only dates in a finer one."""
    match = _STAMP.fullmatch(_plain(name))
    if match and match[1]:
        scale = _UNITS[match[1]]
    else:
        largest = np.abs(values).max()
        scale = 1.0 if largest > 1e17 else 1e3 if largest > 1e14 else 1e6 if largest > 1e11 else 1e9
    if np.abs(values).max() * scale > 9e18:
        raise ValueError(f"{np.abs(values).max():g} is too large for a stamp")
    return (values * scale).round().astype(np.int64)


_Columns = tuple[np.ndarray, np.ndarray | None, np.ndarray | None]  # box values, frames, stamps


def _plain(name: str) -> str:
    return re.sub(r"^(bbox|box|bb)|(px|pixels)$", "", re.sub(r"[^a-z0-9]", "", name))


def _by_name(table: Table, path: Path) -> _Columns | None:
    names = [_plain(name) for name in table.header[: table.rows.shape[1]]]

    def columns(*wanted: tuple[str, ...]) -> np.ndarray | None:
        found = [next((names.index(name) for name in group if name in names), -1) for group in wanted]
        if min(found) < 0:
            return None
        _check_widths(table, path, max(found) + 1)
        return table.numbers(found)

    if (values := columns(*((f"{axis}{corner}",) for corner in "1234" for axis in "xy"))) is None:
        if (values := columns(_CENTRE_X, _CENTRE_Y, _WIDTH, _HEIGHT)) is not None:
            values[:, :2] -= values[:, 2:] / 2
        elif (values := columns(_LEFT, _TOP, _RIGHT, _BOTTOM)) is not None:
            values[:, 2:] -= values[:, :2]
        elif (values := columns(_LEFT, _TOP, _WIDTH, _HEIGHT)) is None:
            if any(name in (*_LEFT, *_TOP, *_WIDTH, *_HEIGHT, *_CENTRE_X, *_CENTRE_Y) for name in names):
                raise ValueError(f"{path} has the columns {', '.join(table.header)}: a box needs x, y, width, height")
            return None
    for row in np.flatnonzero(table.widths > len(table.header)):
        raise ValueError(f"{path}, line {table.lines[row]}: {table.widths[row]} values under {len(table.header)} names")
    frames, stamps = columns(_FRAME), None
    if frames is not None:
        frames = _keys(frames[:, 0], table, path, "frame")
        if (frames % 1).any() or frames.min() < 0:
            raise ValueError(f"{path}: frames must be whole numbers from 0")
    for column, name in enumerate(names):
        if _STAMP.fullmatch(name) and stamps is None:
            stamps = to_nanoseconds(
                _keys(table.numbers([column])[:, 0], table, path, name, unique=frames is None), name
            )
            if (fraction := columns(("nanosec", "nsec", "nsecs"))) is not None:
                stamps += _keys(fraction[:, 0], table, path, "nanosec").astype(np.int64)
    return values, None if frames is None else frames.astype(np.int64), stamps


def _keys(values: np.ndarray, table: Table, path: Path, name: str, unique: bool = True) -> np.ndarray:
    for row in np.flatnonzero(np.isnan(values)):
        raise ValueError(f"{path}, line {table.lines[row]}: the {name} is not a number")
    if unique and name not in ("sec", "secs", "nanosec"):
        order = np.argsort(values, kind="stable")
        for row in order[1:][np.diff(values[order]) == 0]:
            raise ValueError(f"{path}, line {table.lines[row]}: a second box for {name} {values[row]:.15g}")
    return values


def _check_widths(table: Table, path: Path, needed: int, also: int = 0) -> None:
    """A row may have no box at all, but not part of one."""
    short = (table.widths < needed) & (table.widths != also)
    for row in np.flatnonzero(short & ~np.isnan(table.rows[:, 1:]).all(axis=1)):
        longest = table.widths.argmax()
        raise ValueError(
            f"{path}, line {table.lines[row]}: {table.widths[row]} values, where line {table.lines[longest]} has "
            f"{table.widths[longest]}"
        )


def _by_position(table: Table, path: Path) -> _Columns:
    rows, columns = table.numbers(), table.rows.shape[1]
    _check_widths(table, path, columns, also=4 if columns == 8 else 0)  # VOT mixes rectangles and polygons
    if columns in (4, 8):
        return rows, None, None
    if columns in (5, 9) and (np.diff(rows[:, 0]) > 0).all() and rows[0, 0] >= 0:
        if (rows[:, 0] % 1).any() or rows[0, 0] > 1e7:
            return rows[:, 1:], None, to_nanoseconds(rows[:, 0])
        return rows[:, 1:], rows[:, 0].astype(np.int64), None
    raise ValueError(
        f"{path} has {columns} values a row. Give x,y,width,height or four corners, after a rising frame number or "
        "stamp if any, or name the columns in a header: frame or stamp, x, y, width, height"
    )
