import numpy as np
import pytest
from scipy import stats

from rgbt_tracker_ros.evaluation.metrics.scores import group_outcomes
from rgbt_tracker_ros.evaluation.runner.outcome import Outcome
from rgbt_tracker_ros.evaluation.runner.trajectory import Run


def outcome(tracker, sequence, overlap):
    run = Run.empty(len(overlap))
    run.overlap[:], run.covered[:] = overlap, True
    run.error[:] = run.normalised_error[:] = 1 - overlap
    return Outcome(tracker, str(sequence), "generic", "one-pass", [run], np.zeros(0), np.zeros(len(overlap), bool), {})


def compared(first, second):
    named = [outcome(name, *each) for name, own in (("a", first), ("b", second)) for each in enumerate(own)]
    return group_outcomes(named)[0].compare("a", "b")


def wandering(random, frames):
    """Overlaps that stay high or low for about a second."""
    return 0.5 + 0.1 * np.convolve(random.normal(size=frames + 29), np.ones(30) / 30**0.5, "valid")


def test_over_sequences_the_interval_is_students():
    random = np.random.default_rng(0)
    scores = group_outcomes(outcome("a", n, np.full(40 + n, random.random())) for n in range(9))[0].scores["a"]
    values = [each.success for each in scores.sequences.values()]
    assert scores.margins["success"] == pytest.approx(stats.t.ppf(0.975, 8) * stats.sem(values))
    assert (scores.frames, scores.count) == (sum(range(40, 49)), 9)


def test_in_one_recording_chance_is_seldom_a_verdict_and_a_real_gain_is():
    random = np.random.default_rng(0)
    chance = [compared([wandering(random, 900)], [wandering(random, 900)]).verdict for _ in range(60)]
    assert chance.count("cannot tell") >= 55
    old = wandering(random, 900)
    new = old + 0.05 + random.normal(0, 0.02, 900)
    assert (compared([new], [old]).verdict, compared([old], [new]).verdict) == ("better", "worse")


def test_fourteen_labels_give_no_verdict_however_large_the_gap():
    labelled = np.where(np.arange(140) % 10, np.nan, 1.0)
    found = compared([0.9 * labelled], [0.2 * labelled])
    assert (found.verdict, found.frames, found.as_json()["margin"]) == ("cannot tell", 14, None)
    assert "+66.7 ±?, on 14 frames of 1 sequence." in str(found)


def test_only_frames_that_both_were_scored_on_count():
    late = np.r_[np.full(300, np.nan), np.full(300, 0.3)]
    found = compared([np.r_[np.ones(300), late[300:]]], [late])
    assert (found.gain, found.frames, found.verdict) == (0, 300, "cannot tell")
