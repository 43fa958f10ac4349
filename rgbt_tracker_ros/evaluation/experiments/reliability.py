"""How far a tracker can be relied on: the truth of its state, hidden targets and failing cameras."""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.evaluation.evaluate import evaluate_alike
from rgbt_tracker_ros.evaluation.experiments import occlusion
from rgbt_tracker_ros.evaluation.experiments.camera_faults import FAULTS, Handicapped
from rgbt_tracker_ros.evaluation.protocol import Protocol
from rgbt_tracker_ros.evaluation.runner.trackers import Live
from rgbt_tracker_ros.pipeline.loading import load_tracker
from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.tracking.result import TrackState

_LATE_ONSET = 10  # frames
Rows = list[list[str]]


def state_rows(recordings: Sequence[Recording], settings: NodeSettings, protocol: Protocol, jobs: int = 1) -> Rows:
    """How often the state is TRACKING when the box is right, and when it is wrong."""
    live = Live(settings.tracker, settings)
    runs = [run for each in evaluate_alike(recordings, [live], protocol, jobs).outcomes[live.name] for run in each.runs]
    overlap = np.concatenate([run.overlap for run in runs])
    tracking = np.concatenate([run.is_in(TrackState.TRACKING) for run in runs])
    return [
        ["frames", "TRACKING"],
        ["with IoU >= 0.5", _share(tracking[overlap >= 0.5].tolist())],
        ["with no overlap", _share(tracking[overlap == 0].tolist())],
    ]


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
