"""Outcomes summed up: for each benchmark and tracker, overall, by sequence and by attribute."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rgbt_tracker_ros.evaluation.metrics import evidence, vot
from rgbt_tracker_ros.evaluation.metrics.measures import Curves, curves_of, mean_curves
from rgbt_tracker_ros.evaluation.protocol import ONE_PASS, REAL_TIME, RESETS, RULES, Rules
from rgbt_tracker_ros.evaluation.runner.outcome import Outcome
from rgbt_tracker_ros.evaluation.runner.trajectory import NO_STATE, Event
from rgbt_tracker_ros.tracking.result import TrackState

_ON_TARGET, _OFF_TARGET = 0.5, 0.1  # IoU


@dataclass(frozen=True, eq=False)
class Scores:
    """figures: by name; which there are depends on the protocol. count: of sequences. frames: those scored.

    margins: half of each figure's 95% interval, where the frames are enough to give one.
    """

    figures: Mapping[str, float]
    count: int
    curves: Curves | None = None
    sequences: Mapping[str, Scores] = field(default_factory=dict)
    attributes: Mapping[str, Scores] = field(default_factory=dict)
    frames: int = 0
    margins: Mapping[str, float] = field(default_factory=dict)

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

    @property
    def label_models(self) -> list[str]:
        return sorted({outcome.label_model for each in self.outcomes.values() for outcome in each} - {""})

    def cameras(self, tracker: str) -> list[str]:
        """Each set of them that it saw in any sequence."""
        return sorted({outcome.cameras for outcome in self.outcomes[tracker]} - {""})

    def compare(self, tracker: str, other: str) -> evidence.Comparison:
        """By success, or by EAO with resets, on the frames on which both were scored."""
        theirs = {outcome.sequence: outcome for outcome in self.outcomes[other]}
        pairs = [(own, theirs[own.sequence]) for own in self.outcomes[tracker] if own.sequence in theirs]
        pairs = [(own, their) for own, their in pairs if (own.scored & their.scored).any()]
        figure, shared = (
            "eao" if self.mode == RESETS else "success",
            [own.scored & their.scored for own, their in pairs],
        )

        def gain(frames: evidence.Selection) -> float:
            own, their = (_overall({pairs[i][side]: each for i, each in frames.items()}) for side in (0, 1))
            return own.figures.get(figure, math.nan) - their.figures.get(figure, math.nan)

        parts = evidence.Parts(shared, whole_sequences=self.mode == RESETS)
        whole = gain(dict(enumerate(shared))) if pairs else math.nan
        margin = parts.margin([gain(each) for each in parts.leaving_out()])
        return evidence.Comparison(figure, whole, margin, sum(int(each.sum()) for each in shared), len(pairs))


def group_outcomes(outcomes: Iterable[Outcome]) -> list[Group]:
    grouped: dict[tuple[str, str], dict[str, list[Outcome]]] = {}
    for outcome in outcomes:
        grouped.setdefault((outcome.benchmark, outcome.mode), {}).setdefault(outcome.tracker, []).append(outcome)
    return [
        Group(benchmark, mode, trackers, {name: _detailed(members) for name, members in trackers.items()})
        for (benchmark, mode), trackers in grouped.items()
    ]


_Chosen = Mapping[Outcome, np.ndarray]  # which frames of each count


def _detailed(outcomes: Sequence[Outcome]) -> Scores:
    attributes = {
        name: _with_evidence(_accuracy, {each: each.attributes[name] for each in outcomes if name in each.attributes})
        for name in sorted({name for outcome in outcomes for name in outcome.attributes})
    }
    everything = {outcome: np.ones(len(outcome.absent), bool) for outcome in outcomes}
    sequences = {each.sequence: _with_evidence(_overall, {each: frames}) for each, frames in everything.items()}
    return replace(_with_evidence(_overall, everything), sequences=sequences, attributes=attributes)


def _with_evidence(measure: Callable[[_Chosen], Scores], chosen: _Chosen) -> Scores:
    outcomes, scores = list(chosen), measure(chosen)
    scored = [outcome.scored & frames for outcome, frames in chosen.items()]
    parts = evidence.Parts(scored, whole_sequences=outcomes[0].mode == RESETS)
    rests = [
        measure({outcomes[index]: frames & chosen[outcomes[index]] for index, frames in rest.items()}).figures
        for rest in parts.leaving_out(unscored=True)
    ]
    margins = {name: parts.margin([rest.get(name, math.nan) for rest in rests]) for name in scores.figures}
    known = {name: margin for name, margin in margins.items() if math.isfinite(margin) and name != "failures"}
    return replace(scores, frames=sum(int(each.sum()) for each in scored), margins=known)


def _accuracy(chosen: _Chosen) -> Scores:
    """Runs are averaged within a sequence, and then the sequences."""
    first = next(iter(chosen))
    rules = RULES[first.benchmark]
    if first.mode == RESETS:
        runs = [outcome.runs[0] for outcome in chosen]
        return Scores(vot.accuracy_and_robustness(runs, list(chosen.values())), len(chosen))
    each = [mean_curves([curves_of(run, rules, frames) for run in outcome.runs]) for outcome, frames in chosen.items()]
    curves = mean_curves(each, rules.pooled)
    return Scores(curves.figures(rules) if curves else {}, len(chosen), curves)


def _overall(chosen: _Chosen) -> Scores:
    scores, first = _accuracy(chosen), next(iter(chosen))
    figures, mode = dict(scores.figures), first.mode
    runs = [(run, outcome.absent, frames) for outcome, frames in chosen.items() for run in outcome.runs]
    if mode == RESETS:
        figures["eao"] = vot.expected_average_overlap([run for run, _, _ in runs])
    elif first.inclusive:
        other = _accuracy({replace(outcome, runs=outcome.inclusive): frames for outcome, frames in chosen.items()})
        figures.update(inclusive_precision=other.precision, inclusive_success=other.success)
    judged = [run.is_in(TrackState.TRACKING)[absent & own & (run.states != NO_STATE)] for run, absent, own in runs]
    if len(alarms := np.concatenate(judged)):
        figures["false_alarms"] = 100 * float(alarms.mean())
    figures |= _honesty(chosen)
    skipped = np.concatenate([run.events[run.covered & own] == Event.SKIPPED for run, _, own in runs])
    if len(skipped) and (mode == REAL_TIME or (mode != RESETS and skipped.any())):
        figures["skipped"] = 100 * float(skipped.mean())
    seconds = np.concatenate([run.seconds[own & ~np.isnan(run.seconds)] for run, _, own in runs])
    if seconds.sum() > 0:
        figures["milliseconds"] = 1000 * float(seconds.mean())
        figures["p99_milliseconds"] = 1000 * float(np.percentile(seconds, 99))
        if first.cameras:  # A recorded box's time is a delay, whose inverse is no rate.
            figures["fps"] = 1 / float(seconds.mean())
    return replace(scores, figures=figures)


def _honesty(chosen: _Chosen) -> dict[str, float]:
    """Sure: how many frames on the target are TRACKING. Misled: how many TRACKING frames are off it."""
    judged = [
        (run, frames & (run.states != NO_STATE) & (run.events != Event.START))
        for outcome, frames in chosen.items()
        for run in outcome.runs
    ]
    overlap = np.concatenate([run.overlap[frames] for run, frames in judged])
    tracking = np.concatenate([run.is_in(TrackState.TRACKING)[frames] for run, frames in judged])
    shares = {"sure": tracking[overlap >= _ON_TARGET], "misled": overlap[tracking & ~np.isnan(overlap)] < _OFF_TARGET}
    return {name: 100 * float(each.mean()) for name, each in shares.items() if len(each)}
