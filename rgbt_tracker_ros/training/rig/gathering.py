"""The tracks of a run: those to learn from, and those that are held out."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
from tqdm import tqdm

from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.detection.model import ModelDetector
from rgbt_tracker_ros.detection.settings import DetectionSettings
from rgbt_tracker_ros.tracking.tracker import Tracker
from rgbt_tracker_ros.training.rig.rig_recipe import RigRecipe
from rgbt_tracker_ros.training.rig.stretches import LEAST_STRETCH, Stretch, stretch_megabytes, stretches
from rgbt_tracker_ros.training.rig.things import sightings, warm_things
from rgbt_tracker_ros.training.rig.tracks import Track, detected_tracks, labelled_tracks, retraced_tracks

_DETECTOR_SIDE = 384  # DETR finds as many here as at 700 px, in under a third of the time.
_HELD_OUT_SHARE = 0.25
# How many times as often as a still thing's a track is drawn: if it moves by that share of its size, or has labels.
_MOVES, _MOVING_WEIGHT, _LABEL_WEIGHT = 0.25, 3, 8

logger = logging.getLogger(__name__)


def gather(
    recordings: Sequence[Recording],
    splits: Mapping[str, int],
    recipe: RigRecipe,
    teacher: Tracker,
    labelled: bool,
    device: str,
) -> tuple[list[Track], list[list[Track]]]:
    """The tracks to learn from, each as often as it counts; and those of each held-out stretch.

    splits: each recording's first frame that is held out.
    """
    detector = _detector(recipe.detector, device)

    def found(stretch: Stretch) -> list[Track]:
        frames = stretch.frames
        tracks = detected_tracks(frames, sightings(frames, detector), teacher) if detector else []
        return tracks or retraced_tracks(frames, warm_things(frames), teacher)

    affordable = int(recipe.megabytes / (max(map(stretch_megabytes, _spread(recordings, recipe.stretches))) or 1))
    count = min(recipe.stretches, max(affordable, 1))
    chosen, taught, held_out = _spread(recordings, count), [], []
    most = count // len(chosen)
    with tqdm(desc="Finding tracks", unit="stretch", disable=None, leave=False) as bar:
        for recording in chosen:
            labels = recording.truth.of(recording.reference) if labelled and recording.truth else None
            split = splits[recording.name]
            for stretch in stretches(recording, range(split), most, labels):
                taught += [track for track in found(stretch) for _ in range(_weight(track))]
                taught += _LABEL_WEIGHT * labelled_tracks(stretch, teacher)
                bar.update()
            rest = range(split, len(recording))
            for stretch in stretches(recording, rest, max(round(most * _HELD_OUT_SHARE), 1), labels):
                held_out.append(labelled_tracks(stretch, teacher) if labelled else found(stretch))
                bar.update()
    if not taught:
        raise ValueError(
            f"nothing could be followed for {LEAST_STRETCH} frames: record people, vehicles or other things that are "
            "warm or move, or give --truth from rgbt-tracker label"
        )
    logger.info("Learning from %d tracks; %d are held out.", len(set(map(id, taught))), sum(map(len, held_out)))
    return taught, held_out


def _detector(name: str, device: str) -> ModelDetector | None:
    try:
        return None if name == "warm" else ModelDetector(name, "", device, DetectionSettings(), _DETECTOR_SIDE)
    except ValueError as error:
        raise ValueError(f"{error}. To train without a model, give --set detector=warm") from error


def _spread(recordings: Sequence[Recording], most: int) -> list[Recording]:
    return [recordings[each[0]] for each in np.array_split(range(len(recordings)), min(most, len(recordings)))]


def _weight(track: Track) -> int:
    centres, size = track.boxes[:, :2] + track.boxes[:, 2:] / 2, np.sqrt(track.boxes[0, 2:].prod())
    return _MOVING_WEIGHT if np.ptp(centres, axis=0).max() > _MOVES * size else 1
