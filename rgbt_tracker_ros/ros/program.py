"""Running a node as a program."""

import signal
import sys
import threading
from collections.abc import Callable

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions


def run(program: Callable[[threading.Event], None]) -> int:
    """Call `program` with an event that Ctrl-C sets, between rclpy's start and end. Returns the exit status."""
    stop = threading.Event()
    # rclpy's own handler shuts the context down under a callback that is still publishing.
    for number in (signal.SIGINT, signal.SIGTERM):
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

    return run(program)
