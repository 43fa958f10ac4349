"""One run that adapts the box network to a rig, from its recordings to a weights file and a verdict on it.

The teachers are a detector and the starting network with all cameras. They stay as they are, so no answer that is the
same everywhere can satisfy the loss. The student is pulled back to its start at each step, and the result is a blend of
the two, to bound what it forgets.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from rgbt_tracker_ros import __version__
from rgbt_tracker_ros.data.labels.ground_truth import present
from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.evaluation.metrics.evidence import Comparison
from rgbt_tracker_ros.pipeline.loading import tracker_for
from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.training import run_folder
from rgbt_tracker_ros.training.boxes.box_loop import BoxLoop
from rgbt_tracker_ros.training.boxes.rollout import SceneMaker
from rgbt_tracker_ros.training.distributed import ProcessGroup
from rgbt_tracker_ros.training.examples import clip_cache
from rgbt_tracker_ros.training.rig import verdict
from rgbt_tracker_ros.training.rig.gathering import gather
from rgbt_tracker_ros.training.rig.real_scene import RealScene
from rgbt_tracker_ros.training.rig.rig_recipe import RigRecipe
from rgbt_tracker_ros.training.rig.tracks import Track
from rgbt_tracker_ros.weights import store, weight_files


class RigResult(NamedTuple):
    """comparison: the new weights against those they started from. held_out: each recording's first such frame."""

    weights: Path
    tracker: str
    comparison: Comparison
    held_out: dict[str, int]


def train_rig(
    recordings: Sequence[Recording], recipe: RigRecipe, out: Path, seed: int, overwrite: bool, processes: ProcessGroup
) -> RigResult:
    """Train into `out`, or go on with the same run there. Labels are used only if the recording's options name them."""
    run_folder.check_seed(seed)
    labelled = bool(recordings[0].options.truth)
    if labelled and len(recordings) > 1:
        raise ValueError(f"--truth labels one recording, but there are {len(recordings)}")
    cv2.setNumThreads(1)  # The crops are too small to share out.
    features = weight_files.resolve_weights(recipe.features)
    start = weight_files.resolve_weights(recipe.start, weight_files.SHIPPED_BOXES_NAME)
    made_from = {"start": weight_files.weights_hash(start), "features": weight_files.weights_hash(features)}
    data = clip_cache.fingerprint([clip_cache.describe(recording) for recording in recordings])
    identity = recipe.values() | made_from | {"seed": seed, "the data": data}
    work, state = processes.from_leader(lambda: run_folder.resume(out, identity, overwrite, [features, start]))
    weights = work / run_folder.WEIGHTS_NAME
    if state.scores and weights.is_file():
        return processes.from_leader(lambda: _result(run_folder.finish(work, out)))

    name = "rgbt" if any("rgb" in recording.cameras for recording in recordings) else "ramct"
    old = NodeSettings(tracker=name, device="cpu", weights=str(features), box_weights=str(start))
    splits = {each.name: _first_held_out(each, recipe.held_out, labelled) for each in recordings}
    teacher = tracker_for(old)
    taught, held_out = gather(recordings, splits, recipe, teacher, labelled, str(processes.device))
    cameras = [camera for camera in CAMERAS if any(track.shows(camera) for track in taught)]
    unseen = [track for tracks in held_out for track in tracks]

    network = store.load_box_network(start)
    network.thermal_say = recipe.thermal_say
    network.to(processes.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    frozen = store.load_network(features).requires_grad_(False)
    loop = BoxLoop(network, frozen, recipe, state, work, processes, (cameras * 2)[:2], recipe.memory, [name])
    processes.from_leader(lambda: run_folder.begin(work, recipe, state))
    loop.run(_scenes(taught, taught), _scenes(unseen, taught), seed)

    def finish() -> RigResult:
        loop.pull_back(1 - recipe.blend)
        trial = work / f".{run_folder.WEIGHTS_NAME}"
        store.save_box_network(trial, network, {})
        new = replace(old, box_weights=str(trial))
        if labelled:
            comparison = verdict.by_labels(recordings[0], splits[recordings[0].name], new, old)
        else:
            comparison = verdict.by_retracing(held_out, tracker_for(new), teacher)
        trial.unlink()
        provenance = {"version": __version__, "recipe": recipe.values() | made_from, "seed": seed, "steps": state.step}
        provenance |= {"tracker": name, "held_out": splits, "comparison": asdict(comparison)}
        store.save_box_network(weights, network, provenance)
        return _result(run_folder.finish(work, out))

    return processes.from_leader(finish)


def _first_held_out(recording: Recording, share: float, labelled: bool) -> int:
    """Where labels cover only a part of it, the end of that part is held out."""
    frames = np.arange(len(recording))
    if labelled and recording.truth:
        frames = np.flatnonzero(present(recording.truth.of(recording.reference)))
        if len(frames) * share < 2:
            raise ValueError(
                f"{len(frames)} labels show the target, too few to hold {share:.0%} of them out: label more"
            )
    return int(frames[int(len(frames) * (1 - share))])


def _scenes(tracks: list[Track], otherwise: list[Track]) -> SceneMaker:
    """Of `tracks`, or of the others for a camera that they lack."""
    seen = {
        camera: [each for each in tracks if each.shows(camera)] or [each for each in otherwise if each.shows(camera)]
        for camera in CAMERAS
    }
    return lambda random, camera, frames: RealScene(random, seen[camera], camera, frames)


def _result(weights: Path) -> RigResult:
    made = weight_files.read_provenance(weights, weight_files.BOX_KIND)
    return RigResult(weights, made["tracker"], Comparison(**made["comparison"]), made["held_out"])
