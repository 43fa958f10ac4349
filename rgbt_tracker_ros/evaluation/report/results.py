"""The results of an evaluation, as JSON and as tables."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from tabulate import tabulate

from rgbt_tracker_ros.evaluation.metrics.evidence import Comparison, interval_text
from rgbt_tracker_ros.evaluation.metrics.measures import NORMALISED_ERRORS, OVERLAPS, error_thresholds
from rgbt_tracker_ros.evaluation.metrics.scores import Group, Scores
from rgbt_tracker_ros.evaluation.protocol import Rules
from rgbt_tracker_ros.evaluation.runner.outcome import Failure
from rgbt_tracker_ros.schema import flatten

FORMAT_VERSION = 1
_SEQUENCES_IN_TERMINAL = 12
_DETAILS = ("sequences", "attributes")
# Each figure's heading, decimals and greatest value, in the order of the columns.
_COLUMNS = {
    "precision": ("precision", 1, 100),
    "normalised_precision": ("norm. precision", 1, 100),
    "success": ("success", 1, 100),
    "inclusive_precision": ("inclusive MPR", 1, 100),
    "inclusive_success": ("inclusive MSR", 1, 100),
    "accuracy": ("accuracy", 3, 1),
    "robustness": ("robustness", 2, math.inf),
    "failures": ("failures", 0, math.inf),
    "eao": ("EAO", 3, 1),
    "sure": ("sure %", 1, 100),
    "misled": ("misled %", 1, 100),
    "false_alarms": ("false alarms %", 1, 100),
    "skipped": ("skipped %", 1, 100),
    "milliseconds": ("ms", 2, math.inf),
    "p99_milliseconds": ("p99 ms", 2, math.inf),
    "fps": ("FPS", 0, math.inf),
}

INTERVALS = "± is a 95% interval, and so is a range in brackets. ±? has too few frames to give one."

Rows = list[list[str]]  # the first row is the headings


@dataclass(frozen=True)
class Results:
    setup: Mapping[str, Any]
    groups: Sequence[Group]
    failures: Sequence[Failure]

    @property
    def notes(self) -> list[str]:
        outcomes = [outcome for group in self.groups for each in group.outcomes.values() for outcome in each]
        return [f"{outcome.tracker} on {outcome.sequence}: {note}" for outcome in outcomes for note in outcome.notes]

    @cached_property
    def comparisons(self) -> dict[Group, dict[tuple[str, str], Comparison]]:
        """The first tracker against each other one. Two that were made alike differ only by chance."""
        found: dict[Group, dict[tuple[str, str], Comparison]] = {}
        for group in self.groups:
            (first, *others), made = group.scores, self.setup["trackers"]
            found[group] = {
                (first, other): replace(group.compare(first, other), identical=_same(made[first], made[other]))
                for other in others
            }
        return found

    def findings(self, group: Group) -> list[str]:
        """In words: the verdicts, and who made the labels."""
        verdicts = [f"{own} against {other}: {each}" for (own, other), each in self.comparisons[group].items()]
        models = [f"The labels are model-labelled, by {name}, and may be wrong." for name in group.label_models]
        return [*verdicts, *models, INTERVALS]

    def as_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            **self.setup,
            "results": [_json_of(group, tracker) for group in self.groups for tracker in group.scores],
            "comparisons": [
                {"benchmark": group.benchmark, "tracker": own, "against": other, **each.as_json()}
                for group, pairs in self.comparisons.items()
                for (own, other), each in pairs.items()
            ],
            "failures": [asdict(failure) for failure in self.failures],
            "notes": self.notes,
        }

    def as_text(self) -> str:
        blocks = []
        for group in self.groups:
            blocks.append(f"{group.title}\n{_aligned(summary_rows(group))}")
            if 2 < len(rows := detail_rows(group, "sequences")) <= _SEQUENCES_IN_TERMINAL + 1:
                blocks.append(_aligned(rows))
            blocks.append("\n".join(map(printable, self.findings(group))))
        return "\n\n".join(blocks)


def _same(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Weights count by their hashes, whatever their files are called."""
    own, other = (
        {name: value for name, value in flatten(each).items() if not name.endswith("weights")}
        for each in (first, second)
    )
    return own == other


def heading(figure: str, rules: Rules) -> str:
    if figure == "precision":
        return f"{'MPR' if rules.maximum else 'precision'} ({rules.pixels:g} px)"
    return "MSR" if figure == "success" and rules.maximum else _COLUMNS[figure][0]


def summary_rows(group: Group) -> Rows:
    """A row for each tracker. One that lacks some sequences says so, since its figures cannot be compared."""
    figures = _present(group.scores.values(), _COLUMNS)
    total = len({name for scores in group.scores.values() for name in scores.sequences})
    rows = [["tracker", "cameras", "sequences", "frames", *(heading(figure, group.rules) for figure in figures)]]
    for tracker, scores in group.scores.items():
        count = str(total) if scores.count == total else f"{scores.count} of {total}"
        cameras = " or ".join(group.cameras(tracker)) or "-"
        rows.append([tracker, cameras, count, str(scores.frames), *(_cell(scores, figure) for figure in figures)])
    return rows


def detail_rows(group: Group, kind: str) -> Rows:
    """A row for each of the "sequences" or "attributes", with each tracker's main figures."""
    parts: dict[str, Mapping[str, Scores]] = {name: getattr(scores, kind) for name, scores in group.scores.items()}
    figures = _present(group.scores.values(), ("precision", "success", "accuracy", "failures"))
    columns = [(tracker, figure) for tracker in parts for figure in figures]
    prefixes = {tracker: f"{tracker} " if len(parts) > 1 else "" for tracker in parts}
    rows = [[kind[:-1], "frames", *(prefixes[tracker] + heading(figure, group.rules) for tracker, figure in columns)]]
    for name in dict.fromkeys(name for part in parts.values() for name in part):
        count = max(part[name].count for part in parts.values() if name in part)
        label = f"{name} ({count})" if kind == "attributes" else name
        frames = max(part[name].frames for part in parts.values() if name in part)
        rows.append([label, str(frames), *(_cell(parts[tracker].get(name), figure) for tracker, figure in columns)])
    return rows


def printable(text: str) -> str:
    """Names come from files, and may hold a terminal's control codes."""
    return "".join(character if character.isprintable() else "?" for character in text)


def _present(scores: Iterable[Scores], figures: Iterable[str]) -> list[str]:
    known = {figure for each in scores for figure in each.figures}
    return [figure for figure in figures if figure in known]


def _cell(scores: Scores | None, figure: str) -> str:
    if not scores or figure not in scores.figures:
        return "-"
    (_, decimals, greatest), value = _COLUMNS[figure], scores.figures[figure]
    if figure not in scores.margins:
        return f"{value:.{decimals}f}" + " ±?" * (figure != "failures")
    return f"{value:.{decimals}f} {interval_text(value, scores.margins[figure], 0, greatest, decimals)}"


def _aligned(rows: Rows) -> str:
    cells, sides = [map(printable, row) for row in rows], ["left", *["right"] * (len(rows[0]) - 1)]
    return tabulate(cells, tablefmt="plain", colalign=sides, disable_numparse=True)


def _evidence(scores: Scores) -> dict[str, Any]:
    return {"frames": scores.frames, "sequences": scores.count, "margins": scores.margins}


def _json_of(group: Group, tracker: str) -> dict[str, Any]:
    scores = group.scores[tracker]
    frames = {outcome.sequence: len(outcome.absent) for outcome in group.outcomes[tracker]}
    entry: dict[str, Any] = {
        "benchmark": group.benchmark,
        "protocol": group.mode,
        "tracker": tracker,
        "cameras": group.cameras(tracker),
        "scores": scores.figures,
        "sequences": {name: {"frames": frames[name], **each.figures} for name, each in scores.sequences.items()},
        "attributes": {name: {"sequences": each.count, **each.figures} for name, each in scores.attributes.items()},
        "model_labelled_by": group.label_models,
        "evidence": {
            "overall": _evidence(scores),
            **{kind: {name: _evidence(each) for name, each in getattr(scores, kind).items()} for kind in _DETAILS},
        },
    }
    if scores.curves:
        thresholds = (OVERLAPS, error_thresholds(group.rules), NORMALISED_ERRORS)
        entry["curves"] = {
            name: {"thresholds": values.round(4).tolist(), "shares": getattr(scores.curves, name).round(6).tolist()}
            for name, values in zip(("success", "precision", "normalised_precision"), thresholds, strict=True)
        }
    return entry
