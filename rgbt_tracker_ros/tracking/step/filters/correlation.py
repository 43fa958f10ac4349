"""The correlation filter of each target and camera: its response to a crop, and what it learns from one."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.step.filters import histogram
from rgbt_tracker_ros.tracking.step.filters.features import Crops, Features
from rgbt_tracker_ros.tracking.step.filters.fourier import Grid
from rgbt_tracker_ros.tracking.step.filters.ridge import RidgeFilter
from rgbt_tracker_ros.tracking.step.filters.solver import MaskedFilter
from rgbt_tracker_ros.tracking.step.sampling import blend, cell_centres, outer, resample, tents, unit
from rgbt_tracker_ros.tracking.step.state import Controls, State

_FIRST_PEAK_SHARE = 0.7  # The first frame matches itself better than any later one will.
_PEAK_RATE, _RELIABILITY_RATE, _HISTOGRAM_RATE = 0.06, 0.02, 0.06
# A cell's features reach past it, so a mask as large as the box would learn background.
_MASK_SHARE = 0.9
# An estimated mask with less of the box than this is more likely a poor estimate than a thin target.
_MIN_MASK_SHARE = 0.3


class Correlation(NamedTuple):
    """What the filters make of the crops. Each is (targets, cameras, ...).

    spectrum: that of the features.
    response: (cells, cells), over its usual peak, with lag 0 at index cells // 2.
    bins, likelihood: see `histogram`.
    """

    spectrum: Tensor
    response: Tensor
    bins: Tensor
    likelihood: Tensor


class CorrelationFilter:
    """Centres and sizes are (targets, cameras, 2), as shares of the crop."""

    def __init__(self, features: Features, grid: Grid, settings: CommonSettings) -> None:
        self.features, self.grid, self._label_width = features, grid, settings.label_width
        self._adapts_mask = settings.filter == "masked" and settings.solver.mask and settings.solver.adaptive_mask
        self._solver: RidgeFilter | MaskedFilter
        if settings.filter == "ridge":
            self._solver = RidgeFilter(grid, settings.ridge_weight)
        else:
            self._solver = MaskedFilter(grid, settings.solver)

    def start(self, crops: Crops, controls: Controls) -> State:
        """Learn the targets at the centres of `crops`."""
        grid, size = self.grid, controls.size
        spectrum = grid.spectrum(self.features(grid, crops))
        bins = histogram.bin_indices(crops, controls.exposure, self.features.stride)
        state = {"histograms": histogram.count(bins, torch.zeros_like(size), size, grid)}
        if self._adapts_mask:
            state["foreground"] = histogram.likelihood(state["histograms"], bins, grid.cells)
        if self.features.weigh_channels:
            state["reliability"] = spectrum.new_ones(spectrum.shape[:3])
        state |= self._solver.start(spectrum, *self._problem(state, size))
        peak = grid.response(state["filter"], spectrum).amax((-2, -1))
        return state | {"usual_peak": _FIRST_PEAK_SHARE * peak.expand(size.shape[:2])}

    def correlate(self, crops: Crops, controls: Controls, state: State) -> Correlation:
        grid = self.grid
        windowed = self.features(grid, crops)
        if self.features.weigh_channels:
            windowed = windowed * state["reliability"].sqrt()[..., None, None]
        spectrum = grid.spectrum(windowed)
        response = grid.response(state["filter"], spectrum) / state["usual_peak"].clamp_min(1e-3)[..., None, None]
        bins = histogram.bin_indices(crops, controls.exposure, self.features.stride)
        likelihood = histogram.likelihood(state["histograms"], bins, grid.cells)
        return Correlation(spectrum, response, bins, likelihood)

    def learn(
        self, state: State, seen: Correlation, centre: Tensor, counted: Tensor, peak: Tensor, rate: Tensor, gate: Tensor
    ) -> State:
        """What changes on seeing the target there, with the histograms `counted`. The rest is (targets, cameras)."""
        grid = self.grid
        centred = grid.shifted(seen.spectrum, self._own(centre) * grid.cells)
        filter_gate = gate.amax(1, keepdim=True) if self.features.joint else gate
        changes = self._solver.learn(state, centred, self._own(rate) * filter_gate)
        # While the filter learns fast, as it does at first, so does the rest.
        changes["histograms"] = blend(state["histograms"], counted, gate * rate.clamp_min(_HISTOGRAM_RATE))
        changes["usual_peak"] = state["usual_peak"] * (1 + gate * rate.clamp_min(_PEAK_RATE) * (peak.clamp(0.3, 2) - 1))
        if self._adapts_mask:
            weights = tents(centre[..., None] + cell_centres(grid.cells, centre), grid.cells)
            moved = resample(seen.likelihood.unsqueeze(2), weights).squeeze(2)
            changes["foreground"] = blend(state["foreground"], moved, gate)
        if self.features.weigh_channels:
            # A channel is as reliable as its filter matches, by cosine, the target that all channels found.
            match = (unit(centred.flatten(3), -1) * unit(state["filter"].flatten(3), -1)).sum(-1).clamp_min(0.01)
            relative = match / match.mean(-1, keepdim=True)
            changes["reliability"] = blend(state["reliability"], relative, _RELIABILITY_RATE * filter_gate)
        return changes

    def solve(self, state: State, size: Tensor) -> State:
        """The entries that change on solving the filters for what has been learnt."""
        return self._solver.solve(state, *self._problem(state, size))

    def _own(self, values: Tensor) -> Tensor:
        """Values that all cameras share, once for each filter."""
        return values[:, :1] if self.features.joint else values

    def _problem(self, state: State, size: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The label, the target's size in cells, and the mask."""
        grid = self.grid
        target = self._own(size) * grid.cells
        sigma = (self._label_width * (target[..., :1] * target[..., 1:]).sqrt()).clamp_min(0.5)
        reach = (_MASK_SHARE / 2 * target + 0.3).clamp_min(1.5)
        mask = outer((grid.offsets.abs() < reach[..., None]).to(size.dtype))
        if self._adapts_mask:
            foreground = state["foreground"].amax(1, keepdim=True) if self.features.joint else state["foreground"]
            centre_prior = outer((1 - (2 * grid.offsets / target[..., None]) ** 2).relu()).clamp(0.5, 0.9)
            estimate = (foreground + centre_prior > 1) * mask
            plausible = estimate.sum((-2, -1), keepdim=True) >= _MIN_MASK_SHARE * mask.sum((-2, -1), keepdim=True)
            mask = torch.where(plausible, functional.max_pool2d(estimate, 3, 1, 1) * mask, mask)
        return grid.label(sigma), target, mask.unsqueeze(-3)
