"""The labels as one picture to look through, the most doubtful first."""

import cv2
import numpy as np

from rgbt_tracker_ros.files import write_whole
from rgbt_tracker_ros.labelling.carrier import DOUBTFUL
from rgbt_tracker_ros.labelling.label_book import LabelBook
from rgbt_tracker_ros.labelling.stills import Stills
from rgbt_tracker_ros.tracking.box import Box

MOST_TILES = 400
_SIDE, _PANELS = 160, 10  # pixels of a camera's panel, and panels in a row
_SURE, _UNSURE = (60, 230, 80), (255, 150, 0)


def by_doubt(book: LabelBook) -> list[int]:
    return sorted(book.boxes, key=lambda frame: (-book.doubts.get(frame, 0), frame))


def write_sheet(book: LabelBook, stills: Stills) -> None:
    frames = [frame for frame in by_doubt(book) if frame in stills][:MOST_TILES]
    panels = {frame: _panels(book, stills, frame) for frame in sorted(frames)}
    count = max(map(len, panels.values())) or 1
    columns = _PANELS // count
    sheet = np.zeros((-(-len(frames) // columns) * _SIDE, _PANELS * _SIDE, 3), np.uint8)
    for place, frame in enumerate(frames):
        top, left = place // columns * _SIDE, place % columns * count * _SIDE
        for offset, panel in enumerate(panels[frame]):
            sheet[top + 2 : top + _SIDE, left + offset * _SIDE + 2 : left + (offset + 1) * _SIDE] = panel[2:, 2:]
        remark = "given" if frame in book.given else f"doubt {book.doubts.get(frame, 0):.2f}"
        sheet[top : top + 18, left : left + count * _SIDE] //= 4
        text = f"{frame}  {remark if book.boxes[frame] else 'absent'}"
        cv2.putText(
            sheet, text, (left + 5, top + 14), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _colour(book, frame), 1, cv2.LINE_AA
        )
    write_whole(book.sheet_path, cv2.imencode(".png", sheet[..., ::-1])[1].tobytes())


def _panels(book: LabelBook, stills: Stills, frame: int) -> list[np.ndarray]:
    """Each camera around the box; or all of its picture, where the target is absent."""
    box, panels = book.boxes[frame], []
    for picture in stills.at(frame, box).values():
        shown = box or Box(0, 0, *picture.shape[1::-1])
        scale = _SIDE / max(max(shown.width, shown.height) * (2.5 if box else 1), 64)
        x, y = _SIDE / 2 - scale * np.array(shown.centre)
        panels.append(cv2.warpAffine(picture, np.array([[scale, 0, x], [0, scale, y]]), (_SIDE, _SIDE)))
        if box:
            corners = (scale * np.array(box.corners[::2]) + (x, y) - scale / 2).round().astype(int).tolist()
            cv2.rectangle(panels[-1], corners[0], corners[1], _colour(book, frame))
    return panels


def _colour(book: LabelBook, frame: int) -> tuple[int, int, int]:
    return _SURE if book.doubts.get(frame, 0) < DOUBTFUL else _UNSURE
