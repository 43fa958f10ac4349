"""Label a recording from one box: SAM 2.1 carries it through every Nth frame, forwards and back.

examples:
  rgbt-tracker label my_bag --out labels.csv                                  # draw the box in a window
  rgbt-tracker label my_bag --frame 140 --box 120,80,40,90 --out labels.csv

It writes frame,x,y,width,height for eval --truth, and labels-sheet.png with the doubtful frames first.
The same command resumes. With another box and its --frame, it corrects the labels around that frame.
"""

import argparse
import sys
from pathlib import Path

from rgbt_tracker_ros.cli.options import add_source_options, parse_box, source_options
from rgbt_tracker_ros.data.sources import open_source
from rgbt_tracker_ros.files import check_inputs_survive
from rgbt_tracker_ros.labelling.carrier import DOUBTFUL
from rgbt_tracker_ros.labelling.contact_sheet import by_doubt, write_sheet
from rgbt_tracker_ros.labelling.label_book import LabelBook
from rgbt_tracker_ros.labelling.segmenter import DEFAULT_MODEL, load_sam
from rgbt_tracker_ros.labelling.stills import Stills
from rgbt_tracker_ros.labelling.sweeps import run_sweeps
from rgbt_tracker_ros.runtime.devices import resolve_device
from rgbt_tracker_ros.tracking.box import Box

_MOST_LABELS = 20_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="+", metavar="SOURCE", help="a folder, a bag, or an RGB and a thermal video")
    parser.add_argument("--box", type=parse_box, metavar="X,Y,W,H", help="the target; default: draw it in a window")
    parser.add_argument("--frame", type=int, metavar="FRAME", help="that the box is on; default: the first one used")
    parser.add_argument("--every", type=int, default=10, metavar="N", help="frames from label to label; default: 10")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the label file")
    parser.add_argument(
        "--overwrite", action="store_true", help="start anew, and replace that file once the new one is whole"
    )
    parser.add_argument("--model", default=DEFAULT_MODEL, metavar="NAME", help="or a folder; default: %(default)s")
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    add_source_options(parser, span=True)


def run(args: argparse.Namespace) -> int:
    if args.every < 1:
        raise ValueError(f"--every must be at least 1, not {args.every}")
    recording, device = open_source(args.source, source_options(args)), resolve_device(args.device)
    stills = Stills(recording)
    if (count := len(stills.numbers) // args.every) > _MOST_LABELS:
        raise ValueError(f"{count} labels are more than the limit of {_MOST_LABELS}: raise --every, or give --end")
    stamps = recording.timeline.image_stamps[stills.camera]
    identity = {
        "the recording": [recording.name, len(stamps), int(stamps[0])],
        "the camera": stills.camera,
        "--start or --end": [stills.numbers[0], stills.numbers[-1]],
        "--every": args.every,
        "--model": Path(args.model).name if Path(args.model).expanduser().is_dir() else args.model,
    }
    book = LabelBook(args.out, identity, args.overwrite)
    # In a bag's own folder, labels are among its files.
    check_inputs_survive((path for path in recording.files() if path.suffix != ".csv"), [book.path])
    if given := _given(args, stills, book):
        book.give(*given)
    elif not book.given:
        print("No box was drawn.", file=sys.stderr)
        return 1
    run_sweeps(book, stills, args.every, lambda: load_sam(args.model, device))
    book.finish()
    write_sheet(book, stills)
    absent, doubtful = list(book.boxes.values()).count(None), sum(each >= DOUBTFUL for each in book.doubts.values())
    print(
        f"{book.path}: {len(book.boxes)} model-labelled frames, {absent} without the target, {doubtful} doubtful.\n"
        f"Look through {book.sheet_path}. To correct a frame, run this again with its --frame and a new box."
    )
    return 0


def _given(args: argparse.Namespace, stills: Stills, book: LabelBook) -> tuple[int, Box] | None:
    """None where there is nothing new: the window was closed, or a run is only to be resumed."""
    frame, box = stills.numbers[0] if args.frame is None else args.frame, args.box
    if frame not in stills:
        raise ValueError(f"--frame is {frame}, but the frames are {stills.numbers[0]} to {stills.numbers[-1]}")
    if box is None:
        if book.sweeps and args.frame is None:
            return None
        try:
            from rgbt_tracker_ros.labelling.window import ask_for_box
        except ImportError as error:
            raise ValueError(f"the window needs Tk ({error}): apt install python3-tk, or give --box") from error
        worst = by_doubt(book)[:1] if args.frame is None else []
        return ask_for_box(stills, next((each for each in worst if each in stills), frame), book.boxes)
    if args.frame is None and book.given and book.given[0] != frame and not book.is_replacing:
        raise ValueError(f"{book.path} has labels already: say which --frame this box is on")
    if not (pictures := stills.at(frame)):
        raise ValueError(f"the image of frame {frame} is damaged: give the box on another --frame")
    height, width, _ = pictures[stills.camera].shape
    if not (inside := box.intersection(Box(0, 0, width, height))) or min(inside.width, inside.height) < 1:
        raise ValueError(f"the box has less than a pixel inside the {width} x {height} image")
    return frame, inside
