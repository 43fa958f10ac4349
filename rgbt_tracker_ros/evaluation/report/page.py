"""The results as one HTML page that needs no network and runs no script."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from rgbt_tracker_ros.evaluation.metrics import vot
from rgbt_tracker_ros.evaluation.metrics.measures import NORMALISED_ERRORS, OVERLAPS, error_thresholds
from rgbt_tracker_ros.evaluation.metrics.scores import Group
from rgbt_tracker_ros.evaluation.protocol import RESETS, STARTS
from rgbt_tracker_ros.evaluation.report.plots import COLOURS, Line, Plot
from rgbt_tracker_ros.evaluation.report.results import Results, detail_rows, heading, summary_rows
from rgbt_tracker_ros.evaluation.runner.outcome import Outcome
from rgbt_tracker_ros.evaluation.runner.trajectory import NO_STATE, STATES, Event, Run

_WITH_PICTURES = 40  # sequences of a group, from the worst, so that a whole benchmark's page stays a few megabytes


def render_report(results: Results) -> str:
    colours = {name: COLOURS[index % len(COLOURS)] for index, name in enumerate(results.setup["trackers"])}
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return (
        templates.get_template("page.html")
        .render(
            failures=[f"{failure.tracker} on {failure.sequence}: {failure.cause}" for failure in results.failures],
            notes=results.notes,
            sections=[_section(group, colours) | {"findings": results.findings(group)} for group in results.groups],
            setup=json.dumps(results.setup, indent=2),
        )
        .lstrip()
    )


def _section(group: Group, colours: Mapping[str, str]) -> dict[str, Any]:
    by_sequence: dict[str, list[Outcome]] = {}
    for outcome in (outcome for outcomes in group.outcomes.values() for outcome in outcomes):
        by_sequence.setdefault(outcome.sequence, []).append(outcome)
    worst_first = sorted(by_sequence, key=lambda name: _mean_overlap(by_sequence[name][0]))
    return {
        "title": group.title,
        "summary": summary_rows(group),
        "plots": [_eao_plot(group, colours)] if group.mode == RESETS else _curve_plots(group, colours),
        "attributes": detail_rows(group, "attributes"),
        "sequences": detail_rows(group, "sequences"),
        "has_pictures": any(outcome.worst_frames for outcomes in by_sequence.values() for outcome in outcomes),
        "has_starts": group.mode == STARTS,
        "over_time": {
            name: [_over_time(outcome, rank < _WITH_PICTURES) for outcome in by_sequence[name]]
            for rank, name in enumerate(worst_first)
        },
    }


def _mean_overlap(outcome: Outcome) -> float:
    return float(np.nanmean([run.overlap for run in outcome.runs]))


def _curve_plots(group: Group, colours: Mapping[str, str]) -> list[Plot]:
    kinds = (
        ("success", "Success", "overlap threshold", OVERLAPS),
        ("precision", "Precision", "centre error threshold, pixels", error_thresholds(group.rules)),
        ("normalised_precision", "Normalised precision", "centre error threshold, target sizes", NORMALISED_ERRORS),
    )
    plots = []
    for figure, title, x_label, thresholds in kinds:
        ranked = sorted(group.scores.items(), key=lambda item: -item[1].figures[figure])
        lines = [
            Line(f"{name} {scores.figures[figure]:.1f}", thresholds, getattr(scores.curves, figure), colours[name])
            for name, scores in ranked
        ]
        named = f"{title}: {heading(figure, group.rules)}" if group.rules.maximum and figure != kinds[2][0] else title
        plots.append(Plot(named, x_label, lines, marks=[group.rules.pixels] if figure == "precision" else []))
    return plots


def _eao_plot(group: Group, colours: Mapping[str, str]) -> Plot:
    lines, lengths = [], {}
    for name, outcomes in group.outcomes.items():
        curve = vot.expected_overlaps([outcome.runs[0] for outcome in outcomes])
        label = f"{name} {group.scores[name].figures['eao']:.3f}"
        lines.append(Line(label, np.arange(1, len(curve) + 1), curve, colours[name]))
        lengths.update({outcome.sequence: len(outcome.absent) for outcome in outcomes})
    typical = vot.typical_lengths(list(lengths.values()))
    return Plot("Expected overlap; EAO is its mean between the marks", "frames", lines, (720, 280), typical)


def _over_time(outcome: Outcome, pictures: bool) -> tuple[Plot, list[tuple[str, str]]]:
    run = outcome.runs[0]
    frames = np.arange(len(run.overlap))
    lines = [Line("overlap", frames, run.overlap, COLOURS[0])]
    if not np.isnan(run.confidence).all():
        lines.append(Line("confidence", frames, run.confidence, COLOURS[4]))
    shown = outcome.worst_frames if pictures else ()
    marks = np.flatnonzero(run.events == Event.FAILURE) if outcome.mode == RESETS else [each.frame for each in shown]
    plot = Plot(outcome.tracker, "frame", lines, (1080, 150), list(marks))
    return plot, [(_caption(run, each.frame), base64.b64encode(each.jpeg).decode()) for each in shown]


def _caption(run: Run, frame: int) -> str:
    caption = f"frame {frame}: overlap {run.overlap[frame]:.2f}"
    if not np.isnan(run.confidence[frame]):
        caption += f", confidence {run.confidence[frame]:.2f}"
    return caption if run.states[frame] == NO_STATE else f"{caption}, {STATES[run.states[frame]].value}"
