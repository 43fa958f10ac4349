"""One run that adapts the box network to a rig, from its recordings to a weights file and a verdict on it.

The teacher is the starting network with all cameras, and it stays as it is: so no answer that is the same everywhere
can satisfy the loss. The student is pulled back toward it at every step, which bounds what it forgets.
"""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from tqdm import tqdm

from rgbt_tracker_ros import __version__
from rgbt_tracker_ros.data.labels.ground_truth import present
from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.evaluation.metrics.evidence import Comparison
from rgbt_tracker_ros.pipeline.loading import tracker_for
from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.tracking.tracker import Tracker
from rgbt_tracker_ros.training import run_folder
from rgbt_tracker_ros.training.boxes.box_loop import BoxLoop
from rgbt_tracker_ros.training.boxes.rollout import SceneMaker
from rgbt_tracker_ros.training.distributed import ProcessGroup
from rgbt_tracker_ros.training.examples import clip_cache
from rgbt_tracker_ros.training.rig import verdict
from rgbt_tracker_ros.training.rig.real_scene import RealScene
from rgbt_tracker_ros.training.rig.rig_recipe import RigRecipe
from rgbt_tracker_ros.training.rig.tracks import LEAST_STRETCH, Track, labelled_tracks, retraced_tracks, stretches
from rgbt_tracker_ros.weights import store, weight_files

_LABEL_WEIGHT = 4  # A labelled track is drawn so many times as often as another.

logger = logging.getLogger(__name__)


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
    taught, held_out = _gather(recordings, splits, recipe, teacher, labelled)
    cameras = [camera for camera in CAMERAS if any(_sees(track, camera) for track in taught)]
    unseen = [track for tracks in held_out for track in tracks]

    network = store.load_box_network(start)
    network.to(processes.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    frozen = store.load_network(features).requires_grad_(False)
    loop = BoxLoop(network, frozen, recipe, state, work, processes, (cameras * 2)[:2], recipe.memory)
    processes.from_leader(lambda: run_folder.begin(work, recipe, state))
    loop.run(_scenes(taught, taught), _scenes(unseen, taught), seed)

    def finish() -> RigResult:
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


def _gather(
    recordings: Sequence[Recording], splits: dict[str, int], recipe: RigRecipe, teacher: Tracker, labelled: bool
) -> tuple[list[Track], list[list[Track]]]:
    """The tracks to learn from, and those of each held-out stretch."""
    taught, held_out = [], []
    chosen = [each[0] for each in np.array_split(range(len(recordings)), min(recipe.stretches, len(recordings)))]
    most = recipe.stretches // len(chosen)
    with tqdm(desc="Finding tracks", unit="stretch", disable=None, leave=False) as bar:
        for recording in (recordings[index] for index in chosen):
            labels = recording.truth.of(recording.reference) if labelled and recording.truth else None
            for stretch in stretches(recording, range(splits[recording.name]), most, labels):
                taught += retraced_tracks(stretch.frames, teacher) + _LABEL_WEIGHT * labelled_tracks(stretch, teacher)
                bar.update()
            for stretch in stretches(recording, range(splits[recording.name], len(recording)), -(-most // 2), labels):
                held_out.append(
                    labelled_tracks(stretch, teacher) if labelled else retraced_tracks(stretch.frames, teacher)
                )
                bar.update()
    if not taught:
        raise ValueError(
            f"nothing could be followed for {LEAST_STRETCH} frames and back: record things that are warm or move, or "
            "give --truth from rgbt-tracker label"
        )
    logger.info("Learning from %d tracks; %d are held out.", len(set(map(id, taught))), sum(map(len, held_out)))
    return taught, held_out


def _sees(track: Track, camera: str) -> bool:
    return any(frame.image(camera) is not None for frame in track.frames)


def _scenes(tracks: list[Track], otherwise: list[Track]) -> SceneMaker:
    """Of `tracks`, or of the others for a camera that they lack."""
    seen = {
        camera: [each for each in tracks if _sees(each, camera)] or [each for each in otherwise if _sees(each, camera)]
        for camera in CAMERAS
    }
    return lambda random, camera, frames: RealScene(random, seen[camera], camera, frames)


def _result(weights: Path) -> RigResult:
    made = weight_files.read_provenance(weights, weight_files.BOX_KIND)
    return RigResult(weights, made["tracker"], Comparison(**made["comparison"]), made["held_out"])
