"""Time the trackers on this machine, on each device, beside OpenCV's CSRT and KCF where they are installed.

example:
  rgbt-tracker bench --node

Each case runs in a process of its own, on a generated scene whose thermal camera is 640 x 512.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import torch
from tqdm import tqdm

from rgbt_tracker_ros.cli.options import add_tracker_options, node_settings
from rgbt_tracker_ros.evaluation.experiments import ranging, speed
from rgbt_tracker_ros.evaluation.report.markdown import markdown_table
from rgbt_tracker_ros.evaluation.runner.opencv_trackers import installed_baselines
from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.runtime.devices import resolve_device
from rgbt_tracker_ros.tracking.registry import TRACKERS

_MAX_FRAMES = 100_000
_MAX_RATE = 240.0
_RANGE_SEEDS = 3
_NODE_FRAMES = 60  # played forwards and back

Case = tuple[str, str, tuple[int, int]]  # tracker, device, RGB size


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--frames", type=int, default=300, metavar="N", help="timed in each case; default: 300")
    parser.add_argument("--node", action="store_true", help="also time the node over DDS, from image to box")
    parser.add_argument("--rate", type=float, default=60.0, metavar="HZ", help="of the node's cameras; default: 60")
    parser.add_argument(
        "--ranges", action="store_true", help="instead, score each source of range in the generated world"
    )
    group = add_tracker_options(parser, choose_tracker=False)
    group.add_argument("--trackers", nargs="+", metavar="NAME", help="of rgbt, ramct, csrt and kcf; default: all")


def run(args: argparse.Namespace) -> int:
    if not (2 <= args.frames <= _MAX_FRAMES and 1 <= args.rate <= _MAX_RATE):
        raise ValueError(f"--frames must be 2 to {_MAX_FRAMES}, and --rate 1 to {_MAX_RATE:g}")
    settings, available = node_settings(args), (*TRACKERS, *installed_baselines())
    if args.ranges:
        print(markdown_table(ranging.ranging_rows(settings, _RANGE_SEEDS)))
        return 0
    names = list(dict.fromkeys(args.trackers or available))
    if unknown := [name for name in names if name not in available]:
        raise ValueError(f"there is no tracker {unknown[0]} here: choose from {', '.join(available)}")
    devices = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if settings.device != "auto":
        devices = [str(resolve_device(settings.device))]
    cases = [
        (name, device, size)
        for size in speed.SIZES
        for name in names
        for device in (devices if name in TRACKERS else ["cpu"])
    ]
    timings = {case: _alone(case, settings, args.frames) for case in tqdm(cases, leave=False, disable=None)}
    print(f"Milliseconds a frame, with {settings.threads} CPU thread(s) and torch {torch.__version__}\n")
    print(markdown_table(_totals(timings)))
    if ours := [(name, device) for name, device, size in cases if name in TRACKERS and size == speed.SIZES[0]]:
        print(f"\n{markdown_table(_stages(timings))}", flush=True)
        if args.node:
            print(f"\n{markdown_table(_latencies(ours, settings, args.rate, args.frames))}")
    return 0


def _alone(case: Case, settings: NodeSettings, frames: int) -> speed.Timing:
    name, device, size = case
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(speed.time_tracker, name, settings.updated({"device": device}), size, frames).result()


def _label(case: Case) -> list[str]:
    name, device, (width, height) = case
    return [name, device, f"{width} x {height}"]


def _totals(timings: dict[Case, speed.Timing]) -> list[list[str]]:
    rows = [["tracker", "device", "RGB", "p50", "p99", "FPS", "times CSRT", "p50 when lost", "MB"]]
    for case, each in timings.items():
        csrt = timings.get(("csrt", "cpu", case[2]))
        speed = [f"{each.p50:.2f}", f"{each.p99:.2f}", f"{1000 / each.mean:.0f}"]
        beside = [f"{csrt.mean / each.mean:.1f}" if csrt else "", f"{each.lost:.2f}" if each.lost else ""]
        memory = f"{each.megabytes:.0f}" + (f" + {each.device_megabytes:.0f} on CUDA" if each.device_megabytes else "")
        rows.append([*_label(case), *speed, *beside, memory])
    return rows


def _stages(timings: dict[Case, speed.Timing]) -> list[list[str]]:
    rows = [[*_label(case), *(f"{ms:.2f}" for ms in t.stages.values())] for case, t in timings.items() if t.stages]
    return [["tracker", "device", "RGB", *speed.STAGES], *rows]


def _latencies(cases: list[tuple[str, str]], settings: NodeSettings, rate: float, count: int) -> list[list[str]]:
    from rgbt_tracker_ros.ros.tools.latency import measure_latency  # Only this part needs ROS.

    scene, defaults = speed.bench_scene(speed.SIZES[0], _NODE_FRAMES), NodeSettings().values()
    frames = [frame for frame, _ in scene]
    changed = {name: value for name, value in settings.values().items() if value != defaults[name]}
    rows = [[f"node at {rate:g} Hz", "device", "p50", "p99", "worst", "dropped", "MB"]]
    for name, device in cases:
        each = measure_latency(frames, scene.box(0), rate, count, changed | {"tracker": name, "device": device})
        delays = [f"{ms:.1f}" for ms in (each.p50_ms, each.p99_ms, each.max_ms)]
        dropped = f"{each.sent - each.received} of {each.sent}"
        rows.append([name, device, *delays, dropped, f"{each.peak_megabytes:.0f}"])
    return rows
