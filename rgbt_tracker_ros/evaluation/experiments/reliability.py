"""How far a tracker can be relied on: the truth of its state, hidden targets and failing cameras."""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.data.synthetic.spoiling import SPOILS
from rgbt_tracker_ros.evaluation.evaluate import evaluate_alike
from rgbt_tracker_ros.evaluation.experiments import occlusion
from rgbt_tracker_ros.evaluation.experiments.camera_faults import FAULTS, Handicapped
from rgbt_tracker_ros.evaluation.experiments.spoilt_cameras import spoilt, success
from rgbt_tracker_ros.evaluation.protocol import Protocol
from rgbt_tracker_ros.evaluation.runner.trackers import Live
from rgbt_tracker_ros.evaluation.runner.trajectory import Event, Run
from rgbt_tracker_ros.pipeline.loading import load_tracker
from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.tracking.result import TrackState

ON_TARGET = 0.25  # IoU
_LATE_ONSET = 10  # frames
_BAND = 0.2
Rows = list[list[str]]


def runs_of(recordings: Sequence[Recording], settings: NodeSettings, protocol: Protocol, jobs: int = 1) -> list[Run]:
    live = Live(settings.tracker, settings)
    return [run for each in evaluate_alike(recordings, [live], protocol, jobs).outcomes[live.name] for run in each.runs]


def state_rows(runs: Sequence[Run]) -> Rows:
    """How often the state is TRACKING when the box is right, and when it is wrong."""
    overlap = np.concatenate([run.overlap for run in runs])
    tracking = np.concatenate([run.is_in(TrackState.TRACKING) for run in runs])
    return [
        ["frames", "TRACKING"],
        ["with IoU >= 0.5", _share(tracking[overlap >= 0.5].tolist())],
        ["with no overlap", _share(tracking[overlap == 0].tolist())],
    ]


def calibration_rows(runs: Sequence[Run]) -> Rows:
    """How often the box is on the target, by its confidence."""
    scored = [(run.confidence[kept], run.overlap[kept]) for run in runs if (kept := run.events == Event.TRACKED).any()]
    confidence, overlap = (np.concatenate(each) for each in zip(*scored, strict=True))
    bands, labelled = np.minimum(confidence // _BAND, 1 / _BAND - 1), ~np.isnan(overlap)
    rows = [["confidence", "its mean", f"frames with IoU > {ON_TARGET:g}"]]
    for band in np.unique(bands[labelled & ~np.isnan(bands)]):
        chosen = labelled & (bands == band)
        name, mean = f"{band * _BAND:.1f} to {(band + 1) * _BAND:.1f}", f"{confidence[chosen].mean():.2f}"
        rows.append([name, mean, _share((overlap[chosen] > ON_TARGET).tolist())])
    return rows


def spoilt_rows(recordings: Sequence[Recording], settings: NodeSettings, count: int, seed: int) -> Rows:
    """Success on `count` clips of each recording. By turns, the camera is spoilt in mid-run and from the start."""
    tracker, random = load_tracker(settings), np.random.default_rng(seed)
    cases = [(camera, spoil) for camera, spoils in SPOILS.items() for spoil in spoils]
    scores = []
    clips = (clip for recording in recordings for clip in occlusion.clips(recording, count, random))
    for number, clip in enumerate(tqdm(clips, "spoiling", count * len(recordings), False, unit="clip", disable=None)):
        clean = [clip.at(index)[0] for index in range(len(clip.frames))]
        alone = {camera: success(tracker, clip, clean, [camera]) for camera in CAMERAS}
        for camera, spoil in cases:
            frames = spoilt(clip, camera, spoil, 0 if number % 2 else _LATE_ONSET, seed + number)
            each = alone | {camera: success(tracker, clip, frames, [camera])}
            scores.append([*each.values(), success(tracker, clip, frames)])
    means = np.reshape(scores, (-1, len(cases), 3)).mean(0)
    rows = [[", ".join(case), *(f"{each:.1f}" for each in row)] for case, row in zip(cases, means, strict=True)]
    return [["success, with this spoilt", *(f"{camera} alone" for camera in CAMERAS), "both"], *rows]


def hiding_rows(recordings: Sequence[Recording], settings: NodeSettings, count: int, seed: int) -> Rows:
    """`count` trials on each recording."""
    live, tracker = Live(settings.tracker, settings), load_tracker(settings)
    trials = (trial for recording in recordings for trial in occlusion.trials(live.hearing(recording), count, seed))
    progress = tqdm(trials, "hiding", count * len(recordings), leave=False, unit="trial", disable=None)
    verdicts = [(trial.way, occlusion.judge(tracker, trial)) for trial in progress]
    groups = {way: [verdict for each, verdict in verdicts if each == way] for way in occlusion.WAYS}
    groups["all"] = [verdict for _, verdict in verdicts]
    groups["all that held the target until then"] = [verdict for verdict in groups["all"] if verdict.held]
    rows = [["trials", "loss noticed", "found again", "both"]]
    for name, group in groups.items():
        columns = ([v.noticed for v in group], [v.found for v in group], [v.noticed and v.found for v in group])
        rows.append([name, *map(_share, columns)])
    return rows


def fault_rows(recordings: Sequence[Recording], settings: NodeSettings, protocol: Protocol, jobs: int = 1) -> Rows:
    """Success with each fault of each camera. Absent is the yardstick: the good camera alone, from the same box."""
    cases = {
        f"{camera}, {f'after {onset} frames' if onset else 'from the start'}": (camera, onset)
        for camera in CAMERAS
        for onset in (0, _LATE_ONSET)
    }
    trackers = [
        Handicapped(f"{name}, {fault}", settings, None, camera, fault, onset)
        for name, (camera, onset) in cases.items()
        for fault in FAULTS
    ]
    scores = evaluate_alike(recordings, trackers, protocol, jobs).scores
    rows = [[name, *(f"{scores[f'{name}, {fault}'].success:.1f}" for fault in FAULTS)] for name in cases]
    return [["success, when this fails", *FAULTS], *rows]


def _share(flags: Sequence[bool]) -> str:
    return f"{sum(flags)} of {len(flags)}" + (f" ({sum(flags) / len(flags):.0%})" if flags else "")
