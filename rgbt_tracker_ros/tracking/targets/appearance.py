"""One target's state in the step, and the way from images to the step and back."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.runner import Arrays, Function, Row, RuntimeState, StepRunner, Task, run_tasks
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images
from rgbt_tracker_ros.tracking.targets.cameras.camera_state import CameraState
from rgbt_tracker_ros.tracking.targets.candidate import Candidate
from rgbt_tracker_ros.tracking.targets.confidence.description import Description
from rgbt_tracker_ros.tracking.targets.recovery.matching import Patch, cut_patch
from rgbt_tracker_ros.tracking.targets.region import SearchRegion

# Seconds. A healthy camera that disagrees with a sure one for this long has seen the target change.
_RELEARN_AFTER = 1.0
_POOR_CONFIDENCE = 0.4
_TEMPLATE_INTERVAL = 5  # updates
# A camera's trust rises from next to nothing to 1 between these shares of the best camera's sight.
_BLIND, _SIGHTED, _LEAST_TRUST = 0.3, 0.9, 1e-4


class Place(NamedTuple):
    """Where to look. A place that is only a guess comes with an earlier `state` of the step, to look with."""

    images: Images
    box: Box
    state: RuntimeState | None = None


class Appearance:
    """known: the cameras that have learnt the target. Boxes are where the `reference` camera sees it.

    frames_unlearnt: since the last `update`. Whoever follows the target counts them.
    """

    def __init__(self, runner: StepRunner, cameras: Sequence[str], reference: str, first_box: Box) -> None:
        self._runner, self._reference, self._first_box = runner, reference, first_box
        self.cameras = {camera: CameraState() for camera in cameras}
        self.known: set[str] = set()
        self._state: RuntimeState = {}
        self.frames_unlearnt = 0
        self._due: list[tuple[str, np.ndarray]] = []  # The cameras whose filters are to be solved, with their controls.

    def start(self, images: Images, box: Box, settings: CommonSettings) -> dict[str, Description]:
        """Learn the target afresh in these cameras. Returns its description in each."""
        names = self._running(images)
        inputs = self._inputs(names, Place(images, box), SearchRegion.around(box, settings), settings)
        ((outputs, state),) = self._runner.run("start", [Row(inputs, {})])
        for entry, values in state.items():
            each_camera = values.shape[1] == len(names)  # A joint filter keeps what it knows from the other camera.
            if entry not in self._state:
                self._state[entry] = values[:, [0] * (len(self.cameras) if each_camera else 1)]
            for name in images if each_camera else ():
                self._state[entry][:, self._slots([name])] = values[:, [names.index(name)]]
        for name, image in images.items():
            self.cameras[name].update_template(cut_patch(image, box))
        self.known.update(images)
        return {name: Description(outputs["description"][0, names.index(name)], name) for name in images if outputs}

    def forget(self) -> None:
        self.known.clear()
        self._state, self.frames_unlearnt, self._due = {}, 0, []
        for camera in self.cameras.values():
            camera.forget()

    def snapshot(self) -> RuntimeState:
        """The step's state, which later frames leave as it is."""
        return dict(self._state)

    def restore(self, snapshot: RuntimeState) -> None:
        self._state = dict(snapshot)

    def believe(self, sight: Mapping[str, float]) -> None:
        """A camera's sight is judged against the other's, so one alone changes nothing."""
        for name, value in sight.items() if len(sight) > 1 else ():
            self.cameras[name].sight = value

    def templates(self) -> dict[str, Patch]:
        return {name: camera.template for name, camera in self.cameras.items() if camera.template}

    def sighted(self, names: Collection[str]) -> list[str]:
        """Those of these cameras that can see the target."""
        return [name for name, trust in self._trust(names).items() if trust > _LEAST_TRUST]

    def localise(
        self, places: Sequence[Place], settings: CommonSettings, function: Function = "track"
    ) -> Task[list[Candidate]]:
        """Search around each place."""
        names = self._running({name for place in places for name in place.images})
        regions = [SearchRegion.around(place.box, settings) for place in places]
        rows = [
            Row(self._inputs(names, place, region, settings), self._entries(names, place.state))
            for place, region in zip(places, regions, strict=True)
        ]
        answers = yield function, rows
        return [
            Candidate.read(answer, row.arrays["controls"], region, names, place.images)
            for place, region, row, answer in zip(places, regions, rows, answers, strict=True)
        ]

    def warm_up(self, images: Images, settings: CommonSettings, batches: Iterable[int]) -> None:
        """Call the step in each way that tracking with these cameras may, so that all of them are compiled."""
        self.start(images, self._first_box, settings)
        functions: list[Function] = ["locate", "track"] if settings.size_search == "network" else ["track"]
        for count in batches:
            for function in functions:
                task = self.localise([Place(images, self._first_box)] * count, settings, function)
                candidate = run_tasks(self._runner, [task])[0][0]
            self._due = [(next(iter(images)), candidate.controls)] * count
            run_tasks(self._runner, [self.refit()])

    def update(self, candidate: Candidate, interval: float, settings: CommonSettings) -> None:
        """Keep what the step learnt of a candidate. The tracker has been sure of it for `interval` more seconds."""
        self._assign(self._slots(candidate.running), candidate.learnt)
        interval *= min(self.frames_unlearnt, settings.network_interval)
        self.frames_unlearnt = 0
        for name, seen in candidate.cameras.items():
            camera = self.cameras[name]
            if seen.confidence >= _POOR_CONFIDENCE:
                camera.unsure_seconds = 0.0
            elif settings.detect_loss:
                impaired = camera.is_impaired(seen.image, candidate.box)
                camera.unsure_seconds = 0.0 if impaired else camera.unsure_seconds + interval
                if camera.unsure_seconds < _RELEARN_AFTER:
                    continue
            camera.updates += 1
            if camera.updates % _TEMPLATE_INTERVAL == 2:
                camera.update_template(seen.patch)
            # The cameras take turns, so that no frame pays for both.
            turn = camera.updates + self._slots([name]).start
            leads = not self._runner.joint or name == next(iter(candidate.cameras))
            if leads and turn % settings.refit_interval == 0:
                self._due.append((name, candidate.controls))
        self._update_parallax(candidate, settings)

    def refit(self) -> Task[None]:
        """Solve the filters whose turn it is."""
        due, self._due = [(self._running([name]), controls) for name, controls in self._due], []
        # It reads only the size, which the cameras share.
        rows = [Row({"controls": controls[:, : len(names)]}, self._entries(names)) for names, controls in due]
        for (names, _), solved in zip(due, (yield "solve", rows) if rows else (), strict=True):
            self._assign(self._slots(names), solved.state)

    def _update_parallax(self, candidate: Candidate, settings: CommonSettings) -> None:
        """Follow the gap between the two cameras' own boxes, so that they keep adding up."""
        seen = dict(candidate.cameras)
        if len(seen) < 2 or min(each.confidence for each in seen.values()) < settings.found_above:
            return
        reference = seen.pop(self._reference).centre
        follower, other = seen.popitem()
        gaps = np.subtract(other.centre, reference) / (candidate.box.width, candidate.box.height)
        self.cameras[follower].follow_parallax(gaps.tolist())

    def _inputs(self, names: Sequence[str], place: Place, region: SearchRegion, settings: CommonSettings) -> Arrays:
        pixels, images, inputs, controls = self._runner.pixels, place.images, {}, []
        # This frame stands for those skipped.
        frames = min(self.frames_unlearnt + 1, settings.network_interval)
        trust = self._trust(images)
        for name in names:
            camera, image = self.cameras[name], images.get(name) or next(iter(images.values()))
            rate = max(
                1 - (1 - settings.update_rate) ** frames, 1 / (camera.updates + 2) if settings.quick_start else 0
            )
            forced = not settings.detect_loss or camera.unsure_seconds >= _RELEARN_AFTER
            if name in images:
                crop = camera.normaliser.apply(image.sample(region.centre, region.extent, pixels))
            else:
                crop = np.zeros((pixels, pixels, 3 if name == "rgb" else 1), np.float32)
            inputs[name] = crop.reshape(1, pixels, pixels, -1)
            geometry = region.geometry(image.bounds, self._first_box, image.locate(region.centre)[2])
            exposure = camera.normaliser.level, camera.normaliser.spread
            controls.append([*geometry, *exposure, trust.get(name, 0), place.state is not None, rate, forced])
        return inputs | {"controls": np.array([controls], np.float32)}

    def _trust(self, names: Collection[str]) -> dict[str, float]:
        best = max((self.cameras[name].sight for name in names), default=0) + 1e-9
        shares = {name: ((self.cameras[name].sight + 1e-9) / best - _BLIND) / (_SIGHTED - _BLIND) for name in names}
        return {name: max(min(max(share, 0), 1) ** 2, _LEAST_TRUST) for name, share in shares.items()}

    def _running(self, present: Collection[str]) -> list[str]:
        """The cameras that the step runs on, in their fixed order."""
        return [name for name in self.cameras if name in present or self._runner.joint]

    def _slots(self, names: Sequence[str]) -> slice:
        first = list(self.cameras).index(names[0])
        return slice(first, first + len(names))

    def _entries(self, names: Sequence[str], state: RuntimeState | None = None) -> RuntimeState:
        state, slots = state or self._state, self._slots(names)
        return state if len(names) == len(self.cameras) else {entry: each[:, slots] for entry, each in state.items()}

    def _assign(self, slots: slice, changes: RuntimeState) -> None:
        for entry, values in changes.items():
            if values.shape == self._state[entry].shape:
                self._state[entry] = values
            else:
                self._state[entry] = self._state[entry][[0]]  # A copy, as snapshots share the old one.
                self._state[entry][:, slots] = values
