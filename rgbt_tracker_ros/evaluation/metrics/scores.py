"""Outcomes summed up: for each benchmark and tracker, overall, by sequence and by attribute."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rgbt_tracker_ros.evaluation.metrics import vot
from rgbt_tracker_ros.evaluation.metrics.measures import Curves, curves_of, mean_curves
from rgbt_tracker_ros.evaluation.protocol import ONE_PASS, REAL_TIME, RESETS, RULES, Rules
from rgbt_tracker_ros.evaluation.runner.outcome import Outcome
from rgbt_tracker_ros.evaluation.runner.trajectory import NO_STATE, Event
from rgbt_tracker_ros.tracking.result import TrackState


@dataclass(frozen=True, eq=False)
class Scores:
    """figures: by name; which there are depends on the protocol. count: of sequences."""

    figures: Mapping[str, float]
    count: int
    curves: Curves | None = None
    sequences: Mapping[str, Scores] = field(default_factory=dict)
    attributes: Mapping[str, Scores] = field(default_factory=dict)

    @property
    def success(self) -> float:
        return self.figures.get("success", math.nan)

    @property
    def precision(self) -> float:
        return self.figures.get("precision", math.nan)

    @property
    def normalised_precision(self) -> float:
        return self.figures.get("normalised_precision", math.nan)

    @property
    def milliseconds(self) -> float:
        return self.figures.get("milliseconds", math.nan)


@dataclass(frozen=True, eq=False)
class Group:
    """What can be compared: one benchmark under one protocol. `outcomes` and `scores` are by tracker."""

    benchmark: str
    mode: str
    outcomes: Mapping[str, Sequence[Outcome]]
    scores: Mapping[str, Scores]

    @property
    def rules(self) -> Rules:
        return RULES[self.benchmark]

    @property
    def title(self) -> str:
        ways = {ONE_PASS: "one pass", RESETS: "with resets", REAL_TIME: "in real time"}
        return f"{self.rules.title}, {ways.get(self.mode, 'from several starts')}"


def group_outcomes(outcomes: Iterable[Outcome]) -> list[Group]:
    grouped: dict[tuple[str, str], dict[str, list[Outcome]]] = {}
    for outcome in outcomes:
        grouped.setdefault((outcome.benchmark, outcome.mode), {}).setdefault(outcome.tracker, []).append(outcome)
    return [
        Group(benchmark, mode, trackers, {name: _detailed(members) for name, members in trackers.items()})
        for (benchmark, mode), trackers in grouped.items()
    ]


def _detailed(outcomes: Sequence[Outcome]) -> Scores:
    attributes = {}
    for name in sorted({name for outcome in outcomes for name in outcome.attributes}):
        members = [outcome for outcome in outcomes if name in outcome.attributes]
        attributes[name] = _accuracy(members, [outcome.attributes[name] for outcome in members])
    sequences = {outcome.sequence: _overall([outcome]) for outcome in outcomes}
    return replace(_overall(outcomes), sequences=sequences, attributes=attributes)


def _accuracy(outcomes: Sequence[Outcome], frames: Sequence[np.ndarray]) -> Scores:
    """Runs are averaged within a sequence, and then the sequences."""
    rules = RULES[outcomes[0].benchmark]
    if outcomes[0].mode == RESETS:
        return Scores(vot.accuracy_and_robustness([outcome.runs[0] for outcome in outcomes], frames), len(outcomes))
    each = [
        mean_curves([curves_of(run, rules, chosen) for run in outcome.runs])
        for outcome, chosen in zip(outcomes, frames, strict=True)
    ]
    curves = mean_curves(each, rules.pooled)
    return Scores(curves.figures(rules) if curves else {}, len(outcomes), curves)


def _overall(outcomes: Sequence[Outcome]) -> Scores:
    everything = [np.ones(len(outcome.absent), bool) for outcome in outcomes]
    scores = _accuracy(outcomes, everything)
    figures, mode = dict(scores.figures), outcomes[0].mode
    runs = [(run, outcome.absent) for outcome in outcomes for run in outcome.runs]
    if mode == RESETS:
        figures["eao"] = vot.expected_average_overlap([run for run, _ in runs])
    elif outcomes[0].inclusive:
        other = _accuracy([replace(outcome, runs=outcome.inclusive) for outcome in outcomes], everything)
        figures.update(inclusive_precision=other.precision, inclusive_success=other.success)
    judged = [run.is_in(TrackState.TRACKING)[absent & (run.states != NO_STATE)] for run, absent in runs]
    if len(alarms := np.concatenate(judged)):
        figures["false_alarms"] = 100 * float(alarms.mean())
    skipped = np.concatenate([run.events[run.covered] == Event.SKIPPED for run, _ in runs])
    if mode == REAL_TIME or (mode != RESETS and skipped.any()):
        figures["skipped"] = 100 * float(skipped.mean())
    seconds = np.concatenate([run.seconds[~np.isnan(run.seconds)] for run, _ in runs])
    if seconds.sum() > 0:
        figures["milliseconds"] = 1000 * float(seconds.mean())
        figures["p99_milliseconds"] = 1000 * float(np.percentile(seconds, 99))
        figures["fps"] = 1 / float(seconds.mean())
    return replace(scores, figures=figures)
