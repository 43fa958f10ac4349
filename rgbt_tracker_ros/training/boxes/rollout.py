"""Short runs in closed loop: each crop is cut where the tracker's own last box says, by the step that tracks."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.normalisation import ContrastNormaliser
from rgbt_tracker_ros.tracking.step.step import Step, learning_gate, unpack
from rgbt_tracker_ros.tracking.targets.motion import Motion
from rgbt_tracker_ros.tracking.targets.region import SearchRegion
from rgbt_tracker_ros.training.boxes.jitter import JitteredField
from rgbt_tracker_ros.training.boxes.loss import Outcome, box_loss
from rgbt_tracker_ros.training.scenes.looks import graded, log_uniform
from rgbt_tracker_ros.training.scenes.short_scene import Truth

_INTERVAL = 1 / 30
_SOLVE_INTERVAL = 3
_PROBE_SHARE, _KICK_SHARE, _DRIFT_SHARE = 0.08, 0.04, 0.25
_SURE, _FOLLOWED = 0.5, 0.25


class Playable(Protocol):
    """What is needed of a scene, drawn or real. See `Scene`."""

    wildness: float
    aged: bool

    def bounds(self, frame: int) -> Box: ...

    def box(self, frame: int) -> Box: ...

    def rival(self, frame: int) -> tuple[float, float]: ...

    def crop(self, frame: int, region: SearchRegion, pixels: int, hide: bool = False) -> tuple[np.ndarray, Truth]: ...


SceneMaker = Callable[[np.random.Generator, str, int], Playable]  # for that camera, and so many frames


class _Run:
    """One scene, and the host's part of tracking in it."""

    def __init__(self, seed: Sequence[int], scenes: SceneMaker, camera: str, frames: int) -> None:
        self.random = random = np.random.default_rng(seed)
        self.scene = scenes(random, camera, frames)
        self.normaliser, self.motion = ContrastNormaliser(), Motion(self.scene.box(0))
        self.rate = log_uniform(random, 0.03, 0.1)
        self.drift = graded(random, self.scene.wildness, 0.03, 0.4)
        self.doubt = False

    def drifts(self, frame: int, truth: Truth) -> bool:
        """Whether the tracker is now made to learn a wrong box, as hundreds of frames might have led it to."""
        if frame == 1:
            return self.scene.aged
        return (
            self.scene.aged
            and frame % _SOLVE_INTERVAL == 0
            and truth.visibility > 0.7
            and self.random.random() < _DRIFT_SHARE * self.scene.wildness**2
        )

    def drifted(self, truth: Box) -> Box:
        """Off at random; and often still of the first box's shape or size, as a tracker's that lags."""
        first, lag = self.scene.box(0), self.random.uniform(0, 0.7) * (self.random.random() < 0.3)
        width, height = np.clip(np.divide((first.width, first.height), (truth.width, truth.height)) ** lag, 0.6, 1.6)
        # What it holds lies anywhere on the target.
        x, y = self.random.uniform(-0.4, 0.4, 2) * (truth.width * (1 - width), truth.height * (1 - height))
        box = truth.resized(width * truth.width, height * truth.height).moved(x, y)
        return jittered(self.random, box, self.drift / 2, self.drift)

    def expected(self, frame: int) -> tuple[Box, bool]:
        """Where to look, and whether that is a probe: one of the places that a search for a lost target tries."""
        random, truth = self.random, self.scene.box(frame)
        if frame == 1 and self.scene.aged:
            self.motion.jump_to(jittered(random, truth, 0.15, 0.15))
            self.doubt = random.random() < 0.5
        elif frame > 1 and random.random() < _PROBE_SHARE:
            place = self.scene.rival(frame) if random.random() < 0.7 else truth.centre
            return jittered(random, Box.from_centre(*place, truth.width, truth.height), 0.15, 0.2), True
        box = self.motion.predicted(_INTERVAL)
        astray = math.dist(box.centre, truth.centre) > 3 * max(math.sqrt(truth.area), 8)
        if astray or max(abs(math.log(box.width / truth.width)), abs(math.log(box.height / truth.height))) > 1.1:
            self.motion.jump_to(box := jittered(random, truth, 0.4, 0.2))
            self.doubt = True
        kicked = frame > 1 and random.random() < _KICK_SHARE * self.scene.wildness
        return jittered(random, box, 0.1, 0.12) if kicked else box, False

    def follow(self, box: Box, confidence: float) -> None:
        self.doubt = confidence < _SURE
        if confidence < _FOLLOWED:
            self.motion.coast(_INTERVAL)
        else:
            last = self.motion.box
            self.motion.move_to(box.resized(last.width, last.height) if self.doubt else box, _INTERVAL)


class Rollout:
    """A batch of runs with one camera, which `advance` takes through their frames together."""

    def __init__(
        self,
        step: Step,
        settings: CommonSettings,
        camera: str,
        scenes: SceneMaker,
        seeds: Sequence[Sequence[int]],
        frames: int,
    ) -> None:
        self._step, self._settings, self._camera, self._frame = step, settings, camera, 0
        self._runs = [_Run(seed, scenes, camera, frames) for seed in seeds]
        regions = [SearchRegion.around(run.motion.box, settings) for run in self._runs]
        with torch.no_grad():
            self._state = step.start(self._draw(regions, [False] * len(regions))[0], {})[1]

    def advance(self) -> Outcome:
        """Track the next frame. The outcome's loss has gradients; nothing that is remembered does."""
        self._frame += 1
        step, runs = self._step, self._runs
        boxes, probes = zip(*(run.expected(self._frame) for run in runs), strict=True)
        regions = [SearchRegion.around(box, self._settings) for box in boxes]
        inputs, truths = self._draw(regions, probes)
        crops, controls = unpack(inputs)
        found = step.localise(
            crops, controls, self._state, JitteredField([run.random for run in runs], controls.size[:, 0])
        )
        true_boxes = self._tensor([region.encode(truth.box) for region, truth in zip(regions, truths, strict=True)])
        masks = torch.from_numpy(np.stack([truth.mask for truth in truths])).to(step.device)
        visibility = self._tensor([truth.visibility for truth in truths])
        outcome = box_loss(found, controls.size[:, 0], true_boxes, visibility, masks)

        with torch.no_grad():
            learnt = found.estimate.box.nan_to_num().clamp(-5, 0.5)
            rate, gate = controls.rate.clone(), learning_gate(found.estimate, controls)
            answers = torch.cat([learnt, found.estimate.confidence], -1)[:, 0].tolist()
            for row, (run, region, (*box, confidence)) in enumerate(zip(runs, regions, answers, strict=True)):
                if probes[row]:
                    gate[row] = 0
                elif run.drifts(self._frame, truths[row]):
                    run.motion.box = drifted = run.drifted(truths[row].box)
                    learnt[row, 0], run.doubt = self._tensor(region.encode(drifted)), False
                    rate[row], gate[row] = run.random.uniform(0.6, 1.0), 1
                else:
                    run.follow(region.box(*box), confidence)
            self._state |= step.update(self._state, found, learnt, rate, gate)
            for _ in range(2 if self._frame == 1 else self._frame % _SOLVE_INTERVAL == 0):
                self._state |= step.filter.solve(self._state, controls.size)
        return outcome

    def _draw(self, regions: Sequence[SearchRegion], probes: Sequence[bool]) -> tuple[dict[str, Tensor], list[Truth]]:
        crops, controls, truths = [], [], []
        for run, region, probe in zip(self._runs, regions, probes, strict=True):
            crop, truth = run.scene.crop(self._frame, region, self._step.pixels, probe and run.random.random() < 0.5)
            crops.append(run.normaliser.apply(crop).reshape(*crop.shape[:2], -1))
            exposure = run.normaliser.level, run.normaliser.spread
            geometry = region.geometry(run.scene.bounds(self._frame), run.scene.box(0))
            rate = run.rate if run.scene.aged else max(run.rate, 1 / (self._frame + 1))
            controls.append([[*geometry, *exposure, 1, run.doubt or probe, rate, 0]])
            truths.append(truth)
        pixels = torch.from_numpy(np.stack(crops)).to(self._step.device)
        return {self._camera: pixels, "controls": self._tensor(controls)}, truths

    def _tensor(self, values: Sequence) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._step.device)


def jittered(random: np.random.Generator, box: Box, shift: float, growth: float) -> Box:
    """`shift` and `growth` are the deviations of the centre, in sizes, and of the log size."""
    size = np.array([box.width, box.height])
    scales = np.exp(growth * (0.75 * random.normal() + 0.66 * random.normal(size=2)))
    return Box.from_centre(*(box.centre + shift * size * random.normal(size=2)), *(size * scales))
