"""Running a node as a program."""

import argparse
import signal
import sys
import threading
from collections.abc import Callable
from itertools import takewhile

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from rgbt_tracker_ros.schema import Settings


def parser_for(name: str, description: str | None, settings: Settings | None = None) -> argparse.ArgumentParser:
    """For a program that takes only ROS's arguments. Its help lists its `settings`."""
    lines = (
        [f"  {key:16}{rule.description}; default: {value!r}" for key, value, rule in settings.entries()]
        if settings
        else []
    )
    return argparse.ArgumentParser(
        name,
        usage="%(prog)s [--ros-args [-p NAME:=VALUE] [-r FROM:=TO] [--params-file YAML] ...]",
        description=description,
        epilog="\n".join(["parameters:", *lines]) if lines else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def run(program: Callable[[threading.Event], None], parser: argparse.ArgumentParser | None = None) -> int:
    """Call `program` with an event that Ctrl-C sets, between rclpy's start and end. Returns the exit status.

    `parser` reads what comes before --ros-args, where ROS would pass over a mistake such as `max_speed:=0.2`.
    """
    if parser:
        parser.parse_args(list(takewhile("--ros-args".__ne__, sys.argv[1:])))
    stop = threading.Event()
    # rclpy's own handler shuts the context down under a callback that is still publishing. nohup's choice stands.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: stop.set())
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        program(stop)
    except (ValueError, OSError, RuntimeError) as error:  # rclpy's errors for bad arguments are of the last kind
        print(f"error: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    finally:
        rclpy.try_shutdown()
    return 0


def run_tracker(tracker: str) -> int:
    def program(stop: threading.Event) -> None:
        from rgbt_tracker_ros.ros.node import TrackerNode  # takes seconds, in which Ctrl-C must be clean too

        node, executor = TrackerNode(tracker), SingleThreadedExecutor()
        executor.add_node(node)
        while not stop.is_set() and rclpy.ok():
            try:
                executor.spin_once()  # the node's timer wakes it
            except Exception as error:  # a bad message or request never ends the node
                node.log.fault(error)
        node.destroy_node()

    return run(
        program,
        parser_for("rgbt_tracker", f"The node, with the tracker {tracker}. docs/parameters.md has its parameters."),
    )
