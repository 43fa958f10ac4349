"""One training run of the tracking network, from its sources to a weights file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch

from rgbt_tracker_ros import __version__
from rgbt_tracker_ros.training import run_folder
from rgbt_tracker_ros.training.distributed import ProcessGroup
from rgbt_tracker_ros.training.features.train_features import RunOptions
from rgbt_tracker_ros.training.loop import Loop
from rgbt_tracker_ros.training.optimiser import Soap
from rgbt_tracker_ros.training.tracker.loss import tracking_loss
from rgbt_tracker_ros.training.tracker.sampler import Sampler
from rgbt_tracker_ros.training.tracker.scenes import SceneMaker
from rgbt_tracker_ros.training.tracker.tracker_recipe import TrackerRecipe
from rgbt_tracker_ros.training.tracks.library import split
from rgbt_tracker_ros.training.tracks.sources import Source
from rgbt_tracker_ros.weights import store, weight_files
from rgbt_tracker_ros.weights.pretrained import load_backbone

# Their gradients would take most of a CPU's time: those of the large first maps, and of depthwise 5 x 5 kernels.
_FROZEN = ("stem", "blocks.0", "blocks.2.0.dw_start", "blocks.2.0.dw_mid")


def train_tracker(
    sources: Sequence[Source], recipe: TrackerRecipe, out: Path, seed: int, options: RunOptions, processes: ProcessGroup
) -> tuple[Path, list[float]]:
    """Train into `out`, or go on with the same run there. Returns the weights file and the held-out scores."""
    run_folder.check_seed(seed)
    schedule, start = recipe.schedule, weight_files.resolve_weights(recipe.start) if recipe.start else None
    if schedule.batch % processes.size or (rows := schedule.batch // processes.size) < 2:
        raise ValueError(f"schedule.batch must give each of the {processes.size} processes as many examples, 2 or more")
    made_from = recipe.values() | {"start": weight_files.weights_hash(start) if start else ""}
    # The precision may change with the machine.
    identity = made_from | {
        "schedule.bfloat16": None,
        "seed": seed,
        "the data": [[s.identity, s.share] for s in sources],
    }
    work, state = processes.from_leader(
        lambda: run_folder.resume(out, identity, options.overwrite, filter(None, [start]))
    )
    weights = work / run_folder.WEIGHTS_NAME
    if state.scores and weights.is_file():
        return processes.from_leader(lambda: run_folder.finish(work, out)), state.scores

    network = store.load_tracking_network(start) if start else store.untrained_tracking_network(seed)
    if not start and not state.model:
        processes.in_turn(lambda: load_backbone(network.backbone, recipe.backbone))
    stores = processes.in_turn(lambda: [each.store(options.cache or out / run_folder.CACHE_NAME) for each in sources])
    libraries = split(stores, [each.share for each in sources])
    taught, held_out = (SceneMaker(each, recipe.composed_share) for each in libraries)
    network.to(processes.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for name in _FROZEN:
        network.backbone.get_submodule(name).requires_grad_(False)
    head = [each for name, each in network.named_parameters() if not name.startswith("backbone.")]
    optimiser = Soap(head, schedule.learning_rate, schedule.weight_decay)
    backbone = [each for each in network.backbone.parameters() if each.requires_grad]
    optimiser.add_param_group(
        {"params": backbone, "lr": recipe.backbone_rate_share * schedule.learning_rate, "weight_decay": 0.0}
    )

    sampler = Sampler(taught, rows, (seed, processes.rank))
    loop = Loop(
        network,
        optimiser,
        partial(tracking_loss, network, pairs=sampler.pairs, unrelated=libraries[0].is_varied),
        schedule,
        state,
        processes,
        "overlap",
    )
    processes.from_leader(lambda: run_folder.begin(work, recipe, state))
    loop.run(sampler, Sampler(held_out, rows, "held out"), work, options.workers)

    provenance = {"version": __version__, "torch": torch.__version__, "recipe": made_from, "seed": seed}
    provenance |= {"steps": state.step, "scores": [round(score, 2) for score in state.scores]}
    provenance |= {"sources": [each.credit for each in sources]}
    processes.from_leader(lambda: store.save_tracking_network(weights, network, provenance))
    return processes.from_leader(lambda: run_folder.finish(work, out)), state.scores
