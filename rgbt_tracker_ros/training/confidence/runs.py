"""Running the tracker on a video, and keeping what the confidence model was shown beside the truth."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from rgbt_tracker_ros.evaluation.experiments.occlusion import Clip
from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.tracking.result import TrackState
from rgbt_tracker_ros.tracking.targets.confidence.model import ConfidenceModel, Verdict
from rgbt_tracker_ros.tracking.targets.confidence.quality import FEATURES, Evidence
from rgbt_tracker_ros.tracking.targets.first_box import parting
from rgbt_tracker_ros.tracking.tracker import Tracker
from rgbt_tracker_ros.training.scenes.library import Library, one_of
from rgbt_tracker_ros.training.videos.generated import GeneratedVideo
from rgbt_tracker_ros.training.videos.moment import Moment, spoilt
from rgbt_tracker_ros.training.videos.unlabelled import replayed

# A tracker and its cameras, as often as they are listed.
_RIGS = [("ramct", CAMERAS[1:])] * 4 + [("rgbt", CAMERAS[:1])] * 4 + [("rgbt", CAMERAS)] * 4 + [("rgbt", CAMERAS[1:])]
_VISIBLE_AT_START, _VISIBLE_IF_CROWDED, _START_FRAMES = 0.45, 0.2, 24
_EITHER = 0.35  # If neither box overlaps the target this much, it is no matter which is taken.
# A step of a history is (cameras, FEATURES + 3). Its last columns are these.
PRESENT, HIT, SIGHT = FEATURES, FEATURES + 1, FEATURES + 2


class Run(NamedTuple):
    """histories: (steps, cameras, FEATURES + 3) for each hypothesis. frames: (frames, 3), see `run_video`.

    departures: (count, parting.FEATURES + 1), each with whether it was the target.
    """

    histories: list[np.ndarray]
    frames: np.ndarray
    departures: np.ndarray


class _Recorder:
    """Stands between a tracker and its confidence model."""

    def __init__(self, model: ConfidenceModel, moment: Moment) -> None:
        self._model, self.moment = model, moment
        self.histories: list[list[np.ndarray]] = []
        self.departures: list[np.ndarray] = []

    def weigh(self, departure: parting.Departure) -> float:
        left, stayed = (box.iou(self.moment.box) for box in (departure.box, departure.stayed))
        if max(left, stayed) > _EITHER:
            self.departures.append(np.append(departure.features, left > stayed))
        return self._model.weigh(departure)

    def judge(self, evidence: Evidence, memory: Any) -> Verdict:
        history: list[np.ndarray] = memory[0] if memory else []
        if not history:
            self.histories.append(history)
        assert evidence.features is not None
        step, hit = np.zeros((len(CAMERAS), FEATURES + 3), np.float16), self.moment.hit(evidence.candidate.box)
        for camera, features in zip(evidence.candidate.cameras, evidence.features, strict=True):
            step[CAMERAS.index(camera)] = [*features, 1, hit, self.moment.sight[camera]]
        history.append(step)
        verdict = self._model.judge(evidence, memory[1] if memory else None)
        return verdict._replace(memory=(history, verdict.memory))


def run_video(
    seed: Sequence[int],
    trackers: Mapping[str, Tracker],
    model: ConfidenceModel,
    library: Library,
    clips: Sequence[Clip],
    real_share: float,
    crowded: bool = False,
) -> Run:
    """Each frame of the run has its confidence, whether it is TRACKING, and its overlap; NaN for a hidden target.

    A `crowded` run is only the start of a video in which the first box holds something else too.
    """
    random = np.random.default_rng(seed)
    name, cameras = one_of(random, _RIGS)
    first, moments = _video(random, cameras, library, clips if random.random() < real_share else [], crowded)
    tracker, frames = trackers[name], []
    tracker.confidence_model = recorder = _Recorder(model, first)
    tracker.init(first.frame, first.box)
    period = random.choice([1, 2, 3], p=[0.72, 0.12, 0.16]) if len(cameras) == 2 else 1  # of a slow thermal camera
    for number, moment in enumerate(islice(moments, _START_FRAMES if crowded else None), 1):
        recorder.moment, frame = moment, replace(moment.frame, thermal=None) if number % period else moment.frame
        result, shown = tracker.update(frame), moment.hit(moment.box) > 0.5
        overlap = result.box.iou(moment.box) if shown else np.nan
        frames.append((result.confidence, result.state is TrackState.TRACKING, overlap))
    departures = np.reshape(recorder.departures, (-1, parting.FEATURES + 1))
    if crowded:  # Such starts are far rarer in use, so they would make the model doubt every start.
        return Run([], np.empty((0, 3)), departures)
    return Run([np.stack(history) for history in recorder.histories], np.array(frames), departures)


def _video(
    random: np.random.Generator, cameras: Sequence[str], library: Library, clips: Sequence[Clip], crowded: bool
) -> tuple[Moment, Iterator[Moment]]:
    """One whose target can be seen at the start: its first frame, and the rest."""
    clips = [clip for clip in clips if set(cameras) <= set(clip.boxes)]
    while True:
        video = (
            replayed(random, one_of(random, clips), cameras)
            if clips
            else GeneratedVideo(random, library, cameras, crowded)
        )
        first = next(moments := spoilt(random, iter(video)))
        if (
            first.visibility > (_VISIBLE_IF_CROWDED if crowded else _VISIBLE_AT_START)
            and np.nanmax([*first.sight.values()]) > 0.5
        ):
            return first, moments
