"""Score trackers on bags, sequences or whole benchmarks.

    rgbt-tracker eval my_bag --truth labels.csv --realtime --out results
    rgbt-tracker eval my_bag --truth labels.csv --box-weights mine/weights.safetensors --against --out results
    rgbt-tracker eval RGBT234 --tracker rgbt csrt --out results
    rgbt-tracker eval GTOT --results JMMAC=downloads/JMMAC --out results
    rgbt-tracker eval MOT17/train --results my_tracks --out results

It prints a table, and writes results.json, report.html and boxes/. The same command again resumes.
MOTChallenge labels of many targets get HOTA and IDF1.
The exit status is 1 if any sequence could not be scored.
"""

import argparse
import os
import sys
from pathlib import Path

from tqdm import tqdm

from rgbt_tracker_ros.cli.options import add_source_options, add_tracker_options, node_settings, source_options
from rgbt_tracker_ros.data.readers.layouts import BENCHMARKS
from rgbt_tracker_ros.data.sources import find_recordings
from rgbt_tracker_ros.evaluation.evaluate import evaluate
from rgbt_tracker_ros.evaluation.many_targets import evaluate_tracks, has_many_targets
from rgbt_tracker_ros.evaluation.protocol import ONE_PASS, REAL_TIME, RESETS, Protocol
from rgbt_tracker_ros.evaluation.report.results import printable
from rgbt_tracker_ros.evaluation.runner.opencv_trackers import BASELINES
from rgbt_tracker_ros.evaluation.runner.output_folder import REPORT
from rgbt_tracker_ros.evaluation.runner.track_files import TRACKS
from rgbt_tracker_ros.evaluation.runner.trackers import Live, Recorded, ResultFiles, ScoredTracker
from rgbt_tracker_ros.tracking.registry import TRACKERS

_MOST_DEFAULT_JOBS = 8  # each holds its own torch
_BAR = "{percentage:3.0f}%|{bar}| {n:.1f} of {total} runs [{elapsed}<{remaining}]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="+", type=Path, metavar="SOURCE", help="bags, sequences or folders of them")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace the evaluation in DIR and start afresh")
    parser.add_argument("--jobs", type=int, metavar="N", help="sequences at once; default: one a core, up to 8")
    group = add_tracker_options(parser, choose_tracker=False)
    group.add_argument(
        "--tracker", nargs="+", action="extend", choices=(*TRACKERS, *BASELINES), help="one or more; default: rgbt"
    )
    group.add_argument(
        "--against",
        nargs="*",
        metavar="FILE",
        help="also run with these weights, or else the shipped ones, and compare",
    )
    group.add_argument(
        "--results", nargs="+", action="extend", default=[], metavar="[NAME=]DIR", help="score these result files"
    )
    group.add_argument(
        "--recorded", nargs="?", const="", metavar="TOPIC", help="score the boxes that a node published into the bag"
    )
    add_source_options(parser, truth=True, span=True)
    group = parser.add_argument_group("protocol (default: each benchmark's own)")
    modes = group.add_mutually_exclusive_group()
    for flag, mode, text in (
        ("--realtime", REAL_TIME, "skip the frames that the tracker would miss, and score the box a robot would have"),
        ("--resets", RESETS, "restart after each failure, as VOT does"),
        ("--one-pass", ONE_PASS, "never restart"),
    ):
        modes.add_argument(flag, dest="mode", action="store_const", const=mode, default="auto", help=text)
    rules = {name: rule.description for name, _, rule in Protocol().entries()}
    group.add_argument("--starts", type=int, default=0, metavar="N", help=rules["starts"].lower())
    group.add_argument("--reverse", action="store_true", help=rules["reverse"].lower())
    group.add_argument("--jitter", type=float, default=0.0, metavar="SHARE", help=rules["jitter"].lower())
    group.add_argument("--seed", type=int, default=0, help=rules["seed"].lower())
    group.add_argument("--frame-ms", type=float, default=0.0, metavar="MS", help=rules["frame_ms"].lower())


def run(args: argparse.Namespace) -> int:
    protocol = Protocol(**{name: getattr(args, name) for name in Protocol().values()})
    trackers = _trackers(args)
    jobs = _jobs(args, any(isinstance(tracker, Live) for tracker in trackers))
    recordings = find_recordings(args.source, source_options(args))
    if len(recordings) > 1 and args.truth:
        raise ValueError(f"--truth labels one recording, but there are {len(recordings)}")
    if any(path.endswith(TRACKS) for path in args.results) or has_many_targets(recordings[0]):
        files = [tracker for tracker in trackers if isinstance(tracker, ResultFiles)]
        if len(files) < len(trackers):
            raise ValueError(
                "the labels have many targets: run track with a detector, and give its folder as --results"
            )
        table, notes = evaluate_tracks(recordings, files, args.out, args.overwrite)
        print(table)
        _warn(notes)
        return 0
    with tqdm(total=len(recordings) * len(trackers), bar_format=_BAR, disable=None, leave=False) as bar:
        results = evaluate(
            recordings,
            trackers,
            protocol,
            args.out,
            jobs=jobs,
            overwrite=args.overwrite,
            progress=lambda done: bar.update(done - bar.n),
        )
    if results.groups:
        print(f"{results.as_text()}\n\nReport: {args.out / REPORT}")
    _warn(results.notes)
    for failure in results.failures:
        print(printable(f"not scored: {failure.tracker} on {failure.sequence}: {failure.cause}"), file=sys.stderr)
    return 1 if results.failures else 0


def _warn(notes: list[str]) -> None:
    for note in notes:
        print(printable(f"warning: {note}"), file=sys.stderr)


def _trackers(args: argparse.Namespace) -> list[ScoredTracker]:
    settings = node_settings(args)
    stored: list[ScoredTracker] = [_result_files(text, args.results) for text in args.results]
    if args.recorded is not None:
        stored.append(Recorded(topic=args.recorded or None))
    names = args.tracker or ([] if stored else [settings.tracker])
    if not names and (args.starts or args.reverse or args.jitter or args.frame_ms or args.mode == RESETS):
        raise ValueError("boxes that are already made cannot be run another way: give --tracker too")
    if not names and args.recorded is None and args.mode == REAL_TIME:
        raise ValueError("result files hold no times, so they cannot be scored in real time")
    live = [Live.named(name, settings) for name in dict.fromkeys(names)]
    if args.against is not None:
        if len(live) != 1 or live[0].baseline:
            raise ValueError("--against compares weights in one tracker: give one --tracker, rgbt or ramct")
        live.append(live[0].with_weights(args.against))
    return [*live, *stored]


def _result_files(text: str, texts: list[str]) -> ResultFiles:
    name, equals, rest = text.partition("=")
    if equals and not Path(text).exists():
        return ResultFiles(name, Path(rest).expanduser())
    path = Path(text).resolve()
    unnamed = path.stem.lower() in (*BENCHMARKS, "boxes", "baseline")
    unnamed |= [Path(each).resolve().name for each in texts].count(path.name) > 1
    return ResultFiles(path.parent.name if unnamed else path.stem if path.is_file() else path.name, Path(text))


def _jobs(args: argparse.Namespace, tracks: bool) -> int:
    if args.jobs is not None:
        if args.jobs < 1:
            raise ValueError(f"--jobs must be at least 1, not {args.jobs}")
        return args.jobs
    # In real time a tracker that is slowed by its neighbours would score less.
    alone = not tracks or (args.mode == REAL_TIME and not args.frame_ms)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return 1 if alone else min(cores, _MOST_DEFAULT_JOBS)
