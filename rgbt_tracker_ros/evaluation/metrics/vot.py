"""The measures of VOT's experiment with resets: accuracy, robustness and expected average overlap (EAO)."""

from collections.abc import Sequence

import numpy as np

from rgbt_tracker_ros.evaluation.runner.trajectory import Event, Run, last_where

RESTART_AFTER = 5  # frames from a failure to the next start
BURN_IN = 10  # frames from a start that accuracy leaves out


def accuracy_and_robustness(runs: Sequence[Run], frames: Sequence[np.ndarray]) -> dict[str, float]:
    """Over each run's selected `frames`. Accuracy and robustness, the failures a sequence, weigh each by its length."""
    accuracies, failures, lengths = [], [], []
    for run, chosen in zip(runs, frames, strict=True):
        since_start = np.arange(len(run.events)) - last_where(run.events == Event.START)
        counted = chosen & (run.events == Event.TRACKED) & (since_start >= BURN_IN) & ~np.isnan(run.overlap)
        accuracies.append(run.overlap[counted].mean() if counted.any() else 0.0)
        failures.append(np.sum(chosen & (run.events == Event.FAILURE)))
        lengths.append(chosen.sum())
    return {
        "accuracy": float(np.average(accuracies, weights=lengths)),
        "robustness": float(np.average(failures, weights=lengths)),
        "failures": int(sum(failures)),
    }


def expected_overlaps(runs: Sequence[Run]) -> np.ndarray:
    """Entry n is the mean overlap to expect over the n frames after a start. It is NaN where no segment tells.

    A segment that ends in failure has no overlap from then on. One that ends with its sequence says nothing more.
    """
    longest = max(len(run.events) for run in runs)
    totals, counts = np.zeros(longest), np.zeros(longest)
    for run in runs:
        starts = np.flatnonzero(run.events == Event.START)
        for start, stop in zip(starts, [*starts[1:], len(run.events)], strict=True):
            overlap, events = run.overlap[start + 1 : stop], run.events[start + 1 : stop]
            overlap = overlap[(events == Event.TRACKED) & ~np.isnan(overlap)]
            if (events == Event.FAILURE).any():
                overlap = np.pad(overlap, (0, longest - 1 - len(overlap)))
            totals[1 : len(overlap) + 1] += overlap.cumsum() / np.arange(1, len(overlap) + 1)
            counts[1 : len(overlap) + 1] += 1
    totals[0] = counts[0] = 1
    return np.divide(totals, counts, out=np.full(longest, np.nan), where=counts > 0)


def typical_lengths(lengths: Sequence[int]) -> tuple[int, int]:
    """The interval around the commonest length that holds half of the lengths' estimated density."""
    values = np.array(lengths, float)
    if not (spread := values.std()):
        return lengths[0], lengths[0]
    # The plug-in bandwidth of a Gaussian kernel, from the curvature of a pilot estimate.
    pilot = (4 / (3 * len(values))) ** 0.4
    squares = ((values[:, None] - values) / spread) ** 2 / pilot
    curvature = np.mean(np.exp(-squares / 2) * (squares**2 - 6 * squares + 3)) / (np.sqrt(2 * np.pi) * pilot**2.5)
    bandwidth = spread * (len(values) * np.sqrt(4 * np.pi) * curvature) ** -0.2
    grid, density = np.arange(1, max(lengths) + 1), np.zeros(max(lengths))
    for value in values:
        density += np.exp(-(((grid - value) / bandwidth) ** 2) / 2)
    low = high = int(density.argmax())
    held, half = density[low], density.sum() / 2
    while held < half:
        if low > 0 and (high + 1 == len(density) or density[low - 1] > density[high + 1]):
            low -= 1
            held += density[low]
        else:
            high += 1
            held += density[high]
    return low + 1, high + 1


def expected_average_overlap(runs: Sequence[Run]) -> float:
    low, high = typical_lengths([len(run.events) for run in runs])
    curve = expected_overlaps(runs)
    typical = curve[low - 1 : high]
    return float(np.nanmean(typical) if not np.isnan(typical).all() else curve[~np.isnan(curve)][-1])
