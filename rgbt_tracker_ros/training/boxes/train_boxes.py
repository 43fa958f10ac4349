"""One training run of the box network, from folders of pictures to a weights file."""

import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import torch

from rgbt_tracker_ros import __version__
from rgbt_tracker_ros.training import run_folder
from rgbt_tracker_ros.training.boxes.box_loop import BoxLoop
from rgbt_tracker_ros.training.boxes.box_recipe import BoxRecipe
from rgbt_tracker_ros.training.boxes.rollout import SceneMaker
from rgbt_tracker_ros.training.distributed import ProcessGroup
from rgbt_tracker_ros.training.examples import clip_cache
from rgbt_tracker_ros.training.scenes.library import Library
from rgbt_tracker_ros.training.scenes.pictures import Picture, find_pictures
from rgbt_tracker_ros.training.scenes.short_scene import Scene
from rgbt_tracker_ros.weights import store, weight_files
from rgbt_tracker_ros.weights.pretrained import load_trunk

_HELD_OUT_EVERY = 25
_MIN_LABELLED = 2


def train_boxes(
    folders: Sequence[Path], recipe: BoxRecipe, out: Path, seed: int, overwrite: bool, processes: ProcessGroup
) -> tuple[Path, list[float]]:
    """Train into `out`, or go on with the same run there. Returns the weights file and the held-out scores."""
    run_folder.check_seed(seed)
    cv2.setNumThreads(1)  # The crops are too small to share out.
    pictures = find_pictures(folders)
    taught, held_out = _split(pictures)
    features = weight_files.resolve_weights(recipe.features)
    start = weight_files.resolve_weights(recipe.start) if recipe.start else None
    made_from = {
        "start": weight_files.weights_hash(start) if start else "",
        "features": weight_files.weights_hash(features),
    }
    data = clip_cache.fingerprint([(each.path.name, each.kind, each.path.stat().st_size) for each in pictures])
    identity = recipe.values() | made_from | {"seed": seed, "the data": data}
    inputs = [features, *([start] if start else [])]
    work, state = processes.from_leader(lambda: run_folder.resume(out, identity, overwrite, inputs))
    weights = work / run_folder.WEIGHTS_NAME
    if state.scores and weights.is_file():
        return processes.from_leader(lambda: run_folder.finish(work, out)), state.scores

    network = store.load_box_network(start) if start else store.untrained_box_network(seed)
    if not start and not state.model:
        processes.in_turn(lambda: load_trunk(network.trunk, recipe.trunk))
    network.to(processes.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    loop = BoxLoop(network, store.load_network(features).requires_grad_(False), recipe, state, work, processes)
    processes.from_leader(lambda: run_folder.begin(work, recipe, state))
    loop.run(drawn_scenes(taught), drawn_scenes(held_out), seed)

    provenance = {
        "version": __version__,
        "torch": torch.__version__,
        "recipe": recipe.values() | made_from,
        "seed": seed,
        "steps": state.step,
        "pictures": Counter(f"{'thermal' if each.thermal else 'colour'}, {each.kind}" for each in taught),
        "scores": [round(score, 2) for score in state.scores],
    }
    processes.from_leader(lambda: store.save_box_network(weights, network, provenance))
    return processes.from_leader(lambda: run_folder.finish(work, out)), state.scores


def drawn_scenes(pictures: Sequence[Picture]) -> SceneMaker:
    library = Library(pictures)
    return lambda random, camera, frames: Scene(random, library, camera == "thermal", frames)


def _split(pictures: Sequence[Picture]) -> tuple[list[Picture], list[Picture]]:
    """The pictures to train on and those held out. Both have labelled ones."""
    labelled = [picture for picture in pictures if picture.label]
    if len(labelled) < _MIN_LABELLED:
        raise ValueError(
            f"{len(labelled)} of the {len(pictures)} pictures have labels, and {_MIN_LABELLED} or more must. "
            "A mask or Pascal VOC file is named as its picture is. Masks lie in a folder beside the pictures' own, "
            "with 'mask' or 'label' in its name"
        )
    labelled.sort(key=lambda picture: zlib.crc32(picture.path.name.encode()))
    held_out = labelled[::_HELD_OUT_EVERY]
    unused = set(held_out)
    return [picture for picture in pictures if picture not in unused], held_out
