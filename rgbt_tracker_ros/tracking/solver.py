"""RAMCT's filter: Algorithms 1 and 2. docs/ramct.md derives the steps; the symbols here are its."""

from collections.abc import Callable

import torch
from torch import Tensor

from rgbt_tracker_ros.tracking import tikhonov
from rgbt_tracker_ros.tracking.fourier import Grid, blend_, inner
from rgbt_tracker_ros.tracking.settings import SolverSettings

_FIRST_PASSES = 10
_NOISE_RATE = 0.05


class MaskedFilter:
    """A filter confined to the target and held close to its past.

    Its state changes only in place, so that `learn` can be replayed as a CUDA graph.
    spectrum: the masked filter u, which detects.
    figures: the fields of `Convergence`, in order.
    """

    def __init__(self, grid: Grid, channels: int, settings: SolverSettings) -> None:
        self._grid, self._settings = grid, settings
        self.spectrum = grid.zeros(channels)
        self.figures = grid.window.new_zeros(5)
        self._masked = grid.window.new_zeros(channels, grid.cells, grid.cells)
        self._slow = torch.zeros_like(self._masked)
        self._label = grid.zeros()
        self._spatial_weights = torch.zeros_like(grid.window)
        self._context_shifts = grid.zeros(4, 1)
        self._context_windows = grid.window.new_zeros(4, 1, grid.cells, grid.cells)
        self._noise = grid.window.new_zeros(())
        self._weight = grid.window.new_full((), settings.tikhonov_weight)
        self._penalty = grid.window.new_full((), settings.penalty)
        self._chooses_weight = settings.discrepancy and settings.tikhonov_weight > 0
        if self._chooses_weight:
            self._candidates = tikhonov.candidate_weights(grid, settings.tikhonov_weight)
        self.features = grid.zeros(channels)

    def start(self, features: Tensor, label: Tensor, target: tuple[float, float], mask: Tensor) -> None:
        """Fit the first sample of a target that is `target` (width, height) cells large."""
        grid, (width, height) = self._grid, target
        self._label.copy_(label)
        distance = (2 * grid.offsets / width) ** 2 + (2 * grid.offsets[:, None] / height) ** 2
        self._spatial_weights.copy_(self._settings.spatial_weight * distance)
        for side, (x, y) in enumerate([(width, 0), (-width, 0), (0, height), (0, -height)]):
            self._context_shifts[side] = grid.shift(grid.window.new_tensor([x, y]))
            inside_x, inside_y = (grid.offsets - x).abs() <= width / 2, (grid.offsets - y).abs() <= height / 2
            self._context_windows[side] = inside_y[:, None] & inside_x
        for state in (self.spectrum, self._masked, self._slow, self._noise):
            state.zero_()
        self.features.copy_(features)
        # There is no past to stay close to: each pass takes the last as its prior.
        for _ in range(_FIRST_PASSES):
            self._fit(features, mask, self._settings.iterations, 0.0, first=True)

    def learn(self, features: Tensor, rate: Tensor) -> None:
        blend_(self.features, features, rate)

    def refit(self, mask: Tensor) -> None:
        self._fit(self.features, mask, self._settings.iterations, self._settings.tolerance, first=False)

    def _fit(self, features: Tensor, mask: Tensor, iterations: int, tolerance: float, first: bool) -> None:
        grid, settings = self._grid, self._settings
        power = inner(features, features).real
        weight = self._choose_weight(features, power) if self._chooses_weight and not first else self._weight
        smoothing = weight * grid.roughness
        damping = smoothing + (settings.coupling + settings.ridge)
        step_a = self._step_a(features, power, damping)

        slow_weight, inertia = (0.0, 0.0) if first else (settings.slow_weight, settings.inertia)
        shrink = (mask if settings.mask else 1) / (self._spatial_weights + (settings.fidelity + slow_weight + inertia))
        anchor = slow_weight * self._slow
        if inertia:
            anchor.add_(self._masked, alpha=inertia)
        anchor.mul_(shrink)
        shrink = shrink * settings.fidelity

        held = self.spectrum * (smoothing / damping)
        pull = (settings.coupling / damping).to(features.dtype)
        masked, penalty = self._masked, self._penalty
        multiplier = torch.zeros_like(masked)
        aim = self.spectrum
        count = 0
        while True:
            free_spectrum = step_a(torch.addcmul(held, aim, pull))
            free = grid.spatial(free_spectrum)
            before, masked = masked, torch.addcmul(anchor, free + multiplier, shrink)
            gap = free - masked
            gap_norm = torch.linalg.vector_norm(gap)
            multiplier_change = (gap * penalty).sub_(multiplier, alpha=settings.multiplier_decay)
            count += 1
            if count == iterations or not settings.online_strategy:
                break
            if tolerance and _relative_change(before, masked) < tolerance:
                break
            multiplier += multiplier_change
            penalty = penalty.add(gap_norm, alpha=settings.penalty_growth).clamp_max(settings.max_penalty)
            aim = torch.fft.rfft2(masked - multiplier)

        # |u - s|^2 + zeta |s - s0|^2 at the new slow filter is this share of |u - s0|^2.
        memory = 0.0 if first else settings.slow_inertia / (1 + settings.slow_inertia)
        loss = (
            grid.energy(inner(features, free_spectrum) - self._label)
            + grid.energy((free_spectrum - self.spectrum) * smoothing.sqrt())
            + gap_norm.square()
            + memory * torch.dist(masked, self._slow).square()
        )
        change = torch.linalg.vector_norm(multiplier_change)
        figures = [loss, change, _relative_change(before, masked), loss.new_full((), count), weight]
        torch.stack(figures, out=self.figures)
        self._slow.lerp_(masked, 1 - memory)
        self._masked.copy_(masked)
        self.spectrum.copy_(torch.fft.rfft2(masked))

    def _step_a(self, features: Tensor, power: Tensor, damping: Tensor) -> Callable[[Tensor], Tensor]:
        """The Tikhonov solve, as a function of its prior."""
        if not self._settings.context_weight:
            gain = (damping + power).reciprocal()
            return lambda prior: tikhonov.solve(features, self._label, prior, gain)
        patches = torch.fft.rfft2(self._grid.spatial(features) * self._context_windows) * self._context_shifts
        samples = torch.cat([features[None], patches * self._settings.context_weight**0.5])
        labels = torch.cat([self._label[None], self._grid.zeros(len(patches))])
        gains = tikhonov.sample_gains(samples, damping)
        return lambda prior: tikhonov.solve_samples(samples, labels, prior, gains)

    def _choose_weight(self, features: Tensor, power: Tensor) -> Tensor:
        """The discrepancy principle. Noise is the running mean of the residual at the nominal lambda."""
        settings, predicted = self._settings, inner(features, self.spectrum)
        residuals = tikhonov.residual_norms(
            self._grid, power, predicted, self._label, self._candidates, settings.coupling, settings.ridge
        )
        self._noise.lerp_(residuals[len(residuals) // 2], torch.where(self._noise > 0, _NOISE_RATE, 1.0))
        return tikhonov.discrepancy_root(self._candidates, residuals, settings.discrepancy_factor * self._noise)


def _relative_change(before: Tensor, after: Tensor) -> Tensor:
    return torch.dist(before, after) / torch.linalg.vector_norm(after).clamp_min(1e-12)
