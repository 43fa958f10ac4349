"""RAMCT's filter: Algorithms 1 and 2. docs/ramct.md derives the steps; the symbols here are its."""

import torch
from torch import Tensor

from rgbt_tracker_ros.tracking.common_settings import SolverSettings
from rgbt_tracker_ros.tracking.step.filters import tikhonov
from rgbt_tracker_ros.tracking.step.filters.fourier import Grid, inner, real_inner
from rgbt_tracker_ros.tracking.step.sampling import blend, outer
from rgbt_tracker_ros.tracking.step.state import State

_FIRST_PASSES = 10
_NOISE_RATE = 0.05
_CONTEXT_SIDES = ((1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0))


class MaskedFilter:
    """A filter confined to the target and held close to its past.

    `target` is (..., 2), width and height in cells; `mask` is (..., 1, cells, cells). In the state, `filter` is the
    spectrum of the masked filter u, which detects, and `solver_stats` holds the fields of `Convergence`.
    """

    def __init__(self, grid: Grid, settings: SolverSettings) -> None:
        self._grid, self._settings = grid, settings
        self._chooses_weight = settings.discrepancy and settings.tikhonov_weight > 0
        if self._chooses_weight:
            self._candidates = tikhonov.candidate_weights(grid, settings.tikhonov_weight)
        self._sides = grid.constant(torch.tensor(_CONTEXT_SIDES))

    def start(self, features: Tensor, label: Tensor, target: Tensor, mask: Tensor) -> State:
        blank = features.new_zeros(*features.shape[:-3], self._grid.cells, self._grid.cells)
        state = {"template": features, "filter": torch.zeros_like(features), "masked": blank, "slow": blank}
        if self._chooses_weight:
            state["noise"] = torch.zeros_like(target[..., :1])
        # There is no past to stay close to: each pass takes the last as its prior.
        for _ in range(_FIRST_PASSES):
            state |= self.solve(state, label, target, mask, first=True)
        return state

    def learn(self, state: State, features: Tensor, rate: Tensor) -> State:
        return {"template": blend(state["template"], features, rate)}

    def solve(self, state: State, label: Tensor, target: Tensor, mask: Tensor, first: bool = False) -> State:
        grid, settings = self._grid, self._settings
        template, previous = state["template"], state["filter"]
        ones = torch.ones_like(target[..., :1])
        changes, weight = {}, settings.tikhonov_weight * ones
        if self._chooses_weight and not first:
            weight, changes["noise"] = self._choose_weight(state, label)
        smoothing = weight[..., None, None, None] * grid.roughness
        damping = smoothing + (settings.coupling + settings.ridge)
        samples = [template, *self._context_samples(template, target)]
        gains = tikhonov.gains(samples, damping)
        held, pull = previous * (smoothing / damping), settings.coupling / damping
        anchor, shrink = self._step_b(state, target, mask, first)

        # Past the tolerance, `running` is 0 and the iterations that remain change nothing.
        masked, aim, multiplier = state["masked"], previous, None
        penalty, running, stats = settings.penalty * ones, ones, None
        iterations = settings.iterations if settings.online_strategy else 1
        for count in range(1, iterations + 1):
            free_spectrum = tikhonov.solve(samples, gains, label, held + aim * pull)
            free = grid.spatial(free_spectrum)
            before, masked = masked, anchor + shrink * (free if multiplier is None else free + multiplier)
            gap = free - masked
            gap_norm, change = _norm(gap), gap * penalty[..., None, None]
            if multiplier is not None:
                change = change - settings.multiplier_decay * multiplier
            if settings.tolerance or count == iterations:
                misfit = grid.energy(inner(template, free_spectrum) - label)
                loss = (misfit + grid.energy((free_spectrum - previous) * smoothing.sqrt()))[..., None] + gap_norm**2
                relative_change = _norm(masked - before) / _norm(masked).clamp_min(1e-12)
                latest = torch.cat([loss, _norm(change), relative_change, count * ones], -1)
                if stats is not None:
                    masked, latest = blend(before, masked, running[..., 0]), blend(stats, latest, running[..., 0])
                stats, running = latest, running * (relative_change >= settings.tolerance)
            if count < iterations:
                multiplier = change if multiplier is None else multiplier + change
                penalty = (penalty + settings.penalty_growth * gap_norm).clamp_max(settings.max_penalty)
                aim = grid.spectrum(masked - multiplier)

        # |u - s|^2 + zeta |s - s0|^2 at the new slow filter is this share of |u - s0|^2.
        memory = 0.0 if first else settings.slow_inertia / (1 + settings.slow_inertia)
        novelty = masked - state["slow"]
        assert stats is not None
        return changes | {
            "filter": grid.spectrum(masked),
            "masked": masked,
            "slow": masked - memory * novelty,
            "solver_stats": torch.cat([stats[..., :1] + memory * _norm(novelty) ** 2, stats[..., 1:], weight], -1),
        }

    def _step_b(self, state: State, target: Tensor, mask: Tensor, first: bool) -> tuple[Tensor, Tensor]:
        """u = anchor + shrink (w + v)."""
        settings = self._settings
        slow_weight, inertia = (0.0, 0.0) if first else (settings.slow_weight, settings.inertia)
        along_x, along_y = ((2 * self._grid.offsets / target[..., None]) ** 2).split(1, -2)
        spatial_weights = settings.spatial_weight * (along_x + along_y.transpose(-1, -2)).unsqueeze(-3)
        shrink = (mask if settings.mask else 1) / (spatial_weights + (settings.fidelity + slow_weight + inertia))
        anchor = state["slow"] * (slow_weight * shrink)
        if inertia:
            anchor = anchor + state["masked"] * (inertia * shrink)
        return anchor, shrink * settings.fidelity

    def _context_samples(self, template: Tensor, target: Tensor) -> list[Tensor]:
        """The four patches beside the target, each moved to the centre."""
        if not self._settings.context_weight:
            return []
        grid, samples = self._grid, []
        features = grid.spatial(template) * self._settings.context_weight**0.5
        for side in range(len(_CONTEXT_SIDES)):
            place = self._sides[side] * target
            inside = ((grid.offsets - place[..., None]).abs() <= target[..., None] / 2).to(features.dtype)
            samples.append(grid.shifted(grid.spectrum(features * outer(inside).unsqueeze(-3)), place))
        return samples

    def _choose_weight(self, state: State, label: Tensor) -> tuple[Tensor, Tensor]:
        """Lambda by the discrepancy principle, and the noise: the running mean of the nominal lambda's residual."""
        settings, template, noise = self._settings, state["template"], state["noise"]
        power, predicted = real_inner(template, template), inner(template, state["filter"])
        residuals = tikhonov.residual_norms(
            self._grid, power, predicted, label, self._candidates, settings.coupling, settings.ridge
        )
        nominal = residuals.narrow(-1, len(self._candidates) // 2, 1)
        noise = torch.where(noise > 0, noise + _NOISE_RATE * (nominal - noise), nominal)
        return tikhonov.discrepancy_root(self._candidates, residuals, settings.discrepancy_factor * noise), noise


def _norm(filters: Tensor) -> Tensor:
    """(..., 1) of (..., channels, cells, cells)."""
    return (filters * filters).flatten(-3).sum(-1, keepdim=True).sqrt()
