"""The box network's training loop. It checkpoints between rounds, when no scene is under way."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import torch
from torch import nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.tracking.registry import TRACKERS, TrackerSettings, build_step
from rgbt_tracker_ros.tracking.step.boxes.box_network import BoxNetwork
from rgbt_tracker_ros.tracking.step.filters.feature_network import FeatureNetwork
from rgbt_tracker_ros.training.boxes.box_recipe import BoxRecipe
from rgbt_tracker_ros.training.boxes.loss import Outcome
from rgbt_tracker_ros.training.boxes.rollout import Rollout, SceneMaker
from rgbt_tracker_ros.training.checkpoint import Checkpoint
from rgbt_tracker_ros.training.distributed import ProcessGroup
from rgbt_tracker_ros.training.features.feature_loop import CHECKPOINT_SECONDS, check_finite
from rgbt_tracker_ros.training.optimiser import Soap
from rgbt_tracker_ros.training.rig.rig_recipe import RigRecipe
from rgbt_tracker_ros.training.run_folder import CHECKPOINT_NAME, CURVES_NAME

# Whose filter leads in each batch of thermal scenes, by turns.
_THERMAL_TRACKERS = ("ramct", "ramct", "rgbt")
_LONG_EVERY, _SHORT_FRAMES = {"rgb": 4, "thermal": 2}, 5
_MAX_GRADIENT = 5.0
_HELD_OUT_BATCH = 16


class BoxLoop:
    def __init__(
        self,
        network: BoxNetwork,
        features: FeatureNetwork,
        recipe: BoxRecipe | RigRecipe,
        state: Checkpoint,
        out: Path,
        processes: ProcessGroup,
        cameras: Sequence[str] = CAMERAS,
        memory: float = 0.0,
        thermal_trackers: Sequence[str] = _THERMAL_TRACKERS,
    ) -> None:
        """`cameras` are those of a batch's two halves. Each step pulls the weights back to their start by `memory`."""
        self._cameras, self._memory, self._thermal_trackers = cameras, memory, thermal_trackers
        self._network, self._recipe, self._state, self._out, self._processes = network, recipe, state, out, processes
        schedule, self._settings = recipe.schedule, TrackerSettings()
        if schedule.batch % (2 * processes.size):
            raise ValueError(
                f"schedule.batch, {schedule.batch}, must be a multiple of twice the {processes.size} processes"
            )
        self._steps = {name: build_step(name, self._settings, processes.device, features, network) for name in TRACKERS}
        # The first layers are as good as they get, and their large maps would take most of the time.
        for frozen in (network.trunk.stem, network.trunk.stages[0]):
            frozen.requires_grad_(False)
        trunk = [parameter for parameter in network.trunk.parameters() if parameter.requires_grad]
        head = [parameter for name, parameter in network.named_parameters() if not name.startswith("trunk.")]
        self._parameters = head + trunk
        self._starts = [parameter.detach().clone() for parameter in self._parameters]
        self._optimiser = Soap(head, schedule.learning_rate, schedule.weight_decay)
        self._optimiser.add_param_group({"params": trunk, "weight_decay": 0.0})
        self._saved_at = time.monotonic()
        if state.model:
            state.restore(network, self._optimiser)

    def run(self, taught: SceneMaker, held_out: SceneMaker, seed: int) -> None:
        state, schedule, leads = self._state, self._recipe.schedule, self._processes.leads
        done = state.step // schedule.steps_per_round
        with ExitStack() as cleanup:
            if leads:
                curves = cleanup.enter_context(SummaryWriter(str(self._out / CURVES_NAME), purge_step=state.step + 1))
                if not state.scores:
                    self._validate(held_out, curves)
            rounds = range(done + 1, schedule.rounds + 1)
            bar = tqdm(rounds, "Training", schedule.rounds, initial=done, unit="round", disable=None if leads else True)
            for number in cleanup.enter_context(bar):
                figures = self._round(taught, seed, number)
                if not leads:
                    continue
                for name, value in figures.items():
                    curves.add_scalar(name, value, state.step)
                if number % self._recipe.checks.interval == 0 or number == schedule.rounds:
                    self._validate(held_out, curves)
                    bar.set_postfix_str(f"held-out overlap {state.scores[-1]:.1f}", refresh=False)
        if leads:
            self._save()

    def pull_back(self, share: float) -> None:
        """Move the weights that share of the way to where the run began, also if it was resumed."""
        for parameter, start in zip(self._parameters, self._starts, strict=True):
            parameter.data.lerp_(start, share)

    def _round(self, scenes: SceneMaker, seed: int, number: int) -> dict[str, float]:
        """The mean of each figure over the round's steps."""
        schedule, processes = self._recipe.schedule, self._processes
        seeds = [(seed, row) for row in range(processes.rank, schedule.batch // 2, processes.size)]
        batches = [
            [self._outcomes(scenes, number * schedule.batches + batch, place, seeds) for place in range(2)]
            for batch in range(schedule.batches)
        ]
        steps = [self._step(streams) for _ in range(schedule.frames) for streams in batches]
        return {name: sum(figures[name] for figures in steps) / len(steps) for name in steps[0]}

    def _outcomes(
        self, scenes: SceneMaker, batch: int, place: int, seeds: Sequence[tuple[int, int]]
    ) -> Iterator[Outcome]:
        """One for each frame of a round, from one long scene a row or from several short ones.

        Long scenes show what happens slowly, but their frames are much alike. Short ones teach more in the same time.
        """
        frames, camera = self._recipe.schedule.frames, self._cameras[place]
        name = "rgbt" if camera == "rgb" else self._thermal_trackers[batch % len(self._thermal_trackers)]
        long = batch % _LONG_EVERY[camera] == place
        length = frames if long else min(frames, _SHORT_FRAMES)
        for first in range(0, frames, length):
            own = [(*seed, batch, place, first) for seed in seeds]
            rollout = Rollout(self._steps[name], getattr(self._settings, name), camera, scenes, own, length)
            for _ in range(min(length, frames - first)):
                yield rollout.advance()

    def _step(self, streams: Sequence[Iterator[Outcome]]) -> dict[str, float]:
        self._optimiser.zero_grad()
        rows = []
        for outcome in map(next, streams):
            (outcome.loss / len(streams)).backward()
            rows.append(torch.stack([outcome.loss, *outcome.terms.values()]).detach())
        names = ["loss/total", *(f"loss/{name}" for name in outcome.terms)]
        gradients = [parameter.grad for parameter in self._parameters if parameter.grad is not None]
        parts = [torch.stack(rows).mean(0), *gradients]
        if self._processes.size > 1:
            means = self._processes.mean(torch.cat([part.flatten() for part in parts])).split(
                [each.numel() for each in parts]
            )
            for part, mean in zip(parts, means, strict=True):
                part.copy_(mean.view(part.shape))
        figures = dict(zip(names, parts[0].tolist(), strict=True))
        figures["optimiser/gradient"] = float(nn.utils.clip_grad_norm_(self._parameters, _MAX_GRADIENT))
        check_finite(figures, self._state.step)

        schedule, due = self._recipe.schedule, time.monotonic() - self._saved_at > CHECKPOINT_SECONDS
        # The last round's weights have just proved sound, so a divergence never replaces a good checkpoint.
        if due and self._processes.leads and self._state.step % schedule.steps_per_round == 0:
            self._save()
        rate = figures["optimiser/learning_rate"] = schedule.rate(self._state.step)
        for group, share in zip(self._optimiser.param_groups, (1.0, schedule.trunk_rate_share), strict=True):
            group["lr"] = share * rate
        self._optimiser.step()
        if self._memory:
            self.pull_back(self._memory)
        self._state.step += 1
        return figures

    @torch.no_grad()
    def _validate(self, scenes: SceneMaker, curves: SummaryWriter) -> None:
        """The mean IoU in percent, over the frames in which the target can be seen."""
        pairs = self._recipe.checks.scenes // 2
        seeds = [(0, row) for row in range(pairs)]
        outcomes = [
            outcome
            for batch, first in enumerate(range(0, pairs, _HELD_OUT_BATCH))
            for place in range(2)
            for outcome in self._outcomes(scenes, batch, place, seeds[first : first + _HELD_OUT_BATCH])
        ]
        overlaps, presence = (
            torch.cat([each.overlaps for each in outcomes]),
            torch.cat([each.presence for each in outcomes]),
        )
        self._state.scores.append(float(100 * (overlaps * presence).sum() / presence.sum().clamp_min(1)))
        curves.add_scalar("held_out/overlap", self._state.scores[-1], self._state.step)
        curves.flush()
        self._saved_at = -math.inf

    def _save(self) -> None:
        self._state.capture(self._network, self._optimiser)
        self._state.save(self._out / CHECKPOINT_NAME)
        self._saved_at = time.monotonic()
