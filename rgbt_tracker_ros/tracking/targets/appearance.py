"""One target's state in the step, and what the host knows of it in each camera."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.cameras.camera_image import Images, covering
from rgbt_tracker_ros.tracking.cameras.frame_gate import FrameGate
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.region import SearchRegion
from rgbt_tracker_ros.tracking.runner import Row, RuntimeState, StepRunner, run_together
from rgbt_tracker_ros.tracking.targets.candidate import Candidate

_TEMPLATE_RATE = 0.02
_PARALLAX_RATE, _PARALLAX_DECAY = 0.08, 0.008
_MAX_PARALLAX_STEP = 0.3  # Target sizes. Boxes farther apart belong to different things.
_GOOD_SCORE = 0.5
_RELEARN_SECONDS = 1.0
_CAMERA_SECONDS, _BLIND = 0.15, 0.5  # over a 9 Hz camera's period; and a share of the best camera's weight


@dataclass
class CameraState:
    """weight: the probability that this camera can see the target. seen_at: when it last did, by the gate's clock.

    parallax: where it sees the target, less where the reference camera does, in target sizes.
    """

    seen_at: float
    weight: float = 1.0
    parallax: Pair = (0.0, 0.0)
    updates: int = 0


class Lesson(NamedTuple):
    """row: for the step's `learn`."""

    appearance: "Appearance"
    candidate: Candidate
    row: Row


class Appearance:
    """cameras: those that have learnt the target. Boxes are where the reference camera sees it."""

    def __init__(self, runner: StepRunner, gate: FrameGate, first_box: Box) -> None:
        self._runner, self._gate, self._first = runner, gate, SearchRegion.around(first_box)
        self.cameras: dict[str, CameraState] = {}
        self._state: RuntimeState = {}

    def join(self, gate: FrameGate) -> None:
        self._gate = gate

    @property
    def waits(self) -> bool:
        """Whether to wait for a camera's next image. Between a slow one's, a blind camera would lead the box astray."""
        gate = self._gate
        due = [
            each.weight for name, each in self.cameras.items() if 0 < gate.clock - gate.heard_at[name] < _CAMERA_SECONDS
        ]
        present = [each.weight for name, each in self.cameras.items() if name in gate.images]
        return max(present, default=0) < _BLIND * max(due, default=0)

    def views(self, box: Box, velocity: Pair) -> Images:
        """The gate's images, each in line with the reference camera's newest, for a target of that own velocity."""
        gate, views = self._gate, {}
        along_x, along_y = (own + shift / gate.interval for own, shift in zip(velocity, gate.motion.shift, strict=True))
        for name, image in gate.images.items():
            (x, y), lag = self.cameras[name].parallax if name in self.cameras else (0, 0), gate.lags[name]
            views[name] = copy(image)
            views[name].offset = x * box.width - along_x * lag, y * box.height - along_y * lag
        return views

    def candidate(self, images: Images, box: Box, spread: Pair, settings: CommonSettings) -> Candidate | None:
        """A place to look at, around the box. None if no camera can."""
        images = covering({name: each for name, each in images.items() if name in self.cameras}, box)
        return self._candidate(images, box, spread, settings) if images and not self.waits else None

    def strangers(self, images: Images, sure: Candidate) -> Images:
        """The cameras to start afresh: new ones, and any that can see but has long missed what another is sure of."""
        now, cameras = self._gate.clock, self.cameras
        led = bool(sure.proposed) and any(each.seen_at == now for each in cameras.values())
        stale = [name for name in sure.images if led and now - cameras[name].seen_at > _RELEARN_SECONDS]
        stale = [name for name in stale if sure.own("visibility", name)[0] > _GOOD_SCORE]
        return {name: each for name, each in images.items() if name not in cameras or name in stale}

    def start(self, images: Images, box: Box, settings: CommonSettings) -> None:
        """Learn the target afresh in these cameras."""
        place, runner = self._candidate(images, box, (0, 0), settings), self._runner
        state = runner.run("start", [Row(place.filter_row(runner.pixels).arrays, {})])[0].state
        if settings.size_search == "network":
            state |= runner.run("enrol", [Row(place.network_row().arrays, {})])[0].state
        for entry, values in state.items():
            each_camera = values.shape[1] == len(place.cameras)  # A joint filter keeps what it knows from the other.
            if entry not in self._state:
                self._state[entry] = values[:, [0] * (len(self._gate.cameras) if each_camera else 1)]
            for name in images if each_camera else ():
                self._assign([name], {entry: values[:, [place.cameras.index(name)]]})
        self.cameras |= {name: CameraState(self._gate.clock) for name in images}

    def weigh(self, candidate: Candidate, weights: Mapping[str, float]) -> None:
        """Take in a candidate that is likely to be the target. A camera's weight is judged against the other's."""
        good = [
            name
            for name in candidate.images
            if candidate.own("score" if candidate.proposed else "peak", name)[0] > _GOOD_SCORE
        ]
        for name in good:
            self.cameras[name].seen_at = self._gate.clock
        for name, weight in weights.items() if len(weights) > 1 else ():
            self.cameras[name].weight = weight
        if len(good) > 1:
            self._follow_parallax(candidate)

    def lesson(self, candidate: Candidate, box: Box, frames: int, gate: float, settings: CommonSettings) -> Lesson:
        """The target is in `box`. The candidate stands for so many frames."""
        cameras, best = [self.cameras.get(name) for name in candidate.cameras], max(candidate.weights)
        rate = 1 - (1 - settings.update_rate) ** frames
        rates = [max(rate, settings.quick_start / (each.updates + 2)) if each else 0 for each in cameras]
        x, y, *sides = candidate.region.encode(box)
        inputs = {
            "centre": candidate.each(x, y),
            "size": candidate.each(*np.exp(sides)),
            "peak": candidate.outputs["peak"][None],
        }
        inputs["rate"], inputs["gate"] = np.array(
            [rates, [gate * each / best for each in candidate.weights]], np.float32
        )[:, None, :, None]
        inputs["template_rate"] = candidate.each(1 - (1 - _TEMPLATE_RATE) ** frames)
        return Lesson(self, candidate, Row(inputs, candidate.state))

    def _candidate(self, images: Images, box: Box, spread: Pair, settings: CommonSettings) -> Candidate:
        names, known = self._running(images), images.keys() & self.cameras.keys()
        weights = [self.cameras[name].weight ** 2 + 1e-6 if name in known else 0 for name in names]
        region = SearchRegion.around(box, settings.search_scale, settings.squareness)
        return Candidate(images, names, weights, region, self._first, spread, self._entries(names))

    def _take(self, candidate: Candidate, learnt: RuntimeState, settings: CommonSettings) -> list[Sequence[str]]:
        """Returns the cameras of each filter that is due. They take turns, so that no frame solves both."""
        self._assign(candidate.cameras, learnt)
        for name in candidate.images:
            self.cameras[name].updates += 1
        leaders = list(candidate.images)[: 1 if self._runner.joint else None]
        turns = {name: self.cameras[name].updates + self._gate.cameras.index(name) for name in leaders}
        return [self._running([name]) for name, turn in turns.items() if turn % settings.refit_interval == 0]

    def _follow_parallax(self, candidate: Candidate) -> None:
        """Follow the gap between the two cameras' own peaks, so that they keep adding up."""
        reference = self._gate.reference
        (follower,) = (name for name in candidate.images if name != reference)
        gaps = (
            np.subtract(candidate.own("shift", follower), candidate.own("shift", reference)) * candidate.region.extent
        )
        if abs(gaps := gaps / candidate.region.size).max() < _MAX_PARALLAX_STEP:
            camera = self.cameras[follower]
            x, y = (np.multiply(camera.parallax, 1 - _PARALLAX_DECAY) + _PARALLAX_RATE * gaps).clip(-1, 1).tolist()
            camera.parallax = x, y

    def _running(self, present: Collection[str]) -> list[str]:
        """The cameras that the step runs on, in their fixed order."""
        return [name for name in self._gate.cameras if name in present or self._runner.joint]

    def _slots(self, names: Sequence[str]) -> slice:
        first = self._gate.cameras.index(names[0])
        return slice(first, first + len(names))

    def _entries(self, names: Sequence[str]) -> RuntimeState:
        if len(names) == len(self._gate.cameras):
            return self._state
        return {entry: each[:, self._slots(names)] for entry, each in self._state.items()}

    def _assign(self, names: Sequence[str], changes: RuntimeState) -> None:
        for entry, values in changes.items():
            if values.shape == self._state[entry].shape:
                self._state[entry] = values
            else:
                self._state[entry] = self._state[entry][[0]]  # A copy, as entries may share one array.
                self._state[entry][:, self._slots(names)] = values


def learn(runner: StepRunner, lessons: Sequence[Lesson], settings: CommonSettings) -> None:
    """Teach each appearance its lesson, then solve the filters whose turn it is."""
    answers = run_together(runner, "learn", [each.row for each in lessons])
    due = [
        (appearance, names, row.arrays["size"][:, : len(names)])
        for (appearance, candidate, row), answer in zip(lessons, answers, strict=True)
        for names in appearance._take(candidate, answer.state, settings)
    ]
    rows = [Row({"size": size}, appearance._entries(names)) for appearance, names, size in due]
    for (appearance, names, _), answer in zip(due, run_together(runner, "solve", rows), strict=True):
        appearance._assign(names, answer.state)
