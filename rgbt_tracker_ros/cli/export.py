"""Write the tracker's step as ONNX files with static shapes, for C++, TensorRT and Jetson.

example:
  rgbt-tracker export --tracker ramct --out step

docs/export.md describes their inputs, their state and the loop around them.
"""

import argparse
import ctypes
import platform
from pathlib import Path

from rgbt_tracker_ros.cli.options import add_tracker_options, node_settings
from rgbt_tracker_ros.ledger import Ledger
from rgbt_tracker_ros.runtime.blueprint import Blueprint
from rgbt_tracker_ros.runtime.onnx_bundle import FILES, bundle
from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.tracking.registry import TRACKERS

_FEW_TARGETS, _MOST_TARGETS = 16, 256
_M_MMAP_THRESHOLD = -3  # from malloc.h


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export in DIR")
    parser.add_argument("--camera", choices=CAMERAS, help="for this camera alone")
    parser.add_argument("--targets", type=int, default=1, metavar="N", help="in a batch; default: 1")
    add_tracker_options(parser)


def run(args: argparse.Namespace) -> int:
    if not 1 <= args.targets <= _MOST_TARGETS:
        raise ValueError(f"--targets must be from 1 to {_MOST_TARGETS}, not {args.targets}")
    if not args.overwrite and (existing := [name for name in FILES if (args.out / name).exists()]):
        raise ValueError(f"{args.out} already holds {', '.join(existing)}: choose another --out, or give --overwrite")
    settings = node_settings(args)
    cameras = [camera for camera in TRACKERS[settings.tracker].cameras if args.camera in (None, camera)]
    if not cameras:
        raise ValueError(f"{settings.tracker} does not use the {args.camera} camera")
    blueprint = Blueprint.read(settings.tracker, settings, settings.weights, settings.box_weights)
    if args.targets > _FEW_TARGETS and platform.libc_ver()[0] == "glibc":
        # Tracing leaves small blocks between the freed tensors, which then hold five times the memory that is used.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1 << 16)
    try:
        files = bundle(blueprint, cameras, args.targets)
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and "allocate memory" not in str(error):
            raise
        raise ValueError(f"there is not enough memory for --targets {args.targets}: export a smaller batch") from error
    ledger = Ledger(args.out, "export")
    for name, content in files.items():
        ledger.write(name, content)
    print(f"Wrote {', '.join(files)} in {args.out}")
    return 0
