"""The time offset: the delay at which the two cameras see the same changes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rgbt_tracker_ros.rig.alignment.edges import shrunk, size_of
from rgbt_tracker_ros.rig.alignment.refinement import Overlap

_PIXELS = 128
_CHANGE_SECONDS = 0.2  # what changes more slowly counts as still
_KERNEL_REACH = 30  # steps of the offset, each a tenth of the kernel's width
_RESAMPLINGS = 200
_BLOCK_SECONDS = 0.25  # stretches this long count as independent evidence


@dataclass(frozen=True)
class Delay:
    """offset: seconds to add to thermal times. spread: 90% of resampled estimates are within it.

    prominence: the correlation at `offset`, in standard deviations of that at wrong offsets.
    """

    offset: float
    spread: float
    prominence: float


def interval(times: np.ndarray) -> float:
    """Seconds between frames."""
    return max(float(np.median(np.diff(times))), 1e-3) if len(times) > 1 else 1.0


def rough_offset(
    rgb: Sequence[np.ndarray], rgb_times: np.ndarray, thermal: Sequence[np.ndarray], times: np.ndarray, reach: float
) -> float:
    """The offset at which the pictures as a whole change most alike. It needs no homography."""
    span = max(interval(rgb_times), interval(times))
    rgb_activity, activity = _activity(rgb, rgb_times, span), _activity(thermal, times, span)
    offsets = np.linspace(-reach, reach, 201)
    scores = [activity @ np.interp(times + offset, rgb_times, rgb_activity, 0, 0) for offset in offsets]
    return float(offsets[np.argmax(scores)])


def _activity(images: Sequence[np.ndarray], times: np.ndarray, span: float) -> np.ndarray:
    """How much the picture changes over the `span` seconds around each frame, less its mean."""
    small = np.array([shrunk(image[::2, ::2], 80 / image.shape[1])[0].ravel() for image in images])
    small -= small.mean(1, keepdims=True)
    small /= small.std(1, keepdims=True) + 1e-6
    apart = max(round(span / interval(times)), 1)
    if len(times) <= apart:
        return np.zeros(len(times))
    change = np.abs(small[apart:] - small[:-apart]).mean(1)
    change = np.minimum(change, np.percentile(change, 95))
    return np.interp(times, (times[apart:] + times[:-apart]) / 2, change - change.mean())


class ChangeMatcher:
    """Correlates the moving edges of every RGB frame with those of every thermal frame."""

    def __init__(
        self,
        rgb: Sequence[np.ndarray],
        rgb_times: np.ndarray,
        thermal: Sequence[np.ndarray],
        times: np.ndarray,
        thermal_to_rgb: np.ndarray,
    ) -> None:
        overlap = Overlap(thermal_to_rgb, size_of(rgb[0]), size_of(thermal[0]), _PIXELS)
        window = max(_CHANGE_SECONDS, 1.5 * interval(rgb_times), 1.5 * interval(times))
        changes = _changes(overlap, "thermal", thermal, times, window)
        self._similarity = changes @ _changes(overlap, "rgb", rgb, rgb_times, window).T
        self._lags = rgb_times - times[:, None]
        self._width = 0.6 * min(interval(rgb_times), interval(times))
        self._blocks = np.unique((times - times[0]) // _BLOCK_SECONDS, return_inverse=True)[1]
        self._window = window

    def delay(self, reach: float) -> Delay:
        """The best offset within `reach` seconds of zero."""
        offsets, sums, weights = self._curves(reach)
        curve = sums.sum(0) / weights.sum(0).clip(1e-9) * self._support(offsets)
        best = int(curve.argmax())
        random = np.random.default_rng(0)
        draws = random.multinomial(len(sums), np.full(len(sums), 1 / len(sums)), _RESAMPLINGS)
        resampled = offsets[(draws @ sums / (draws @ weights).clip(1e-9) * self._support(offsets)).argmax(1)]
        wrong = self._similarity[np.abs(self._lags - offsets[best]) > self._window]
        noise = np.sqrt(np.mean(np.square(wrong))) / np.sqrt(len(sums)) if wrong.size else np.inf
        at_limit = best in (0, len(offsets) - 1)
        spread = np.inf if at_limit else np.percentile(np.abs(resampled - offsets[best]), 90)
        return Delay(float(offsets[best]), float(spread), float(curve[best] / (noise + 1e-12)))

    def _support(self, offsets: np.ndarray) -> np.ndarray:
        """Offsets at which few frames overlap are noisy, so a score grows with the root of their number."""
        inside = (self._lags[:, :1] - self._width <= offsets) & (offsets <= self._lags[:, -1:] + self._width)
        return np.sqrt(inside.mean(0))

    def _curves(self, reach: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Offsets (N,), and for each block of thermal frames the weighted similarity and the weight (blocks, N)."""
        step = max(self._width / 10, reach / 1000)
        count = int(reach / step)
        bins = np.round(self._lags / step).astype(int) + count + _KERNEL_REACH
        size = 2 * (count + _KERNEL_REACH) + 1
        near = (bins >= 0) & (bins < size)
        cells = (self._blocks[:, None] * size + bins)[near]
        kernel = np.exp(-0.5 * (np.arange(-_KERNEL_REACH, _KERNEL_REACH + 1) * step / self._width) ** 2)

        def smoothed(values: np.ndarray | None) -> np.ndarray:
            totals = np.bincount(cells, values, (self._blocks.max() + 1) * size).reshape(-1, size)
            return np.array([np.convolve(row, kernel, "valid") for row in totals])

        return np.arange(-count, count + 1) * step, smoothed(self._similarity[near]), smoothed(None)


def _changes(
    overlap: Overlap, camera: str, images: Sequence[np.ndarray], times: np.ndarray, window: float
) -> np.ndarray:
    """(frames, features): each frame's edges less those of its neighbours in time, at a like strength."""
    cover = overlap.cover()
    edges = np.array([(overlap.edges(camera, overlap.reduced(camera, image)) * cover).ravel() for image in images])
    neighbours = np.exp(-0.5 * ((times - times[:, None]) / (window / 2)) ** 2).astype(np.float32)
    neighbours[neighbours < 1e-6] = 0  # denormal numbers would slow the product
    edges -= neighbours / neighbours.sum(1, keepdims=True) @ edges
    strength = np.linalg.norm(edges, axis=1, keepdims=True)
    return edges / (strength + np.median(strength) + 1e-6)
