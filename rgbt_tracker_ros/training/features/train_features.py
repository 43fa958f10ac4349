"""One training run, from recordings to a weights file and a verdict on it."""

import dataclasses
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from rgbt_tracker_ros import __version__
from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.tracking.step.filters.feature_network import FeatureNetwork
from rgbt_tracker_ros.training import run_folder
from rgbt_tracker_ros.training.checkpoint import Checkpoint
from rgbt_tracker_ros.training.distributed import ProcessGroup
from rgbt_tracker_ros.training.examples import clip_cache
from rgbt_tracker_ros.training.examples.clip_cache import Clips
from rgbt_tracker_ros.training.features import validation
from rgbt_tracker_ros.training.features.feature_loop import Batches, Loop
from rgbt_tracker_ros.training.features.feature_recipe import Recipe
from rgbt_tracker_ros.training.features.objective import Objective
from rgbt_tracker_ros.training.run_folder import WEIGHTS_NAME
from rgbt_tracker_ros.weights import store, weight_files

_VERDICT_FACTOR = 4

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunOptions:
    """What does not change the result.

    cache: where clips are kept between runs. Without it they go in the output folder until the run ends.
    workers: processes that compose examples; with 0, the training process does.
    """

    cache: Path | None = None
    workers: int = 0
    overwrite: bool = False


@dataclass(frozen=True)
class Result:
    """energy_ratio: thermal over RGB feature energy at the last step; None if there was no step."""

    weights: Path
    kept_epoch: int
    energy_ratio: float | None
    held_out: list[str]
    verdict: validation.Verdict


def train(
    recordings: Sequence[Recording],
    recipe: Recipe,
    out: Path,
    seed: int = 0,
    options: RunOptions | None = None,
    processes: ProcessGroup | None = None,
) -> Result:
    """Train into `out`, or go on with the same run there. Raises `TrainingStopped` if it goes wrong."""
    options, processes = options or RunOptions(), processes or ProcessGroup(torch.device("cpu"))
    if not 0 <= seed < 2**32 or options.workers < 0:
        raise ValueError(f"the seed must be 0 to 2**32 - 1 and workers 0 or more, not {seed} and {options.workers}")
    start = weight_files.resolve_weights(recipe.start) if recipe.start else None
    network = store.load_network(start) if start else store.untrained_network(seed, recipe.architecture)
    recipe = dataclasses.replace(recipe, architecture=network.architecture)
    identity = recipe.values() | {"seed": seed, "start": weight_files.weights_hash(start) if start else ""}

    def resume() -> tuple[Path, Checkpoint]:
        data = clip_cache.fingerprint([clip_cache.describe(recording) for recording in recordings])
        return run_folder.resume(out, identity | {"the data": data}, options.overwrite, [start] if start else [])

    work, state = processes.from_leader(resume)
    if state.scores and (work / WEIGHTS_NAME).is_file():
        return processes.from_leader(lambda: _result(run_folder.finish(work, out)))

    folder = options.cache or out / run_folder.CACHE_NAME
    taught, held_out = processes.in_turn(lambda: _prepare_clips(recordings, recipe, folder, processes.leads))
    if start and network.thermal is not None:
        for camera in set(CAMERAS) - taught.cameras:
            getattr(network, camera).requires_grad_(False)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed + 1)
        objective = Objective(network, recipe.loss, recipe.schedule.bfloat16)
    objective.to(processes.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    batches = Batches(taught, recipe, seed, processes)
    processes.from_leader(lambda: run_folder.begin(work, recipe, state))
    Loop(objective, recipe, state, work, processes).run(batches, held_out, options.workers)
    processes.from_leader(lambda: _save_weights(network, recipe, state, taught, held_out, work))
    result = processes.from_leader(lambda: _result(run_folder.finish(work, out)))
    if options.cache is None and processes.local_rank == 0:
        clip_cache.clear(folder)
    return result


def _prepare_clips(recordings: Sequence[Recording], recipe: Recipe, folder: Path, report: bool) -> tuple[Clips, Clips]:
    taught, held_out = clip_cache.split(clip_cache.cache_recordings(recordings, recipe.clips, folder, report))
    if recipe.data == "generated":
        taught = clip_cache.cache_scenes(recipe.clips, folder)
    for camera in sorted(set(CAMERAS) - taught.cameras) if report else ():
        fate = "keeps its starting weights" if recipe.start else "learns from the other camera's images"
        logger.warning("No training recording has a %s camera, so that CNN %s.", camera, fate)
    return taught.first(recipe.data_share), held_out


def _save_weights(
    network: FeatureNetwork, recipe: Recipe, state: Checkpoint, taught: Clips, held_out: Clips, out: Path
) -> None:
    network.load_state_dict(state.kept)
    shipped = store.load_network(weight_files.resolve_weights())
    untrained = store.untrained_network(state.identity["seed"], network.architecture)
    verdict = validation.judge(network, shipped, untrained, held_out, _VERDICT_FACTOR * recipe.checks.examples)
    provenance = {
        "version": __version__,
        "torch": torch.__version__,
        "recipe": recipe.values() | {"start": state.identity["start"]},
        "seed": state.identity["seed"],
        "steps": state.step,
        "trained_on": [reel.name for reel, _ in taught.parts],
        "held_out": [reel.name for reel, _ in held_out.parts],
        "scores": [round(score, 2) for score in state.scores],
        "kept_epoch": state.kept_epoch,
        "energy_ratio": state.energies[1] / max(state.energies[0], 1e-30) if state.energies else None,
        "verdict": dataclasses.asdict(verdict),
    }
    store.save_network(out / WEIGHTS_NAME, network, provenance)


def _result(weights: Path) -> Result:
    made = weight_files.read_provenance(weights)
    verdict = validation.Verdict(**made["verdict"])
    return Result(weights, made["kept_epoch"], made["energy_ratio"], made["held_out"], verdict)
