"""What `rgbt-tracker track` leaves in its folder."""

import csv
import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rgbt_tracker_ros.data.labels.mot import mot_row
from rgbt_tracker_ros.files import replacing
from rgbt_tracker_ros.ledger import Ledger
from rgbt_tracker_ros.pipeline.output import Output
from rgbt_tracker_ros.pipeline.overlay import Overlay
from rgbt_tracker_ros.pipeline.settings import NodeSettings, parameter_text
from rgbt_tracker_ros.pipeline.video_writer import VideoFile
from rgbt_tracker_ros.rig.pairs import NANOSECONDS
from rgbt_tracker_ros.tracking.result import TrackState

FILES = "boxes.csv", "tracks.txt", "positions.csv", "overlay.mp4", "parameters.yaml"
BOXES, TRACKS, POSITIONS, VIDEO, PARAMETERS = FILES
_HEADERS = {
    BOXES: ("frame", "stamp", "x", "y", "width", "height", "confidence", "state"),
    POSITIONS: ("frame", "stamp", "id", "x", "y", "z", "vx", "vy", "vz", "sigma"),
}
_LOG = logging.getLogger(__name__)


def write_outputs(
    outputs: Iterable[tuple[int, Output]], frames: range, folder: Path, settings: NodeSettings, rate: float | None
) -> tuple[Counter, int]:
    """Returns how many frames had each state, and how many targets there were. No `rate` means no video.

    A run that is interrupted leaves what it has so far, unless that would replace an earlier run's files.
    """
    folder.mkdir(parents=True, exist_ok=True)
    wanted = {BOXES: True, TRACKS: settings.is_multi, VIDEO: bool(rate), PARAMETERS: True}
    wanted[POSITIONS] = settings.position.source != "none"
    states, ids, overlay, interruption = Counter[str](), set[int](), Overlay(many=settings.is_multi), None
    ledger, written, last = Ledger(folder, "track"), [name for name in FILES if wanted[name]], frames.stop - 1
    with ExitStack() as files:
        paths = {name: files.enter_context(replacing(folder / name)) for name in written}
        paths.pop(PARAMETERS).write_text(parameter_text(settings.values()), encoding="utf-8")
        video = files.enter_context(VideoFile(paths.pop(VIDEO), rate)) if rate else None
        tables = {
            name: csv.writer(files.enter_context(path.open("w", newline="")), lineterminator="\n")
            for name, path in paths.items()
        }
        for name in tables.keys() & _HEADERS.keys():
            tables[name].writerow(_HEADERS[name])
        try:
            for index, output in outputs:
                if video:
                    video.write(overlay.draw(output.frame, output.chosen, output.targets))
                for name, table in tables.items():
                    table.writerows(_rows(name, index, output))
                done = index
                states[output.state.value if output.chosen else "NO_TARGET"] += 1
                ids.update(each.id for each in output.targets)
        except (KeyboardInterrupt, ValueError) as error:
            if not states or any((folder / name).exists() for name in FILES):
                raise
            interruption, last = error, done
        for name in written:
            ledger.make_way(name)
    ledger.remove([name for name in FILES if not wanted[name]])
    ledger.facts = {"frames": [frames.start, last]}
    ledger.record(written)
    if interruption:
        raise interruption
    for name in (name for name in FILES if not wanted[name] and (folder / name).exists()):
        _LOG.warning("warning: %s is not from this run, and is left as it is", folder / name)
    return states, len(ids)


def frames_run(path: Path) -> range | None:
    """The frames that `track` went through for this file of its own, with or without a target. None for other files."""
    ledger = Ledger(path.parent, "track")
    if not ledger.owns(path.name):
        return None
    first, last = ledger.facts["frames"]
    return range(first, last + 1)


def _rows(name: str, index: int, output: Output) -> list[tuple[Any, ...]]:
    if name == TRACKS:
        return [mot_row(index, each) for each in output.targets if each.state is not TrackState.LOST]
    stamp = "{}.{:09d}".format(*divmod(max(output.stamp, 0), NANOSECONDS))
    if name == POSITIONS:
        return [
            (index, stamp, number, *(f"{value:.4f}" for value in (*each.place, *each.velocity, each.sigma)))
            for number, each in output.positions.items()
            if number in output.measured
        ]
    numbers = (f"{value:.4f}" for value in (*output.box, output.confidence))
    return [(index, stamp, *numbers, output.state.value)] if output.chosen else []
