"""The rgbt-tracker command. Only the subcommand that is asked for is imported."""

import argparse
import importlib
import logging
import signal
import sys
from collections.abc import Sequence

from rgbt_tracker_ros import __version__

SUBCOMMANDS = {
    "demo": "run the node on a generated scene and leave a video",
    "track": "follow targets through a folder, videos or a bag",
    "align": "estimate the homography and time offset between the two cameras",
    "to-bag": "write a sequence as a ROS 2 bag",
    "label": "make labels for a recording from one box, with SAM 2.1",
    "eval": "score a tracker on recordings or benchmarks",
    "bench": "time the trackers on this machine",
    "export": "write the step as ONNX, for C++ and TensorRT",
    "ablate": "measure what each part of a tracker contributes",
    "stress": "score a tracker with hidden targets and failing cameras",
    "train": "adapt the tracker to your recordings, or train its networks anew",
    "compare": "train and score a list of recipes",
}
# Modules that installing the package leaves out on purpose, and what supplies each.
_REMEDIES = {
    "cv2": "install OpenCV (apt install python3-opencv, or pip install opencv-python-headless)",
    "rclpy": "source your ROS 2 setup file, or run scripts/demo, which needs no ROS",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a subcommand. Bad input gives one line and status 2."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    overview = _overview()
    if not arguments:
        overview.print_help(sys.stderr)
        return 2
    name = overview.parse_args(arguments[:1]).subcommand
    logging.basicConfig(format="%(message)s")
    logging.getLogger("rgbt_tracker_ros").setLevel(logging.INFO)
    # So that a kill, or a terminal that closes, cleans up as Ctrl-C does. nohup's choice stands.
    ending = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
    for number in ending:
        signal.signal(number, signal.default_int_handler)
    try:
        module = importlib.import_module(f"rgbt_tracker_ros.cli.{name.replace('-', '_')}")
        parser = argparse.ArgumentParser(
            f"rgbt-tracker {name}", description=module.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        module.add_arguments(parser)
        return module.run(parser.parse_args(arguments[1:]))
    except ModuleNotFoundError as error:
        if error.name not in _REMEDIES:
            raise
        cause = f"{error.name} is not installed: {_REMEDIES[error.name]}"
    except (ValueError, OSError) as error:
        cause = str(error)
    except KeyboardInterrupt:
        print(f"rgbt-tracker {name}: interrupted", file=sys.stderr)
        return 130
    finally:
        for number in ending:
            signal.signal(number, signal.SIG_DFL)
    print(f"rgbt-tracker {name}: error: {cause}", file=sys.stderr)
    return 2


def _overview() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:9}{summary}" for name, summary in SUBCOMMANDS.items())
    parser = argparse.ArgumentParser(
        "rgbt-tracker",
        usage="%(prog)s SUBCOMMAND [options]",
        description=f"Tracking with RGB and thermal cameras.\n\nsubcommands:\n{listing}",
        epilog="example:\n  rgbt-tracker track my_bag --box 120,80,40,90 --out results",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("subcommand", choices=SUBCOMMANDS, metavar="SUBCOMMAND", help="each has its own --help")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    return parser
