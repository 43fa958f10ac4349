"""Whether new weights track better than the old, on the held-out end of each recording."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.evaluation.evaluate import evaluate_alike
from rgbt_tracker_ros.evaluation.metrics.evidence import Comparison, jackknife_margin
from rgbt_tracker_ros.evaluation.metrics.measures import overlaps
from rgbt_tracker_ros.evaluation.protocol import Protocol
from rgbt_tracker_ros.evaluation.runner.trackers import Live
from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.tracker import Tracker
from rgbt_tracker_ros.training.rig.tracks import SAME_THING, Track, follow

STARTS = 4
_PACE = 3  # The teacher saw every frame, so at its own pace the old weights could not fail.


def by_labels(recording: Recording, start: int, new: NodeSettings, old: NodeSettings) -> Comparison:
    """What `eval --start START --starts 4 --against` finds."""
    held_out = recording.with_options(replace(recording.options, start=start))
    group = evaluate_alike([held_out], [Live("new", new), Live("old", old)], Protocol(starts=STARTS))
    return group.compare("new", "old")


def by_retracing(stretches: Sequence[Sequence[Track]], new: Tracker, old: Tracker) -> Comparison:
    """By how well a run back lies on the run forward, in percent. Each stretch is one piece of evidence."""
    stretches = [tracks for tracks in stretches if tracks]
    gains = np.array([np.mean([_retracing(new, each) - _retracing(old, each) for each in own]) for own in stretches])
    rests = (gains.sum() - gains) / max(len(gains) - 1, 1)
    frames = sum(len(track.frames[::_PACE]) for tracks in stretches for track in tracks)
    gain = float(gains.mean()) if len(gains) else np.nan
    return Comparison("retracing", gain, jackknife_margin(rests.tolist(), in_time=True), frames, len(stretches))


def _retracing(tracker: Tracker, track: Track) -> float:
    """Both runs start on the teacher's boxes. From each other's ends, a box that stands still would be perfect."""
    frames, taught = track.frames[::_PACE], track.boxes[::_PACE]
    there = follow(tracker, frames, Box(*taught[0])).boxes
    back = follow(tracker, frames[::-1], Box(*taught[-1])).boxes[::-1]
    return 100 * float(np.mean(overlaps(there, back) * (overlaps(there, taught) > SAME_THING)))
