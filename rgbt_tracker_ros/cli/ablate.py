"""Measure what each part of a tracker contributes, by scoring it with that part switched on or off.

example:
  rgbt-tracker ablate ground_sequences air_sequences --starts 4 1 --tracker ramct
"""

import argparse
from pathlib import Path

from rgbt_tracker_ros.cli.options import add_source_options, add_tracker_options, node_settings, source_options
from rgbt_tracker_ros.data.sources import find_recordings
from rgbt_tracker_ros.evaluation.evaluate import evaluate_alike
from rgbt_tracker_ros.evaluation.experiments.ablation import variants
from rgbt_tracker_ros.evaluation.protocol import Protocol
from rgbt_tracker_ros.evaluation.report.markdown import markdown_table
from rgbt_tracker_ros.evaluation.runner.trackers import Live


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suites", nargs="+", type=Path, metavar="SUITE", help="labelled sequences, or folders of them")
    parser.add_argument(
        "--starts", nargs="+", type=int, default=[1], metavar="N", help="runs of each sequence, for all suites or each"
    )
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="processes; default: 1")
    add_tracker_options(parser)
    add_source_options(parser, truth=True)


def run(args: argparse.Namespace) -> int:
    if len(args.starts) not in (1, len(args.suites)):
        raise ValueError(f"--starts has {len(args.starts)} values for {len(args.suites)} suites")
    settings = node_settings(args)
    protocols = [Protocol(starts=starts) for starts in args.starts] * len(args.suites)
    suites = [find_recordings(suite, source_options(args, settings)) for suite in args.suites]
    trackers = [Live(name, variant) for name, variant in variants(settings).items()]
    groups = [evaluate_alike(suite, trackers, how, args.jobs) for suite, how in zip(suites, protocols, strict=False)]
    headings = [f"{suite.resolve().name} {figure}" for suite in args.suites for figure in ("precision", "success")]
    rows = [[settings.tracker, *headings, "ms"]]
    for tracker in trackers:
        scores = [group.scores[tracker.name] for group in groups]
        figures = [f"{figure:.1f}" for each in scores for figure in (each.precision, each.success)]
        rows.append([tracker.name, *figures, f"{scores[0].milliseconds:.1f}"])
    print(markdown_table(rows))
    return 0
