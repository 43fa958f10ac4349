"""What the target looks like to all cameras: looking for it in a region, and learning from what was found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rgbt_tracker_ros.tracking import size
from rgbt_tracker_ros.tracking.confidence import Cues, Habit
from rgbt_tracker_ros.tracking.correlator import Correlator
from rgbt_tracker_ros.tracking.region import Region, find_peak
from rgbt_tracker_ros.tracking.replay import read_back
from rgbt_tracker_ros.tracking.settings import CommonSettings, RgbtSettings
from rgbt_tracker_ros.tracking.sighting import TRUSTED_IF_IMPAIRED, Opinion, Sighting
from rgbt_tracker_ros.tracking.view import Glimpse, Shot, View

_POOR_CONFIDENCE = 0.4
# A healthy camera that disagrees with a sure one for this many frames has seen the target change.
_RELEARN_AFTER = 30
_PARALLAX_INTERVAL = 4  # frames
_PARALLAX_RATE, _PARALLAX_DECAY = 0.3, 0.03
_MAX_PARALLAX_STEP = 0.3  # Target sizes. Peaks farther apart belong to different things.


@dataclass
class _Memory:
    """One correlator's history with this target."""

    habit: Habit
    provisional: bool  # Begun on an impaired camera, and not borne out since.
    lessons: int = 0
    poor_frames: int = 0


class Appearance:
    """known: the cameras that have learnt the target. Boxes are where the `reference` camera sees it."""

    def __init__(self, correlators: Sequence[Correlator], region: Region, reference: str) -> None:
        self._correlators, self.region, self._reference = correlators, region, reference
        self.views = {camera: View(region) for correlator in correlators for camera in correlator.cameras}
        self.known: set[str] = set()
        self._memories: dict[Correlator, _Memory] = {}
        self._frames = 0

    def start(
        self, shots: Mapping[str, Shot], centre: np.ndarray, extent: np.ndarray, settings: CommonSettings
    ) -> None:
        """Learn the target afresh in these cameras."""
        for correlator in self._correlators:
            glimpses = self._glimpses(correlator, shots, centre, extent)
            if not glimpses:
                continue
            for camera, glimpse in glimpses.items():
                glimpse.focus(np.zeros(2))
                self.views[camera].start(glimpse)
            joining = self.known.intersection(correlator.cameras) - glimpses.keys()
            self.known.update(glimpses)
            if joining:
                continue  # A joint filter keeps what it knows from the other camera.
            crops = {camera: glimpse.crop for camera, glimpse in glimpses.items()}
            correlator.start(crops, self.region.target.tolist(), self.region.sigma, self._mask(glimpses, settings))
            peak = float(read_back([correlator.output])[0, : self.region.cells**2].max())
            self._memories[correlator] = _Memory(Habit(peak), self._are_impaired(glimpses, shots, centre))

    def look(
        self, shots: Mapping[str, Shot], centre: np.ndarray, extent: np.ndarray, settings: CommonSettings
    ) -> Sighting:
        """Search the region around `centre` for a target of size `extent`, in cameras that know it."""
        opinions = self._opinions(shots, centre, extent)
        for opinion in opinions:
            peak = max(float(opinion.response.max()), 1e-6)
            opinion.share = peak * self._memories[opinion.correlator].habit.peak.ratio(peak)
        sighting = self._fuse(opinions, shots, centre, extent, settings)
        blind = [opinion for opinion in opinions if opinion.is_blind]
        if 0 < len(blind) < len(opinions):
            for opinion in blind:
                opinion.share = 0.0
            sighting = self._fuse(opinions, shots, centre, extent, settings)
        return sighting

    def measure_size(self, sighting: Sighting, growth: float = 0.0, boldness: float = 1.0) -> np.ndarray:
        """Change of log width and log height, then of x and y in target sizes. See `size.best_step`."""
        system = np.zeros((4, 5))
        for opinion in sighting.opinions:
            share = opinion.share / len(opinion.glimpses)
            for camera, glimpse in opinion.glimpses.items():
                system += share * self.views[camera].edges.normal_equations(glimpse.layout)
        return size.best_step(system, float(sighting.size.prod()), growth, boldness)

    def learn(self, sighting: Sighting, shots: Mapping[str, Shot], step: np.ndarray, settings: CommonSettings) -> None:
        """Learn from the last sighting made, in each camera that sees the target."""
        for turn, opinion in enumerate(sighting.opinions):
            memory = self._memories[opinion.correlator]
            if memory.provisional and not opinion.impaired and opinion.confidence < settings.found_above:
                self.start({name: shots[name] for name in opinion.glimpses}, sighting.centre, sighting.size, settings)
                continue
            memory.poor_frames = memory.poor_frames + 1 if opinion.confidence < _POOR_CONFIDENCE else 0
            if settings.detect_loss and (opinion.is_blind or 0 < memory.poor_frames < _RELEARN_AFTER):
                continue
            memory.provisional &= opinion.impaired
            memory.habit.learn(opinion.cues)
            memory.lessons += 1
            for camera, glimpse in opinion.glimpses.items():
                histograms = _adapts_mask(settings) or _colour_weight(camera, settings) > 0
                self.views[camera].learn(glimpse, step, histograms)
            rate = max(settings.update_rate, 1 / (memory.lessons + 1) if settings.quick_start else 0)
            opinion.correlator.learn(sighting.displacement.tolist(), rate)
            if (memory.lessons + turn) % settings.refit_interval == 0:  # By turns, so that no frame pays for both.
                opinion.correlator.refit(self._mask(opinion.glimpses, settings))
        self._frames += 1
        if self._frames % _PARALLAX_INTERVAL == 0:
            self._learn_parallax(sighting, settings)

    def _glimpses(
        self, correlator: Correlator, shots: Mapping[str, Shot], centre: np.ndarray, extent: np.ndarray
    ) -> dict[str, Glimpse]:
        present = (camera for camera in correlator.cameras if camera in shots)
        return {name: self.views[name].glimpse(shots[name], centre, extent, correlator.pixels) for name in present}

    def _opinions(self, shots: Mapping[str, Shot], centre: np.ndarray, extent: np.ndarray) -> list[Opinion]:
        asked = []
        for correlator in self._correlators:
            if glimpses := self._glimpses(correlator, shots, centre, extent):
                asked.append((correlator, glimpses))
        for correlator, glimpses in asked:
            correlator.detect({camera: glimpse.crop for camera, glimpse in glimpses.items()})
        outputs, cells = read_back([correlator.output for correlator, _ in asked]), self.region.cells
        return [
            Opinion(correlator, glimpses, output[: cells**2].reshape(cells, cells), output[cells**2 :].tolist())
            for (correlator, glimpses), output in zip(asked, outputs, strict=True)
        ]

    def _fuse(
        self,
        opinions: list[Opinion],
        shots: Mapping[str, Shot],
        centre: np.ndarray,
        extent: np.ndarray,
        settings: CommonSettings,
    ) -> Sighting:
        """Sum the responses by share, find the peak, and ask each camera how much that place is like the target."""
        total = sum(opinion.share for opinion in opinions)
        response, colours, colour_share = np.zeros_like(opinions[0].response), None, 0.0
        for opinion in opinions:
            opinion.share /= total
            response += opinion.share * opinion.response
            if "rgb" in opinion.glimpses and (weight := _colour_weight("rgb", settings)):
                colours = self.views["rgb"].histograms.response(opinion.glimpses["rgb"].bins)
                colour_share = weight * opinion.share / len(opinion.glimpses)
        scores = response if colours is None else response + colour_share * colours
        prior = self.region.motion_prior if settings.motion_prediction else 1
        displacement, (row, column) = find_peak(scores * prior, scores)
        found = centre + displacement * self.region.cell_size(extent)

        for opinion in opinions:
            memory, glimpses = self._memories[opinion.correlator], opinion.glimpses
            for glimpse in glimpses.values():
                glimpse.focus(displacement)
            opinion.cues = Cues(
                float(opinion.response[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].max()),
                max(self.views[camera].edges.similarity(glimpse.layout) for camera, glimpse in glimpses.items()),
                float(colours[row, column]) if colours is not None and list(glimpses) == ["rgb"] else None,
            )
            visible = max(shots[camera].visible_share(found, extent) for camera in glimpses)
            likeness = memory.habit.confidence(opinion.cues)
            if likeness < settings.found_above:  # A new pose may keep the track, but never makes it a sure one.
                continuity = max(self.views[camera].continuity(glimpse) for camera, glimpse in glimpses.items())
                likeness = min(likeness ** (1 - continuity / 2), settings.found_above)
            opinion.confidence = likeness * min(2 * visible, 1.0)
            in_doubt = memory.provisional or opinion.confidence < TRUSTED_IF_IMPAIRED
            opinion.impaired = in_doubt and self._are_impaired(glimpses, shots, found)
        confidence = min(sum(opinion.share * opinion.confidence for opinion in opinions), 1.0)
        return Sighting(found, extent, displacement, confidence, float(response[row, column]), response, opinions)

    def _are_impaired(self, glimpses: Mapping[str, Glimpse], shots: Mapping[str, Shot], centre: np.ndarray) -> bool:
        return all(self.views[name].is_impaired(shots[name], glimpse, centre) for name, glimpse in glimpses.items())

    def _mask(self, glimpses: Mapping[str, Glimpse], settings: CommonSettings) -> np.ndarray:
        if not _adapts_mask(settings):
            return self.region.box_mask
        masks = [self.views[name].histograms.mask(seen.bins, seen.displacement) for name, seen in glimpses.items()]
        return np.maximum.reduce(masks)

    def _learn_parallax(self, sighting: Sighting, settings: CommonSettings) -> None:
        """Follow the gap between the two cameras' own peaks, so that they keep adding up."""
        if len(sighting.opinions) < 2 or min(each.confidence for each in sighting.opinions) < settings.found_above:
            return
        peaks = {next(iter(each.glimpses)): find_peak(each.response, each.response)[0] for each in sighting.opinions}
        reference = peaks.pop(self._reference)
        follower, peak = peaks.popitem()
        gap = (peak - reference) / self.region.target
        if abs(gap).max() < _MAX_PARALLAX_STEP:
            view = self.views[follower]
            view.parallax = (view.parallax * (1 - _PARALLAX_DECAY) + _PARALLAX_RATE * gap).clip(-1, 1)


def _adapts_mask(settings: CommonSettings) -> bool:
    return settings.filter == "masked" and settings.solver.mask and settings.solver.adaptive_mask


def _colour_weight(camera: str, settings: CommonSettings) -> float:
    """Temperatures are left out: they pull the box to whoever is warmer."""
    return settings.colour_weight if camera == "rgb" and isinstance(settings, RgbtSettings) else 0.0
