"""Running a tracker over a recording, through the node's own pipeline."""

import time
import zlib
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from rgbt_tracker_ros.data.labels.ground_truth import present
from rgbt_tracker_ros.data.readers.bag import Bag
from rgbt_tracker_ros.evaluation.metrics.measures import bounded_overlaps
from rgbt_tracker_ros.evaluation.metrics.vot import RESTART_AFTER
from rgbt_tracker_ros.evaluation.protocol import REAL_TIME, RESETS, STARTS, Protocol
from rgbt_tracker_ros.evaluation.runner.label_grid import LabelGrid
from rgbt_tracker_ros.evaluation.runner.trackers import Live
from rgbt_tracker_ros.evaluation.runner.trajectory import STATES, Event, Run
from rgbt_tracker_ros.pipeline.output import Output
from rgbt_tracker_ros.rig.pairs import NANOSECONDS, Pair
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.result import TrackState


class Driver:
    """The runs of one tracker on one recording. `notes` collects what the user should know about them."""

    def __init__(self, tracker: Live, grid: LabelGrid, protocol: Protocol, progress: Callable[[float], None]):
        """`progress` is told the share that is done."""
        self.notes: dict[str, str] = {}
        self._tracker, self._grid, self._protocol, self._progress = tracker, grid, protocol, progress
        self._recording = recording = grid.recording
        self._labels = grid.truth.of(recording.reference)
        self._random = np.random.default_rng([protocol.seed, zlib.crc32(self._labels.tobytes())])
        self._mode = protocol.mode_for(recording.benchmark)
        self._span, self._done = recording.span(), 0

    def runs(self) -> list[Run]:
        count, span, labelled = len(self._labels), self._span, np.flatnonzero(present(self._labels))
        if not len(labelled):
            raise ValueError("no frame has a label that shows the target")
        if self._mode == STARTS:
            starts = labelled[np.linspace(0, len(labelled) - 1, self._protocol.starts).astype(int)]
            plan = [(int(start), bool(2 * start >= span.start + span.stop)) for start in starts]
        else:
            plan = [(int(labelled[-1 if self._protocol.reverse else 0]), self._protocol.reverse)]
        self._total = sum(start + 1 - span.start if backwards else span.stop - start for start, backwards in plan)
        follow = {RESETS: self._with_resets, REAL_TIME: self._in_real_time}.get(self._mode, self._straight)
        runs = []
        for start, backwards in plan:
            self._run, self._pipeline = Run.empty(count), self._tracker.pipeline(self._recording)
            follow(self._pairs(start, backwards))
            self._note_problems()
            runs.append(self._run)
        return runs

    @property
    def cameras(self) -> tuple[str, ...]:
        """Those that the last run ended with."""
        used = (self._recording.reference,) if self._pipeline.framer.unaligned else self._pipeline.tracker.cameras
        return tuple(camera for camera in self._recording.cameras if camera in used)

    def _straight(self, pairs: Iterator[tuple[int, Pair]]) -> None:
        self._start(*next(pairs))
        for frame, pair in pairs:
            self._step(frame, pair)

    def _with_resets(self, pairs: Iterator[tuple[int, Pair]]) -> None:
        restart: int | None = 0
        for frame, pair in pairs:
            if restart is None:
                self._step(frame, pair)
                truth, size = self._grid.truth, self._grid.size
                if bounded_overlaps(self._run.boxes[frame][None], truth, size, first=frame)[0] <= 0:
                    self._run.events[frame], restart = Event.FAILURE, frame + RESTART_AFTER
            elif frame >= restart and present(self._labels[frame]):
                self._start(frame, pair)
                restart = None

    def _in_real_time(self, pairs: Iterator[tuple[int, Pair]]) -> None:
        """On a simulated clock: once free, the tracker takes the newest frame, and its box is late by its cost."""
        arrivals = self._recording.timeline.arrivals
        moments = np.maximum.accumulate(arrivals - arrivals[0]) / NANOSECONDS
        published = np.full(len(moments), np.inf)
        first, pair = next(pairs)
        free = moments[first] + self._cost(self._start(first, pair))
        published[first] = moments[first]  # whoever gave the box has it
        for frame, pair in pairs:
            if frame + 1 < self._span.stop and moments[frame + 1] <= free:
                self._pipeline.skip(pair)
            else:
                published[frame] = free = max(free, moments[frame]) + self._cost(self._step(frame, pair))
        self._run.boxes[self._run.is_in(TrackState.LOST)] = np.nan  # the node publishes none
        tracked = np.flatnonzero(np.isfinite(published))
        newest = np.searchsorted(published[tracked], moments, "right") - 1
        self._run.show(np.where(newest >= 0, tracked[newest], -1))

    def _cost(self, seconds: float) -> float:
        return self._protocol.frame_ms / 1000 or seconds

    def _pairs(self, start: int, backwards: bool) -> Iterator[tuple[int, Pair]]:
        recording = self._recording
        frames = range(start, self._span.start - 1, -1) if backwards else range(start, self._span.stop)
        pairs = recording.pairs_backwards(start) if backwards else islice(recording.pairs(), start, None)
        for frame, pair in zip(frames, islice(pairs, len(frames)), strict=True):
            self._run.covered[frame] = True
            yield frame, pair
            self._done += 1
            self._progress(self._done / self._total)

    def _start(self, frame: int, pair: Pair) -> float:
        box = Box(*self._labels[frame])
        if jitter := self._protocol.jitter:
            size = np.array([box.width, box.height])
            shift, growth = self._random.uniform(-jitter, jitter, (2, 2))
            box = Box.from_centre(*(box.centre + shift * size), *(size * (1 + growth)))
        try:
            return self._timed(frame, pair, box, lambda: self._pipeline.start(pair, box), Event.START)
        except ValueError as error:
            raise ValueError(f"the label of frame {frame} cannot start the tracker: {error}") from error

    def _step(self, frame: int, pair: Pair) -> float:
        assert self._pipeline.latest is not None
        return self._timed(frame, pair, self._pipeline.latest.box, lambda: self._pipeline.process(pair), Event.TRACKED)

    def _timed(self, frame: int, pair: Pair, box: Box, step: Callable[[], Output | None], event: Event) -> float:
        """Records the result, and returns the seconds that a node would have spent: it decodes, but reads no files."""
        began = time.perf_counter()
        self._pipeline.framer.frame(pair, box)
        decoded = time.perf_counter()
        fresh = step()
        ended = time.perf_counter()
        output, run = fresh or self._pipeline.latest, self._run
        assert output is not None
        run.boxes[frame], run.confidence[frame] = tuple(output.box), output.confidence
        run.states[frame], run.events[frame] = STATES.index(output.state), event
        if fresh and event is Event.TRACKED:
            run.seconds[frame] = ended - decoded
        return ended - (began if isinstance(self._recording, Bag) else decoded)

    def _note_problems(self) -> None:
        framer = self._pipeline.framer
        for camera, count in framer.refused.items():
            if not isinstance(self._recording, Bag):  # a damaged download; a bad message is the rig's own doing
                raise ValueError(framer.refusals[camera])
            self.notes[camera] = f"{count} {camera} images were refused: {framer.refusals[camera]}"
        if len(self._recording.cameras) > 1:
            if framer.unaligned:
                self.notes["unaligned"] = framer.unaligned
            if not np.all([images >= 0 for images in self._recording.timeline.images.values()], axis=0).any():
                self.notes["unpaired"] = "no two images have the same stamp: see sync.thermal_offset and sync.stamps"
