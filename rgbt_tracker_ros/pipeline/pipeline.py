"""The life of one target: from the box that starts it, through each pair, to its loss."""

import dataclasses
from collections.abc import Callable

import numpy as np

from rgbt_tracker_ros.pipeline.grid import box_in_grid, frame_in_grid
from rgbt_tracker_ros.pipeline.history import History
from rgbt_tracker_ros.pipeline.loops import LoopDetector
from rgbt_tracker_ros.pipeline.output import Output
from rgbt_tracker_ros.pipeline.settings import PipelineSettings
from rgbt_tracker_ros.rig import decoding
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.framing import Decoder, Framer, Size
from rgbt_tracker_ros.rig.pairs import NANOSECONDS, Capture, Pair, nanoseconds
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.result import TrackResult, TrackState
from rgbt_tracker_ros.tracking.tracker import Tracker

# A stamp this far from a frame's still means that frame; rounding to float seconds moves it far less.
_SAME_FRAME = nanoseconds(0.002)
_NO_RESPONSE = np.zeros((0, 0), np.float32)


class Pipeline:
    """Pairs in, boxes out. Give every pair, in order, to `process` or, if there is no time for it, to `skip`.

    A box that is refused raises ValueError and leaves the current track as it is.
    """

    def __init__(
        self,
        tracker: Tracker,
        settings: PipelineSettings | None = None,
        calibration: Calibration | None = None,
        decode: Decoder = decoding.decode,
    ) -> None:
        self.tracker = tracker
        self.settings = settings = settings or PipelineSettings()
        alignment = settings.alignment if len(settings.cameras) > 1 else "registered"
        self.framer = Framer(settings.reference, calibration, tracker.cameras, decode, alignment)
        self.latest: Output | None = None  # None while there is no target
        self.targets = 0  # how many have been started
        self._history, self._loops = History(settings.catch_up), LoopDetector()
        self._waiting = settings.first_box  # a box whose frame has not come yet
        self._waiting_for = 0
        self._grid: Size = (0, 0)
        self._began_blind: int | None = None  # when the target began, if the reference camera was still unknown
        self._used: dict[str, Capture] = {}

    def set_target(self, box: Box, stamp: int = 0) -> Output | None:
        """Start on the frame with this stamp (nanoseconds; 0 for the newest), and catch up with the newest.

        Returns None if that frame is still to come.
        """
        pairs = self._history.pairs
        ahead = stamp - self.stamp(pairs[-1].lead) if stamp and pairs else 0
        if not pairs or _SAME_FRAME < ahead < nanoseconds(self.settings.sync.max_offset):
            self._waiting, self._waiting_for = box, stamp if pairs else 0
            return None
        if ahead >= -_SAME_FRAME:  # far ahead is another clock, whose "now" is the newest frame
            return self._start_on_newest(box)
        if stamp < self.stamp(pairs[0].lead) - nanoseconds(self.settings.sync.max_age):
            raise ValueError(
                f"it is stamped {-ahead / NANOSECONDS:.1f} s before the newest frame, and its own frame is not kept "
                f"(catch_up.seconds is {self.settings.catch_up.seconds:g}); stamp 0 means the newest frame"
            )
        first, *later = self._history.since(stamp)
        output = self.start(first, box)
        for pair in later:
            output = self._track(pair) or output
        return output

    def start(self, pair: Pair, box: Box) -> Output:
        """Start a target on this pair."""
        frame = self.framer.frame(pair, box)
        captures = _usable(pair, frame)
        if not captures:
            cause = self.framer.unaligned or "; ".join(self.framer.refusals.values()) or "its camera is silent"
            raise ValueError(f"its frame has no usable image: {cause}")
        self.tracker.init(frame, box)
        self.targets += 1
        self._waiting, self._grid = None, self._size()
        self._began_blind = pair.lead.time if self._is_blind() else None
        self._used = {capture.camera: capture for capture in captures}
        weights = {camera: (camera in self._used) / len(captures) for camera in self.tracker.cameras}
        return self._output(pair, captures, frame, TrackResult(box, 1.0, TrackState.TRACKING, _NO_RESPONSE, weights))

    def process(self, pair: Pair) -> Output | None:
        """The box for this pair. None if there is no target, or the pair brings nothing new."""
        return self._receive(pair, self._track)

    def skip(self, pair: Pair) -> Output | None:
        """Remember the pair without decoding it, unless it is the one on which a target starts."""
        return self._receive(pair, lambda _: None)

    def reset(self) -> None:
        self.latest = self._waiting = self._began_blind = None

    def lost(self) -> TrackResult:
        """The result for a moment without an image. There must be a target."""
        assert self.latest is not None
        weights = dict.fromkeys(self.tracker.cameras, 0.0)
        return TrackResult(self.latest.box, 0.0, TrackState.LOST, _NO_RESPONSE, weights)

    def stamp(self, capture: Capture) -> int:
        """The stamp of a box from this capture: its own, moved by any offset to the reference camera's clock."""
        by_header = self.settings.sync.stamps == "header" and capture.camera != self.framer.reference
        return capture.time if by_header or capture.stamp == 0 else capture.stamp

    def _receive(self, pair: Pair, follow: Callable[[Pair], Output | None]) -> Output | None:
        self._history.add(pair)
        if self.settings.first_box and self._loops.starts_again(pair):
            self.latest, self._waiting, self._waiting_for = None, self.settings.first_box, 0
        if self._began_blind is not None and pair.capture(self.framer.reference):
            self._meet_reference(pair)
        if pair.went_back:
            self._waiting_for = 0
        if self._waiting and self.stamp(pair.lead) >= self._waiting_for - _SAME_FRAME:
            box = self._waiting
            if _usable(pair, self.framer.frame(pair, box)):
                try:
                    return self.start(pair, box)
                except ValueError as error:
                    if not self._is_blind():  # or else it may yet fit the reference camera
                        self._waiting = None
                        raise RefusedTargetError(f"the box {[round(side, 1) for side in box]}: {error}") from error
        return follow(pair) if self.latest else None

    def _is_blind(self) -> bool:
        return self.framer.calibration is None and self.framer.reference not in self.framer.sizes

    def _meet_reference(self, pair: Pair) -> None:
        """The target began on the other camera, on trust that the two share a grid. Now that can be checked."""
        assert self._began_blind is not None
        self.framer.frame(pair)
        if self.framer.reference not in self.framer.sizes:
            return
        just_began = pair.lead.time - self._began_blind < nanoseconds(self.settings.sync.max_age)
        if not self.framer.unconfirmed:
            self._began_blind = None
        if self.framer.unaligned or (just_began and self.settings.first_box):
            self._began_blind = None
            self.latest, self._waiting, self._waiting_for = None, self.settings.first_box, 0

    def _start_on_newest(self, box: Box) -> Output:
        newest = self._history.pairs[-1]
        # The very newest may be corrupt, or hold only a camera that cannot be used.
        oldest = newest.lead.time - nanoseconds(self.settings.sync.max_age)
        recent = (pair for pair in reversed(self._history.pairs) if pair.lead.time >= oldest)
        return self.start(next((pair for pair in recent if _usable(pair, self.framer.frame(pair, box))), newest), box)

    def _track(self, pair: Pair) -> Output | None:
        assert self.latest is not None
        frame = self.framer.frame(pair, self.latest.box)
        fresh = [capture for capture in _usable(pair, frame) if capture is not self._used.get(capture.camera)]
        if not fresh or self._is_stale(fresh, pair):
            needed = (self.framer.reference,) if self.framer.unaligned else self.tracker.cameras
            gone = not any(pair.capture(camera) for camera in needed)
            return self._output(pair, [pair.lead], frame, self.lost()) if gone else None
        self._used.update((capture.camera, capture) for capture in fresh)
        size = self._size()
        if size == self._grid:
            return self._output(pair, fresh, frame, self.tracker.update(frame))
        result = self.tracker.update(frame_in_grid(frame, size, self._grid))
        box = box_in_grid(result.box, self._grid, size)
        return self._output(pair, fresh, frame, dataclasses.replace(result, box=box))

    def _is_stale(self, captures: list[Capture], pair: Pair) -> bool:
        """A late camera's image that is all there is, and older than the last box."""
        assert self.latest is not None
        late = pair.lead not in captures and max(capture.time for capture in captures) < self.latest.capture.time
        return late and not pair.went_back and self.latest.state is not TrackState.LOST

    def _output(self, pair: Pair, captures: list[Capture], frame: Frame, result: TrackResult) -> Output:
        capture = pair.lead if pair.lead in captures else captures[0]
        self.latest = Output(self.stamp(capture), capture, frame, result)
        return self.latest

    def _size(self) -> Size:
        """Of the reference camera, or what must be assumed of it while it has sent nothing."""
        sizes, calibration = self.framer.sizes, self.framer.calibration
        calibrated = calibration and getattr(calibration, f"{self.framer.reference}_size")
        return sizes.get(self.framer.reference) or calibrated or next(iter(sizes.values()))


class RefusedTargetError(ValueError):
    """A box that waited for its frame turned out not to fit it."""


def _usable(pair: Pair, frame: Frame) -> list[Capture]:
    return [capture for capture in pair.captures if frame.image(capture.camera) is not None]
