"""Write a sequence as a ROS 2 bag, ground truth included.

    rgbt-tracker to-bag RGBT234/aftertree aftertree_bag

Images go on /rgb/image_raw and /thermal/image_raw, and labels on /rgb/groundtruth and /thermal/groundtruth.
"""

import argparse
from pathlib import Path

from tqdm import tqdm

from rgbt_tracker_ros.cli.options import add_source_options, source_options
from rgbt_tracker_ros.data.bag_writer import write_bag
from rgbt_tracker_ros.data.sources import open_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="+", type=Path, metavar="SOURCE", help="a sequence, one or two videos, a bag")
    parser.add_argument("bag", type=Path, metavar="BAG", help="the new bag's folder")
    parser.add_argument(
        "--compress", choices=("png", "jpeg"), help="write CompressedImage; png loses nothing, and holds 16 bits"
    )
    parser.add_argument(
        "--storage", choices=("mcap", "sqlite3"), default="mcap", help="default: mcap; stock Humble plays only sqlite3"
    )
    add_source_options(parser, truth=True, calibration=False, span=True)


def run(args: argparse.Namespace) -> int:
    recording = open_source(args.source, source_options(args))
    frames = recording.span()
    images = sum(int((each[frames.start : frames.stop] >= 0).sum()) for each in recording.timeline.images.values())
    with tqdm(total=images, unit="image", desc=recording.name, disable=None) as progress:
        write_bag(recording, args.bag, args.compress, progress.update, args.storage)
    labels = "with" if recording.truth else "without"
    print(f"{args.bag}: {len(frames)} frames of {' and '.join(recording.cameras)}, {labels} ground truth")
    return 0
