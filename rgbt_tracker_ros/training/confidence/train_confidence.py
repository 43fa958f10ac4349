"""One training run of the confidence model. The runs of the tracker are its checkpoint, as each fit starts afresh."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from rgbt_tracker_ros import __version__
from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.runtime.factory import create_tracker
from rgbt_tracker_ros.tracking.targets.confidence.model import ConfidenceModel, MatchConfidence
from rgbt_tracker_ros.training import run_folder
from rgbt_tracker_ros.training.checkpoint import Checkpoint
from rgbt_tracker_ros.training.confidence import fit
from rgbt_tracker_ros.training.confidence.confidence_recipe import ConfidenceRecipe
from rgbt_tracker_ros.training.confidence.runs import Run, run_video
from rgbt_tracker_ros.training.distributed import ProcessGroup
from rgbt_tracker_ros.training.examples import clip_cache
from rgbt_tracker_ros.training.features.feature_loop import CHECKPOINT_SECONDS
from rgbt_tracker_ros.training.scenes.library import Library
from rgbt_tracker_ros.training.scenes.pictures import find_pictures
from rgbt_tracker_ros.training.videos.unlabelled import find_clips
from rgbt_tracker_ros.weights import store, weight_files

_CHUNK = 10  # videos that each process runs before they are gathered


def train_confidence(
    folders: Sequence[Path],
    recordings: Sequence[Recording],
    recipe: ConfidenceRecipe,
    out: Path,
    seed: int,
    overwrite: bool,
    processes: ProcessGroup,
) -> tuple[Path, list[float]]:
    """Train into `out`, or go on with the same run there. Returns the weights file and each round's `misled`."""
    run_folder.check_seed(seed)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    pictures = find_pictures(folders)
    if not any(picture.label for picture in pictures):
        raise ValueError("none of the pictures has a mask or a Pascal VOC file, from which to cut a target")
    files = {"features": weight_files.resolve_weights(recipe.features)}
    files["boxes"] = weight_files.resolve_weights(recipe.boxes, weight_files.SHIPPED_BOXES_NAME)
    files |= {"start": weight_files.resolve_weights(recipe.start)} if recipe.start else {}
    trackers = {
        name: create_tracker(name, "cpu", files["features"], None, files["boxes"]) for name in ("rgbt", "ramct")
    }
    made_from = {name: weight_files.weights_hash(path) for name, path in files.items()}
    paths = [each.path for each in pictures] + [path for each in recordings for path in each.files()]
    data = clip_cache.fingerprint([(path.name, path.stat().st_size) for path in paths])
    identity = recipe.values() | made_from | {"seed": seed, "the data": data}
    work, state = processes.from_leader(lambda: run_folder.resume(out, identity, overwrite, files.values()))
    if state.scores and (work / run_folder.WEIGHTS_NAME).is_file():
        return processes.from_leader(lambda: run_folder.finish(work, out)), state.scores
    processes.from_leader(lambda: run_folder.begin(work, recipe, state))

    trackers["rgbt"].confidence_model = MatchConfidence()
    library, clips = Library(pictures), find_clips(recordings, trackers["rgbt"])
    log, length = _Log(state, work, recipe, processes), recipe.videos + recipe.crowded_starts

    def run(model: ConfidenceModel, number: int) -> Run:
        crowded = number % length >= recipe.videos
        return run_video((seed, number), trackers, model, library, clips, recipe.real_share * (not crowded), crowded)

    while len(state.scores) < recipe.rounds:
        model, end = _model(state, files.get("start")), (len(state.scores) + 1) * length
        while state.step < end:
            numbers = range(state.step, min(state.step + _CHUNK * processes.size, end))
            log.add(processes.share_out(partial(run, model), numbers))
        log.end_round(_fit(state, recipe, seed, processes))

    provenance: dict[str, Any] = {
        "version": __version__,
        "torch": torch.__version__,
        "recipe": recipe.values() | made_from,
    }
    provenance |= {"seed": seed, "pictures": len(pictures), "clips": len(clips), "scores": state.scores}
    header, path = {"provenance": provenance}, work / run_folder.WEIGHTS_NAME
    processes.from_leader(lambda: store.write_tensors(path, weight_files.CONFIDENCE_KIND, state.model, header))
    return processes.from_leader(lambda: run_folder.finish(work, out)), state.scores


def _model(state: Checkpoint, start: Path | None) -> ConfidenceModel:
    if state.model:
        return store.confidence_model(state.model)
    return weight_files.load_confidence(start) if start else MatchConfidence()


def _fit(state: Checkpoint, recipe: ConfidenceRecipe, seed: int, processes: ProcessGroup) -> dict[str, Tensor]:
    steps, lengths, departures = (_joined(state, name) for name in ("steps", "lengths", "departures"))
    histories, numbers = np.split(steps, np.cumsum(lengths)[:-1]), range(recipe.members)
    members = processes.share_out(lambda number: fit.fit_member(histories, recipe, (seed, number)), numbers)
    weights = {name: torch.stack([member[name] for member in members]) for name in members[0]}
    return weights | {"departure": fit.fit_departures(departures)}


def _joined(state: Checkpoint, name: str, since: int = 0) -> np.ndarray:
    return torch.cat([state.kept[key] for key in sorted(state.kept) if key >= f"{since:09}" and name in key]).numpy()


class _Log:
    """Keeps the runs in the checkpoint, and shows the progress."""

    def __init__(self, state: Checkpoint, folder: Path, recipe: ConfidenceRecipe, processes: ProcessGroup) -> None:
        self._state, self._folder, self._leads, self._saved_at = state, folder, processes.leads, time.monotonic()
        self._length = recipe.videos + recipe.crowded_starts
        total, hidden = recipe.rounds * self._length, None if processes.leads else True
        self._bar = tqdm(None, "Tracking", total, initial=state.step, unit="video", disable=hidden)

    def add(self, runs: Sequence[Run]) -> None:
        histories = [history for run in runs for history in run.histories]
        parts = {"steps": histories, "lengths": [np.array([len(history)]) for history in histories]}
        parts |= {"frames": [run.frames for run in runs], "departures": [run.departures for run in runs]}
        for name, arrays in parts.items():
            if arrays:
                self._state.kept[f"{self._state.step:09}.{name}"] = torch.from_numpy(np.concatenate(arrays))
        self._state.step += len(runs)
        self._bar.update(len(runs))
        if time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
            self._save()

    def end_round(self, weights: dict[str, Tensor]) -> None:
        state = self._state
        _, tracking, overlap = _joined(state, "frames", state.step - self._length).T
        misled = 100 * float((tracking * ~(overlap >= 0.1)).sum() / max(tracking.sum(), 1))
        state.model, state.scores = weights, [*state.scores, round(misled, 2)]
        if self._leads:
            with SummaryWriter(str(self._folder / run_folder.CURVES_NAME), purge_step=state.step) as curves:
                curves.add_scalar("runs/misled", misled, state.step)
                curves.add_scalar("runs/sure", 100 * tracking[overlap >= 0.5].mean(), state.step)
                curves.add_scalar("runs/overlap", 100 * np.nanmean(overlap), state.step)
        self._save()

    def _save(self) -> None:
        if self._leads:
            self._state.save(self._folder / run_folder.CHECKPOINT_NAME)
        self._saved_at = time.monotonic()
