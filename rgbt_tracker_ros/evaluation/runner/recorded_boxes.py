"""The boxes that a live node published into a bag, matched to its frames."""

import numpy as np

from rgbt_tracker_ros.data.labels.ground_truth import half_period, nearest, present, take
from rgbt_tracker_ros.data.readers.bag import Bag
from rgbt_tracker_ros.evaluation.runner.label_grid import LabelGrid
from rgbt_tracker_ros.evaluation.runner.trajectory import STATES, Event, Run, held
from rgbt_tracker_ros.rig.pairs import NANOSECONDS
from rgbt_tracker_ros.tracking.result import TrackState


def recorded_run(grid: LabelGrid, topic: str | None, real_time: bool) -> Run:
    """A live node's boxes: for each frame the one with its stamp or else the last, or in real time the last heard."""
    recording = grid.recording
    if not isinstance(recording, Bag):
        raise ValueError(f"{recording.path} is not a bag, so it holds no recorded boxes")
    recorded, timeline = recording.recorded_boxes(topic), recording.timeline
    assert recorded.labels.stamps is not None
    own = np.maximum(
        *(nearest(recorded.labels.stamps, stamps, half_period(stamps)) for stamps in (timeline.stamps, timeline.times))
    )
    if (own < 0).all():
        raise ValueError(f"no box on {recorded.labels.source} has the stamp of an image")
    rows = held(own)
    covered = rows >= 0
    if real_time:
        rows = np.searchsorted(recorded.arrivals, timeline.arrivals, "right") - 1
    run, first = Run.empty(len(rows)), int(np.argmax(own >= 0))
    run.boxes[:], run.confidence[:] = take(recorded.labels.boxes, rows), take(recorded.scores, rows)
    run.boxes[~present(run.boxes)] = np.nan
    run.states[:] = np.where(present(run.boxes), *(STATES.index(s) for s in (TrackState.TRACKING, TrackState.LOST)))
    run.events[own >= 0] = Event.TRACKED
    run.events[first], run.covered[:] = Event.START, covered
    run.seconds[:] = np.where(own >= 0, (recorded.arrivals[own] - timeline.arrivals).clip(0) / NANOSECONDS, np.nan)
    return run
