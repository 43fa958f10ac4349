"""Play a bag, a sequence folder or videos on rgb/image_raw and thermal/image_raw.

example:
  ros2 run rgbt_tracker_ros replay my_bag --loop
"""

import argparse
import sys
import threading
import time

import rclpy
from rclpy.utilities import remove_ros_args

from rgbt_tracker_ros.data.sources import SourceOptions, open_source
from rgbt_tracker_ros.ros.environment import use_image_profile
from rgbt_tracker_ros.ros.program import run
from rgbt_tracker_ros.ros.tools.player import Player


def main() -> int:
    use_image_profile()
    return run(_replay)


def _replay(stop: threading.Event) -> None:
    args = _parser().parse_args(remove_ros_args()[1:])
    if not 0.001 <= args.speed <= 1000:
        raise ValueError(f"--speed must be from 0.001 to 1000, not {args.speed:g}")
    options = SourceOptions(
        rgb_topic=args.rgb_topic, thermal_topic=args.thermal_topic, rate=args.rate, start=args.start, end=args.end
    )
    recording = open_source(args.source, options)
    recording.images_in_span()  # A start past the end is refused before anyone waits.
    node = rclpy.create_node("replay")
    player = Player(node, recording, not args.best_effort, args.clock)
    if not args.no_wait:
        player.wait_for_subscriber(stop)
    count = player.play(args.speed, stop)
    while args.loop and count and not stop.is_set():
        time.sleep(1 / 30)  # a frame's time between the last frame and the first
        count += player.play(args.speed, stop)
    player.finish(stop)
    node.get_logger().info(f"played {count} images of {recording.name}")
    node.destroy_node()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("replay", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", nargs="+", help="a bag, a sequence folder, or the RGB and the thermal video")
    parser.add_argument("--rgb-topic", help="in the bag, where there is doubt")
    parser.add_argument("--thermal-topic", help="in the bag, where there is doubt")
    parser.add_argument("--rate", type=float, help="frames a second of a folder or video")
    parser.add_argument("--start", type=int, default=0, metavar="FRAME", help="the first to play; they count from 0")
    parser.add_argument("--end", type=int, metavar="FRAME", help="the last to play")
    parser.add_argument("--speed", type=float, default=1.0, help="times the recorded pace (default: 1)")
    parser.add_argument("--loop", action="store_true", help="start again at the end")
    parser.add_argument("--clock", action="store_true", help="publish /clock, for use_sim_time")
    parser.add_argument("--best-effort", action="store_true", help="publish as most cameras do, and risk lost frames")
    parser.add_argument("--no-wait", action="store_true", help="start without waiting for a subscriber")
    return parser


if __name__ == "__main__":
    sys.exit(main())
