"""Follow one target through a sequence folder, videos or a bag, and write its boxes and a video.

example:
  rgbt-tracker track my_bag --box 120,80,40,90 --out results

It writes boxes.csv (frame,stamp,x,y,width,height,confidence,state), overlay.mp4, and parameters.yaml, with which
the node gives the same boxes. Frames count from 0; a LOST row holds the best guess.
"""

import argparse
import csv
import itertools
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from tqdm import tqdm

from rgbt_tracker_ros.cli.options import (
    add_source_options,
    add_tracker_options,
    node_settings,
    parse_box,
    source_options,
)
from rgbt_tracker_ros.data.sources import Recording, open_source
from rgbt_tracker_ros.pipeline.loading import load_tracker
from rgbt_tracker_ros.pipeline.offline import track_images
from rgbt_tracker_ros.pipeline.output import Output
from rgbt_tracker_ros.pipeline.overlay import Overlay
from rgbt_tracker_ros.pipeline.settings import NodeSettings, write_parameters
from rgbt_tracker_ros.pipeline.video import VideoFile
from rgbt_tracker_ros.rig.pairs import NANOSECONDS
from rgbt_tracker_ros.tracking.box import Box

_FILES = ("boxes.csv", "overlay.mp4", "parameters.yaml")
_COLUMNS = ("frame", "stamp", "x", "y", "width", "height", "confidence", "state")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="+", metavar="SOURCE", help="a folder, a bag, or an RGB and a thermal video")
    parser.add_argument(
        "--box", type=parse_box, metavar="X,Y,W,H", help="the target in the first frame; default: its first label"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write")
    parser.add_argument("--overwrite", action="store_true", help="replace the files of an earlier run in DIR")
    parser.add_argument("--no-video", action="store_true", help="write no video, which takes longer than tracking")
    add_tracker_options(parser)
    add_source_options(parser)


def run(args: argparse.Namespace) -> int:
    if not args.overwrite and (existing := [name for name in _FILES if (args.out / name).exists()]):
        raise ValueError(f"{args.out} already holds {', '.join(existing)}: choose another --out, or give --overwrite")
    settings = node_settings(args)
    recording = open_source(args.source, source_options(args, settings))
    if settings.reference_camera == "auto" and settings.reference not in recording.cameras:
        settings = settings.updated({"reference_camera": recording.reference})
    settings = settings.updated({"initial_box": list(args.box or settings.first_box or _first_label(recording))})
    tracker = load_tracker(settings)

    images = ((i.camera, i.stamp_ns, i.message or i, i.arrival) for i in recording.images())
    outputs = track_images(tracker, settings, recording.cameras, images, recording.calibration)
    progress = tqdm(outputs, recording.name, len(recording), unit="frame", disable=None)
    numbered = ((index, output) for index, output in enumerate(progress) if output)
    if (first := next(numbered, None)) is None:  # a bad box or recording fails here, before anything is replaced
        raise ValueError(f"{recording.path} has no image that {settings.tracker} can use")
    states = _write(itertools.chain([first], numbered), args.out, settings, None if args.no_video else recording.rate)
    summary = ", ".join(f"{count} {state}" for state, count in states.most_common())
    print(f"{states.total()} frames ({summary}) in {args.out}")
    return 0


def _first_label(recording: Recording) -> Box:
    box = None if recording.truth is None else recording.truth.box(0, recording.reference)
    if box is None:
        raise ValueError(f"{recording.path} has no label on its first frame: give the target as --box X,Y,W,H")
    return box


def _write(outputs: Iterable[tuple[int, Output]], folder: Path, settings: NodeSettings, rate: float | None) -> Counter:
    """Returns how many frames had each state. No `rate` means no video."""
    boxes_path, video_path, parameters_path = (folder / name for name in _FILES)
    folder.mkdir(parents=True, exist_ok=True)
    video_path.unlink(missing_ok=True)
    write_parameters(parameters_path, settings.values())
    states: Counter[str] = Counter()
    overlay = Overlay()
    with boxes_path.open("w", newline="") as file, VideoFile(video_path, rate or 1.0) as video:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(_COLUMNS)
        for index, output in outputs:
            seconds, rest = divmod(max(output.stamp, 0), NANOSECONDS)
            numbers = (f"{value:.4f}" for value in (*output.box, output.confidence))
            table.writerow((index, f"{seconds}.{rest:09d}", *numbers, output.state.value))
            states[output.state.value] += 1
            if rate:
                video.write(overlay.draw(output.frame, output.result))
    return states
