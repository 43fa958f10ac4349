"""Hide the target and break each camera in labelled recordings, and see how the tracker copes.

example:
  rgbt-tracker stress labelled_sequences --starts 4 --trials 10
"""

import argparse
from pathlib import Path

from rgbt_tracker_ros.cli.options import add_source_options, add_tracker_options, node_settings, source_options
from rgbt_tracker_ros.data.sources import find_recordings
from rgbt_tracker_ros.evaluation.experiments import reliability
from rgbt_tracker_ros.evaluation.protocol import Protocol
from rgbt_tracker_ros.evaluation.report.markdown import markdown_table

_MAX_TRIALS = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE", help="anything labelled that eval reads")
    parser.add_argument("--starts", type=int, default=1, metavar="N", help="runs of each sequence, as in eval")
    parser.add_argument("--trials", type=int, default=10, metavar="N", help="hidings in each sequence; default: 10")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the hidings")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="processes; default: 1")
    add_tracker_options(parser)
    add_source_options(parser, truth=True)


def run(args: argparse.Namespace) -> int:
    if not 1 <= args.trials <= _MAX_TRIALS:
        raise ValueError(f"--trials must be 1 to {_MAX_TRIALS}, not {args.trials}")
    settings, protocol = node_settings(args), Protocol(starts=args.starts, seed=args.seed)
    recordings = find_recordings(args.sources, source_options(args, settings))
    runs = reliability.runs_of(recordings, settings, protocol, args.jobs)
    print(markdown_table(reliability.state_rows(runs)), markdown_table(reliability.calibration_rows(runs)), sep="\n\n")
    print(f"\n{markdown_table(reliability.hiding_rows(recordings, settings, args.trials, args.seed))}", flush=True)
    if settings.tracker == "rgbt" and (paired := [each for each in recordings if len(each.cameras) == 2]):
        print(f"\n{markdown_table(reliability.fault_rows(paired, settings, protocol, args.jobs))}", flush=True)
        print(f"\n{markdown_table(reliability.spoilt_rows(paired, settings, max(args.starts, 1), args.seed))}")
    return 0
