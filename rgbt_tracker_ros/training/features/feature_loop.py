"""The one training loop that every recipe runs."""

import math
import time
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.training.checkpoint import Checkpoint
from rgbt_tracker_ros.training.distributed import ProcessGroup
from rgbt_tracker_ros.training.examples.clip_cache import Clips
from rgbt_tracker_ros.training.examples.views import Batch, make_batch
from rgbt_tracker_ros.training.features import validation
from rgbt_tracker_ros.training.features.feature_recipe import Recipe
from rgbt_tracker_ros.training.features.objective import Objective
from rgbt_tracker_ros.training.optimiser import Soap
from rgbt_tracker_ros.training.run_folder import CHECKPOINT_NAME, CURVES_NAME

CHECKPOINT_SECONDS = 30
LOG_STEPS = 20
MAX_GRADIENT = 1.0


class TrainingStopped(ValueError):
    """The features collapsed, or the loss is not finite."""


class Batches(Dataset[Batch]):
    """This process's share of each step's batch. A step's examples do not depend on the number of processes."""

    def __init__(self, clips: Clips, recipe: Recipe, seed: int, processes: ProcessGroup) -> None:
        self._clips, self._views, self._seed, self._batch = clips, recipe.views, seed, recipe.schedule.batch
        if self._batch % processes.size:
            raise ValueError(f"schedule.batch, {self._batch}, must be a multiple of the {processes.size} processes")
        self._rows = range(processes.rank, self._batch, processes.size)
        self.steps_per_epoch = math.ceil(len(clips) / self._batch)

    def __getitem__(self, step: int) -> Batch:
        epoch, place = divmod(step, self.steps_per_epoch)
        order = np.random.default_rng((self._seed, epoch)).permutation(len(self._clips))
        chosen = [int(order[(place * self._batch + row) % len(order)]) for row in self._rows]
        return make_batch(self._clips, chosen, self._views, [(self._seed, step, row, 2) for row in self._rows])


class Loop:
    """Takes `objective` from `state` to the recipe's last step, keeping `state` and its file in `out` up to date."""

    def __init__(
        self, objective: Objective, recipe: Recipe, state: Checkpoint, out: Path, processes: ProcessGroup
    ) -> None:
        self._objective, self._recipe, self._state, self._out, self._processes = (
            objective,
            recipe,
            state,
            out,
            processes,
        )
        self._parameters = [parameter for parameter in objective.parameters() if parameter.requires_grad]
        kind = Soap if recipe.schedule.optimiser == "soap" else torch.optim.Adam
        self._optimiser = kind(
            self._parameters, lr=recipe.schedule.learning_rate, weight_decay=recipe.schedule.weight_decay
        )
        if state.model:
            state.restore(objective, self._optimiser)
        self._model: nn.Module = DistributedDataParallel(objective) if processes.size > 1 else objective
        self._saved_at = time.monotonic()

    def run(self, batches: Batches, held_out: Clips, workers: int = 0) -> None:
        state, leads = self._state, self._processes.leads
        steps = self._recipe.schedule.epochs * batches.steps_per_epoch
        if state.scores and state.step == steps:
            return
        loader = DataLoader(
            batches,
            batch_size=None,
            sampler=range(state.step, steps),
            num_workers=workers,
            pin_memory=self._processes.device.type == "cuda",
            worker_init_fn=_start_worker,
            multiprocessing_context="spawn" if workers else None,
        )
        with ExitStack() as cleanup:
            if leads:
                tests = list(validation.held_out_batches(held_out, self._recipe.checks.examples))
                # Points that a killed run logged after its last checkpoint are hidden.
                purge = state.step + 1 if state.scores else None
                curves = cleanup.enter_context(SummaryWriter(str(self._out / CURVES_NAME), purge_step=purge))
                if not state.scores:
                    self._validate(tests, held_out.cameras, curves)
            bar = tqdm(loader, "Training", steps, initial=state.step, unit="step", disable=None if leads else True)
            for batch in cleanup.enter_context(bar):
                figures = self._step(batch, self._recipe.schedule.rate(state.step, steps))
                if not leads:
                    continue
                if state.step % LOG_STEPS == 1:
                    for name, value in figures.items():
                        curves.add_scalar(name, value, state.step)
                if state.step % batches.steps_per_epoch == 0:
                    self._validate(tests, held_out.cameras, curves)
                    bar.set_postfix_str(f"held-out overlap {state.scores[-1]:.1f}", refresh=False)
        if leads:
            self._save()

    def _step(self, batch: Batch, rate: float) -> dict[str, float]:
        outcome = self._model(batch.to(self._processes.device))
        self._optimiser.zero_grad()
        outcome.loss.backward()
        gradient = nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT)

        figures = {"loss/total": outcome.loss, "optimiser/gradient": gradient}
        figures |= {f"loss/{name}": term for name, term in outcome.terms.items()}
        figures |= {f"energy/{camera}": energy for camera, energy in zip(CAMERAS, outcome.energies, strict=True)}
        # Averaged, so that every process reaches the same decision to stop.
        values = dict(
            zip(figures, self._processes.mean(torch.stack([*figures.values()]).detach()).tolist(), strict=True)
        )
        self._check(values)
        # Only now are these weights known to be sound, so a divergence never replaces a good checkpoint.
        if self._processes.leads and time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
            self._save()

        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        self._state.step += 1
        return values | {"optimiser/learning_rate": rate}

    def _check(self, figures: dict[str, float]) -> None:
        state = self._state
        check_finite(figures, state.step)
        state.energies = [figures[f"energy/{camera}"] for camera in CAMERAS]
        state.first_energies = state.first_energies or state.energies
        growths = [
            now / first if first else 1.0 for now, first in zip(state.energies, state.first_energies, strict=True)
        ]
        for camera, growth in zip(CAMERAS, growths, strict=True):
            # A camera is silenced as well by the other's growth as by its own fading.
            if (left := growth / max(*growths, 1.0)) < self._recipe.checks.collapse:
                raise TrainingStopped(
                    f"the {camera} features collapsed at step {state.step + 1}, to {left:.1e} of their first "
                    "strength. Consistency alone is met by a camera that says nothing: give loss.known_motion a "
                    "weight, or lower schedule.learning_rate"
                )

    def _validate(self, tests: list[Batch], cameras: set[str], curves: SummaryWriter) -> None:
        state, network = self._state, self._objective.network
        state.scores.append(validation.score(network, tests, cameras))
        if self._recipe.checks.keep == "last" or state.scores[-1] == max(state.scores):
            state.kept_epoch = len(state.scores) - 1
            state.kept = {name: tensor.clone() for name, tensor in network.state_dict().items()}
        curves.add_scalar("held_out/overlap", state.scores[-1], state.step)
        curves.add_image("held_out/responses", validation.picture(network, tests[0]), state.step)
        curves.flush()
        self._saved_at = -math.inf

    def _save(self) -> None:
        self._state.capture(self._objective, self._optimiser)
        self._state.save(self._out / CHECKPOINT_NAME)
        self._saved_at = time.monotonic()


def check_finite(figures: dict[str, float], step: int) -> None:
    if not all(map(math.isfinite, figures.values())):
        raise TrainingStopped(
            f"the loss or its gradient is not finite at step {step + 1}: lower schedule.learning_rate"
        )


def _start_worker(_: int) -> None:
    cv2.setNumThreads(1)
