"""The results as one HTML page that needs no network and runs no script."""

import base64
import json
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.evaluation import vot
from rgbt_tracker_ros.evaluation.measures import NORMALISED_ERRORS, OVERLAPS, error_thresholds
from rgbt_tracker_ros.evaluation.outcome import Moment, Outcome
from rgbt_tracker_ros.evaluation.plots import COLOURS, Line, plot
from rgbt_tracker_ros.evaluation.protocol import RESETS, STARTS
from rgbt_tracker_ros.evaluation.results import Results, Rows, detail_rows, heading, summary_rows
from rgbt_tracker_ros.evaluation.run import NO_STATE, STATES, Event, Run
from rgbt_tracker_ros.evaluation.scores import Group

_WITH_PICTURES = 40  # sequences of a group, from the worst, so that a whole benchmark's page stays a few megabytes
_OPEN = 3
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def render_report(results: Results) -> str:
    colours = {name: COLOURS[index % len(COLOURS)] for index, name in enumerate(results.setup["trackers"])}
    failures = [f"{failure.tracker} on {failure.sequence}: {failure.cause}" for failure in results.failures]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            f"<title>Tracking evaluation</title><style>{Path(__file__).with_suffix('.css').read_text()}</style>",
            "</head><body><h1>Tracking evaluation</h1>",
            _notice("Not scored, and left out of every figure below", failures),
            _notice("Warnings", results.notes),
            *(_section(group, colours) for group in results.groups),
            "<h2>Settings</h2><details><summary>Protocol, trackers and weights</summary>",
            f"<pre>{escape(json.dumps(results.setup, indent=2))}</pre></details></body></html>\n",
        ]
    )


def _notice(title: str, items: Iterable[str]) -> str:
    listed = "".join(f"<li>{escape(item)}</li>" for item in items)
    return f"<aside><strong>{title}</strong><ul>{listed}</ul></aside>" if listed else ""


def _section(group: Group, colours: Mapping[str, str]) -> str:
    plots = _eao_plot(group, colours) if group.mode == RESETS else _curve_plots(group, colours)
    parts = [f"<h2>{escape(group.title)}</h2>", _table(summary_rows(group)), f'<div class="row">{plots}</div>']
    if len(attributes := detail_rows(group, "attributes")) > 1:
        parts += ["<h3>Attributes</h3>", _table(attributes)]
    parts += ["<h3>Sequences</h3>", _table(detail_rows(group, "sequences")), "<h3>Over time, worst first</h3>"]
    if any(outcome.moments for outcomes in group.outcomes.values() for outcome in outcomes):
        parts.append('<p>Pictures show the <span class="label">label</span> and the <span class="box">box</span>.</p>')
    if group.mode == STARTS:
        parts.append("<p>Each plot is of the run from the first start.</p>")
    by_sequence: dict[str, list[Outcome]] = {}
    for outcome in (outcome for outcomes in group.outcomes.values() for outcome in outcomes):
        by_sequence.setdefault(outcome.sequence, []).append(outcome)
    for rank, name in enumerate(sorted(by_sequence, key=lambda name: _mean_overlap(by_sequence[name][0]))):
        body = "".join(_over_time(outcome, rank < _WITH_PICTURES) for outcome in by_sequence[name])
        parts.append(f"<details{' open' * (rank < _OPEN)}><summary>{escape(name)}</summary>{body}</details>")
    return f"<section>{''.join(parts)}</section>"


def _mean_overlap(outcome: Outcome) -> float:
    return float(np.nanmean([run.overlap for run in outcome.runs]))


def _table(rows: Rows) -> str:
    head = "".join(f"<th>{escape(cell)}</th>" for cell in rows[0])
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows[1:])
    return f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def _curve_plots(group: Group, colours: Mapping[str, str]) -> str:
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
        plots.append(plot(named, x_label, lines, marks=[group.rules.pixels] if figure == "precision" else []))
    return "".join(plots)


def _eao_plot(group: Group, colours: Mapping[str, str]) -> str:
    lines, lengths = [], {}
    for name, outcomes in group.outcomes.items():
        curve = vot.expected_overlaps([outcome.runs[0] for outcome in outcomes])
        label = f"{name} {group.scores[name].figures['eao']:.3f}"
        lines.append(Line(label, np.arange(1, len(curve) + 1), curve, colours[name]))
        lengths.update({outcome.sequence: len(outcome.absent) for outcome in outcomes})
    typical = vot.typical_lengths(list(lengths.values()))
    return plot("Expected overlap; EAO is its mean between the marks", "frames", lines, (720, 280), typical)


def _over_time(outcome: Outcome, pictures: bool) -> str:
    run = outcome.runs[0]
    frames = np.arange(len(run.overlap))
    lines = [Line("overlap", frames, run.overlap, COLOURS[0])]
    if not np.isnan(run.confidence).all():
        lines.append(Line("confidence", frames, run.confidence, COLOURS[4]))
    moments = outcome.moments if pictures else ()
    marks = np.flatnonzero(run.events == Event.FAILURE) if outcome.mode == RESETS else [m.frame for m in moments]
    chart = plot(outcome.tracker, "frame", lines, (1080, 150), list(marks))
    return f'{chart}<div class="row moments">{"".join(_picture(moment, run) for moment in moments)}</div>'


def _picture(moment: Moment, run: Run) -> str:
    frame = moment.frame
    caption = f"frame {frame}: overlap {run.overlap[frame]:.2f}"
    if not np.isnan(run.confidence[frame]):
        caption += f", confidence {run.confidence[frame]:.2f}"
    if run.states[frame] != NO_STATE:
        caption += f", {STATES[run.states[frame]].value}"
    source = f"data:image/jpeg;base64,{base64.b64encode(moment.jpeg).decode()}"
    return f'<figure><img alt="frame {frame}" src="{source}"><figcaption>{caption}</figcaption></figure>'
