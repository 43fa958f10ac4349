"""One target's state in the step, and the way from images to the step and back."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.runner import Arrays, Function, RuntimeState, StepRunner
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images
from rgbt_tracker_ros.tracking.targets.cameras.camera_state import CameraState
from rgbt_tracker_ros.tracking.targets.candidate import CameraResponse, Candidate
from rgbt_tracker_ros.tracking.targets.confidence.description import Description
from rgbt_tracker_ros.tracking.targets.recovery.matching import Patch, cut_patch
from rgbt_tracker_ros.tracking.targets.region import SearchRegion
from rgbt_tracker_ros.tracking.targets.steadiness import Steadiness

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


Row = tuple[Images, SearchRegion, RuntimeState | None]


class Appearance:
    """known: the cameras that have learnt the target. Boxes are where the `reference` camera sees it."""

    def __init__(self, runner: StepRunner, cameras: Sequence[str], reference: str, first_box: Box) -> None:
        self._runner, self._reference, self._first_box = runner, reference, first_box
        self.cameras = {camera: CameraState() for camera in cameras}
        self.known: set[str] = set()
        self._state: RuntimeState = {}
        self._steadiness = Steadiness()

    def start(self, images: Images, box: Box, settings: CommonSettings) -> dict[str, Description]:
        """Learn the target afresh in these cameras. Returns its description in each."""
        names = self._running(images)
        inputs = self._inputs(names, [(images, SearchRegion.around(box, settings), None)], settings)
        outputs, state = self._runner.run("start", inputs, {})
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
        self._state, self._steadiness = {}, Steadiness()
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

    def localise(self, places: Sequence[Place], settings: CommonSettings) -> list[Candidate]:
        """Search around each place, as one batch."""
        names = self._running({name for images, _, _ in places for name in images})
        rows = [(images, SearchRegion.around(box, settings), state) for images, box, state in places]
        return self._run("track", names, rows, self._inputs(names, rows, settings))

    def glide(self, images: Images, box: Box, settings: CommonSettings) -> Candidate | None:
        """The filters' answer around the box, if the target is steady enough for that. Call it on each frame."""

        def locate() -> Candidate:
            names, rows = self._running(images), [(images, SearchRegion.around(box, settings), None)]
            return self._run("locate", names, rows, self._inputs(names, rows, settings))[0]

        return self._steadiness.follow(images.keys(), locate, settings)

    def warm_up(self, images: Images, settings: CommonSettings) -> None:
        """Call the step in each way that tracking with these cameras may, so that all of them are compiled."""
        self.start(images, self._first_box, settings)
        names, row = self._running(images), (images, SearchRegion.around(self._first_box, settings), None)
        calls: list[tuple[Function, int]] = [("track", 1), ("track", 2)]
        calls += [("track", 3), ("track", 4)] if settings.size_search == "pyramid" else []
        calls += [("locate", 1)] if settings.size_search == "network" else []
        for function, count in calls:
            candidates = self._run(function, names, [row] * count, self._inputs(names, [row] * count, settings))
        self._solve(names[0], candidates[0])

    def _run(self, function: Function, names: list[str], rows: Sequence[Row], inputs: Arrays) -> list[Candidate]:
        (state, *others), slots = (self._entries(names, earlier) for _, _, earlier in rows), self._slots(names)
        if others:
            state = {entry: values[[0] * len(rows)] for entry, values in state.items()}
        for row, other in enumerate(others, 1):
            for entry, values in other.items():
                state[entry][row] = values[0]
        outputs, learnt = self._runner.run(function, inputs, state)

        candidates = []
        for row, (images, region, _) in enumerate(rows):
            answers = outputs["cameras"][row]
            x, y, log_width, log_height, confidence, clarity, score, peak, _ = (answers[:, -1] @ answers).tolist()
            stats = outputs["convergence"][row].tolist() if "convergence" in outputs else [[]]
            box, described = region.box(x, y, log_width, log_height), "description" in outputs
            cameras = {
                name: CameraResponse(
                    image=images[name],
                    box=box,
                    centre=region.point(*own[:2]),
                    confidence=own[4],
                    weight=own[-1],
                    spread=self.cameras[name].normaliser.spread,
                    solver_stats=stats[place % len(stats)],
                    cues=own[5:8] + outputs["cues"][row, place].tolist() if described else [],
                    description=Description(outputs["description"][row, place], name) if described else None,
                )
                for place, (name, own) in enumerate(zip(names, answers.tolist(), strict=True))
                if name in images
            }
            candidates.append(
                Candidate(
                    box=box,
                    region=region,
                    confidence=min(confidence, 1.0),
                    clarity=clarity,
                    score=score,
                    peak=peak,
                    shift=max(abs(x), abs(y)),
                    growth=max(abs(math.log(box.width / region.size[0])), abs(math.log(box.height / region.size[1]))),
                    response=outputs["response"][row],
                    relative_response=outputs["relative_response"][row],
                    cameras=cameras,
                    learnt={entry: values[row : row + 1] for entry, values in learnt.items()},
                    slots=slots,
                    controls=inputs["controls"][row : row + 1],
                )
            )
        return candidates

    def update(self, candidate: Candidate, interval: float, settings: CommonSettings) -> None:
        """Keep what the step learnt of a candidate. The tracker has been sure of it for `interval` more seconds."""
        if not candidate.learnt:
            return
        self._assign(candidate.slots, candidate.learnt)
        interval *= min(self._steadiness.frames_unlearnt, settings.network_interval)
        self._steadiness.learnt(candidate, settings)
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
                self._solve(name, candidate)
        self._update_parallax(candidate, settings)

    def _solve(self, name: str, candidate: Candidate) -> None:
        names = self._running([name])
        controls = candidate.controls[:, : len(names)]  # It reads only the size, which the cameras share.
        self._assign(self._slots(names), self._runner.run("solve", {"controls": controls}, self._entries(names))[1])

    def _update_parallax(self, candidate: Candidate, settings: CommonSettings) -> None:
        """Follow the gap between the two cameras' own boxes, so that they keep adding up."""
        seen = dict(candidate.cameras)
        if len(seen) < 2 or min(each.confidence for each in seen.values()) < settings.found_above:
            return
        reference = seen.pop(self._reference).centre
        follower, other = seen.popitem()
        gaps = np.subtract(other.centre, reference) / (candidate.box.width, candidate.box.height)
        self.cameras[follower].follow_parallax(gaps.tolist())

    def _inputs(self, names: Sequence[str], rows: Sequence[Row], settings: CommonSettings) -> dict[str, np.ndarray]:
        pixels, inputs = self._runner.pixels, {}
        controls: list[list[list[float]]] = [[] for _ in rows]
        # This frame stands for those skipped.
        frames = min(self._steadiness.frames_unlearnt + 1, settings.network_interval)
        trusts = [self._trust(images) for images, _, _ in rows]
        for name in names:
            camera, crops = self.cameras[name], []
            rate = max(
                1 - (1 - settings.update_rate) ** frames, 1 / (camera.updates + 2) if settings.quick_start else 0
            )
            forced = not settings.detect_loss or camera.unsure_seconds >= _RELEARN_AFTER
            for (images, region, earlier), trust, row in zip(rows, trusts, controls, strict=True):
                image = images.get(name) or next(iter(images.values()))
                if name in images:
                    crop = camera.normaliser.apply(image.sample(region.centre, region.extent, pixels))
                else:
                    crop = np.zeros((pixels, pixels, 3 if name == "rgb" else 1), np.float32)
                crops.append(crop.reshape(1, pixels, pixels, -1))
                geometry = region.geometry(image.bounds, self._first_box, image.locate(region.centre)[2])
                exposure = camera.normaliser.level, camera.normaliser.spread
                row.append([*geometry, *exposure, trust.get(name, 0), earlier is not None, rate, forced])
            inputs[name] = crops[0] if len(crops) == 1 else np.concatenate(crops)
        return inputs | {"controls": np.array(controls, np.float32)}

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
