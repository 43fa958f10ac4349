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
from contextlib import ExitStack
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
from rgbt_tracker_ros.files import check_inputs_survive, replacing
from rgbt_tracker_ros.pipeline.loading import load_tracker
from rgbt_tracker_ros.pipeline.offline import track_images
from rgbt_tracker_ros.pipeline.output import Output
from rgbt_tracker_ros.pipeline.overlay import Overlay
from rgbt_tracker_ros.pipeline.settings import NodeSettings, parameter_text
from rgbt_tracker_ros.pipeline.video_writer import VideoFile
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
    inputs = recording.files()
    if args.params_file and args.params_file.expanduser().read_bytes() != parameter_text(settings.values()).encode():
        inputs.append(args.params_file.expanduser())
    check_inputs_survive(inputs, (args.out / name for name in _FILES))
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
    """Returns how many frames had each state. No `rate` means no video.

    A run that is interrupted leaves what it has so far, unless that would replace an earlier run's files.
    """
    paths = [folder / name for name in _FILES]
    folder.mkdir(parents=True, exist_ok=True)
    states: Counter[str] = Counter()
    overlay, interruption = Overlay(), None
    with ExitStack() as files:
        boxes_path, parameters_path = (files.enter_context(replacing(path)) for path in paths[::2])
        parameters_path.write_text(parameter_text(settings.values()), encoding="utf-8")
        video = files.enter_context(VideoFile(files.enter_context(replacing(paths[1])), rate)) if rate else None
        table = csv.writer(files.enter_context(boxes_path.open("w", newline="")), lineterminator="\n")
        table.writerow(_COLUMNS)
        try:
            for index, output in outputs:
                if video:
                    video.write(overlay.draw(output.frame, output.result))
                seconds, rest = divmod(max(output.stamp, 0), NANOSECONDS)
                numbers = (f"{value:.4f}" for value in (*output.box, output.confidence))
                table.writerow((index, f"{seconds}.{rest:09d}", *numbers, output.state.value))
                states[output.state.value] += 1
        except (KeyboardInterrupt, ValueError) as error:
            if not states or any(path.exists() for path in paths):
                raise
            interruption = error
    if interruption:
        raise interruption
    if not rate:
        paths[1].unlink(missing_ok=True)
    return states
