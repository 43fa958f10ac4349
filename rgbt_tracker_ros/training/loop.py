"""Training a network on batches that follow from their step: with checkpoints, curves, torchrun and CUDA."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from rgbt_tracker_ros.schema import Settings, setting
from rgbt_tracker_ros.training.checkpoint import Checkpoint
from rgbt_tracker_ros.training.distributed import ProcessGroup
from rgbt_tracker_ros.training.run_folder import CHECKPOINT_NAME, CURVES_NAME

_WARM_UP_STEPS, _FALLING_SHARE, _MAX_GRADIENT = 100, 0.5, 5.0
_SAVE_SECONDS, _CURVE_STEPS = 60.0, 20

Objective = Callable[[Any], tuple[Tensor, Mapping[str, Tensor]]]  # From a batch to its loss, and figures by name.


@dataclass(frozen=True)
class Schedule(Settings):
    steps: int = setting(100_000, "Steps of training", 0, 10**9)
    batch: int = setting(32, "Examples in a step, over all processes", 2, 4096)
    learning_rate: float = setting(3e-3, "The highest learning rate", 1e-9, 1e9)
    weight_decay: float = setting(0.02, "Pull of the weights towards 0", 0.0, 1.0)
    bfloat16: bool = setting(False, "Convolve in 16 bits, which is faster on CUDA and on CPUs with AVX-512 BF16")
    check_interval: int = setting(1000, "Steps between scores on held-out examples", 1, 10**9)
    check_batches: int = setting(64, "Batches of those", 1, 10**6)

    def share(self, step: int) -> float:
        """Of the highest rate. It warms up, holds, then falls to nothing."""
        return min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / self.steps) / _FALLING_SHARE)


@dataclass
class Loop:
    """`state.scores` gets the held-out figure `score`, in percent: at the start, and after each check."""

    network: nn.Module
    optimiser: torch.optim.Optimizer
    objective: Objective
    schedule: Schedule
    state: Checkpoint
    processes: ProcessGroup
    score: str

    def run(self, taught: Dataset, held_out: Dataset, folder: Path, workers: int = 0) -> None:
        """Each dataset gives a whole batch for a step's number."""
        state, schedule, leads = self.state, self.schedule, self.processes.leads
        rates = [group["lr"] for group in self.optimiser.param_groups]
        if state.model:
            state.restore(self.network, self.optimiser)
        batches = DataLoader(taught, None, sampler=range(state.step, schedule.steps), num_workers=workers)
        with ExitStack() as cleanup:
            cleanup.enter_context(torch.random.fork_rng(devices=[]))
            if leads:
                curves = cleanup.enter_context(SummaryWriter(str(folder / CURVES_NAME), purge_step=state.step + 1))
                if not state.scores:
                    self._check(held_out, curves)
            bar = tqdm(batches, "Training", schedule.steps, initial=state.step, disable=None if leads else True)
            saved_at = time.monotonic()
            for batch in cleanup.enter_context(bar):
                for group, rate in zip(self.optimiser.param_groups, rates, strict=True):
                    group["lr"] = rate * schedule.share(state.step)
                figures = self._step(batch)
                if not leads:
                    continue
                for name, value in figures.items() if state.step % _CURVE_STEPS == 0 else ():
                    curves.add_scalar(f"taught/{name}", value.item(), state.step)
                if checks := state.step % schedule.check_interval == 0 or state.step == schedule.steps:
                    self._check(held_out, curves)
                    bar.set_postfix_str(f"held-out {self.score} {state.scores[-1]:.1f}", refresh=False)
                if checks or time.monotonic() - saved_at > _SAVE_SECONDS:
                    state.capture(self.network, self.optimiser)
                    state.save(folder / CHECKPOINT_NAME)
                    saved_at = time.monotonic()
        self.network.eval()

    def _evaluate(self, batch: Any, seed: int) -> tuple[Tensor, Mapping[str, Tensor]]:
        device = self.processes.device
        torch.default_generator.manual_seed(seed)
        with torch.autocast(device.type, torch.bfloat16, self.schedule.bfloat16):
            return self.objective(type(batch)(*(torch.as_tensor(each).to(device) for each in batch)))

    def _step(self, batch: Any) -> Mapping[str, Tensor]:
        self.network.train()
        self.optimiser.zero_grad()
        loss, figures = self._evaluate(batch, self.state.step * self.processes.size + self.processes.rank)
        loss.backward()
        gradients = [each.grad for each in self.network.parameters() if each.grad is not None]
        mean = self.processes.mean(torch.cat([each.flatten() for each in gradients]))
        if not math.isfinite(length := float(mean.norm())):
            raise ValueError(f"the loss is not finite at step {self.state.step}: lower schedule.learning_rate")
        mean *= min(_MAX_GRADIENT / (length + 1e-9), 1)
        for gradient, part in zip(gradients, mean.split([each.numel() for each in gradients]), strict=True):
            gradient.copy_(part.view(gradient.shape))
        self.optimiser.step()
        self.state.step += 1
        return {"loss": loss, **figures}

    @torch.no_grad()
    def _check(self, held_out: Dataset, curves: SummaryWriter) -> None:
        self.network.eval()
        found = [self._evaluate(held_out[number], number)[1] for number in range(self.schedule.check_batches)]
        means = {name: sum(float(each[name]) for each in found) / len(found) for name in found[0]}
        for name, value in means.items():
            curves.add_scalar(f"held_out/{name}", value, self.state.step)
        self.state.scores.append(100 * means[self.score])
