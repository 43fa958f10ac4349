"""Carrying each given box forwards and back, over the frames that are to be labelled."""

from collections.abc import Callable
from typing import Any

from tqdm import tqdm

from rgbt_tracker_ros.labelling.carrier import DOUBTFUL, Carrier
from rgbt_tracker_ros.labelling.label_book import LabelBook, Sweep
from rgbt_tracker_ros.labelling.stills import Stills

_AGREEMENT, _AGREEING = 0.7, 2  # A correction ends where so many labels in a row stay the same, by this IoU.


def run_sweeps(book: LabelBook, stills: Stills, every: int, load_model: Callable[[], Any]) -> None:
    """The book is saved after each label."""
    wanted = [number for number in stills.numbers if (number - book.given[0]) % every == 0]

    def left() -> int:
        return len({frame for sweep in book.sweeps for frame in _frames(book, sweep, wanted)})

    model = load_model() if left() else None
    book.save()
    with tqdm(desc="Labelling", total=left(), unit="label", disable=None) as bar:
        while book.sweeps:
            sweep = book.sweeps[-1]  # A correction goes ahead of older work, which then stops at it.
            if frames := _frames(book, sweep, wanted):
                _sweep(book, stills, sweep, frames, model, bar.update)
            book.sweeps.pop()
            book.save()
            bar.total = bar.n + left()


def _frames(book: LabelBook, sweep: Sweep, wanted: list[int]) -> list[int]:
    """Those left to it, up to the next box that was given."""
    way = sweep.direction
    stop = min((way * frame for frame in book.given if way * frame > way * sweep.origin), default=float("inf"))
    return [frame for frame in wanted[::way] if way * sweep.done < way * frame < stop]


def _sweep(
    book: LabelBook, stills: Stills, sweep: Sweep, frames: list[int], model: Any, progress: Callable[[], Any]
) -> None:
    way, origin = sweep.direction, sweep.origin
    # After a kill it goes on from the last label that was sure.
    done = (frame for frame in book.boxes if way * origin <= way * frame <= way * sweep.done)
    sure = (frame for frame in done if book.boxes[frame] and book.doubts.get(frame, 0) < DOUBTFUL)
    start = max(sure, key=lambda frame: way * frame)
    box = book.boxes[start]
    assert box
    carrier, agreeing = Carrier(model, stills.at(start, box), box), 0
    for frame in frames:
        old, trusted = book.boxes.get(frame), book.doubts.get(frame, 0) < DOUBTFUL
        if old and trusted and any(way * frame < way * each < way * (2 * frame - origin) for each in book.given):
            return  # This label is nearer to another box that was given, and there is no reason to doubt it.
        if pictures := stills.at(frame, carrier.box):
            book.boxes[frame], book.doubts[frame] = new, _ = carrier.carry(pictures)
            agreeing = (agreeing + 1) * bool(old and new and new.iou(old) > _AGREEMENT)
        sweep.done = frame
        book.save()
        progress()
        if agreeing >= _AGREEING and all(each in book.boxes for each in frames):
            return
