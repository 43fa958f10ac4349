"""What the target looks like to all cameras: looking for it in a region, and learning from what was found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rgbt_tracker_ros.tracking import size
from rgbt_tracker_ros.tracking.confidence import Typical, confidence
from rgbt_tracker_ros.tracking.correlator import Correlator
from rgbt_tracker_ros.tracking.knobs import K
from rgbt_tracker_ros.tracking.region import Region, find_peak
from rgbt_tracker_ros.tracking.replay import read_back
from rgbt_tracker_ros.tracking.settings import CommonSettings
from rgbt_tracker_ros.tracking.view import Glimpse, Shot, View


@dataclass
class Memory:
    """The usual scores of one correlator on this target."""

    peak: Typical
    similarity: Typical
    provisional: bool  # Begun on an impaired camera, and not borne out since.
    lessons: int = 0
    poor_frames: int = 0


@dataclass
class Opinion:
    """What one correlator makes of a region."""

    correlator: Correlator
    glimpses: dict[str, Glimpse]
    response: np.ndarray
    figures: list[float]
    share: float = 0.0
    peak: float = 0.0
    similarity: float = 0.0
    confidence: float = 0.0
    impaired: bool = False


@dataclass
class Sighting:
    """The best place in one region. `centre` and `size` are pixels; `displacement` is cells from the region's centre."""

    centre: np.ndarray
    size: np.ndarray
    displacement: np.ndarray
    confidence: float
    peak: float
    response: np.ndarray
    opinions: list[Opinion]


class Appearance:
    def __init__(self, correlators: Sequence[Correlator], region: Region) -> None:
        self._correlators, self.region = correlators, region
        self._pixels = correlators[0].pixels
        self.views = {camera: View(region) for correlator in correlators for camera in correlator.cameras}
        self._memories: dict[Correlator, Memory] = {}
        self.known: set[str] = set()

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
            impaired = all(self.views[name].is_impaired(shots[name], glimpses[name], centre) for name in glimpses)
            self._memories[correlator] = Memory(Typical(K.get("p0", 0.7) * peak), Typical(K.get("s0", 0.85)), impaired)

    def look(
        self, shots: Mapping[str, Shot], centre: np.ndarray, extent: np.ndarray, settings: CommonSettings
    ) -> Sighting:
        """Search the region around `centre` for a target of size `extent`, in cameras that know it."""
        opinions = self._opinions(shots, centre, extent)
        peaks = [max(float(opinion.response.max()), 1e-6) for opinion in opinions]
        for opinion, peak in zip(opinions, peaks, strict=True):
            opinion.share = peak ** K.get("wpow", 1) * self._memories[opinion.correlator].peak.ratio(peak) ** K.get(
                "qpow", 1
            )
        sighting = self._fuse(opinions, shots, centre, extent, settings)
        blind = [opinion for opinion in opinions if self._is_blind(opinion)]
        if 0 < len(blind) < len(opinions):
            for opinion in blind:
                opinion.share = 0.0
            sighting = self._fuse(opinions, shots, centre, extent, settings)
        return sighting

    def measure_size(self, sighting: Sighting, growth: float, settings: CommonSettings) -> np.ndarray:
        """Change of log width and log height, then of x and y in target sizes."""
        equations, shares = [], []
        for opinion in sighting.opinions:
            for camera, glimpse in opinion.glimpses.items():
                equations.append(self.views[camera].edges.normal_equations(glimpse.layout))
                shares.append(opinion.share / len(opinion.glimpses))
        few = 1 + K.get("px", 0) ** 2 / sighting.size.prod()
        return size.best_step(
            equations, shares, few * K.get("pi", 10), few * K.get("pa", 100), K.get("mom", 0) * growth
        )

    def learn(self, sighting: Sighting, shots: Mapping[str, Shot], step: np.ndarray, settings: CommonSettings) -> None:
        """Learn from the last sighting made, in each camera that sees the target."""
        for opinion in sighting.opinions:
            memory = self._memories[opinion.correlator]
            if memory.provisional and not opinion.impaired and opinion.confidence < settings.found_above:
                self.start({name: shots[name] for name in opinion.glimpses}, sighting.centre, sighting.size, settings)
                continue
            poor = opinion.confidence < K.get("poor", 0.4)
            memory.poor_frames = memory.poor_frames + 1 if poor else 0
            # A healthy camera that keeps disagreeing with a sure one has seen the target change.
            if settings.detect_loss and (self._is_blind(opinion) or 0 < memory.poor_frames < K.get("relearn", 30)):
                continue
            memory.provisional &= opinion.impaired
            memory.peak.learn(opinion.peak)
            memory.similarity.learn(opinion.similarity)
            memory.lessons += 1
            for camera, glimpse in opinion.glimpses.items():
                self.views[camera].learn(glimpse, step, _uses_histograms(settings))
            rate = max(settings.update_rate, K.get("warm", 0) / (memory.lessons + 1))
            opinion.correlator.learn(sighting.displacement.tolist(), rate)
            if memory.lessons % settings.refit_interval == 0:
                opinion.correlator.refit(self._mask(opinion.glimpses, settings))
        self._learn_parallax(sighting, settings)

    def _glimpses(
        self, correlator: Correlator, shots: Mapping[str, Shot], centre: np.ndarray, extent: np.ndarray
    ) -> dict[str, Glimpse]:
        present = (camera for camera in correlator.cameras if camera in shots)
        return {camera: self.views[camera].glimpse(shots[camera], centre, extent, self._pixels) for camera in present}

    def _opinions(self, shots: Mapping[str, Shot], centre: np.ndarray, extent: np.ndarray) -> list[Opinion]:
        asked = []
        for correlator in self._correlators:
            if glimpses := self._glimpses(correlator, shots, centre, extent):
                correlator.detect({camera: glimpse.crop for camera, glimpse in glimpses.items()})
                asked.append((correlator, glimpses))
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
        response = np.zeros_like(opinions[0].response)
        for opinion in opinions:
            opinion.share /= total
            response += opinion.share * opinion.response
        scores = response
        if settings.histogram_weight:
            for opinion in opinions:
                for camera, glimpse in opinion.glimpses.items():
                    weight = (
                        settings.histogram_weight
                        * opinion.share
                        / len(opinion.glimpses)
                        * (K.get("hth", 1) if camera == "thermal" else 1)
                    )
                    scores = scores + weight * self.views[camera].histograms.response(glimpse.bins)
        displacement, cell = find_peak(
            scores * self.region.motion_prior if settings.motion_prediction else scores, scores
        )
        found = centre + displacement * self.region.cell_size(extent)

        for opinion in opinions:
            memory, similarities, impairments, visible = self._memories[opinion.correlator], [], [], 0.0
            for camera, glimpse in opinion.glimpses.items():
                glimpse.focus(displacement)
                similarities.append(self.views[camera].edges.similarity(glimpse.layout))
                impairments.append(self.views[camera].is_impaired(shots[camera], glimpse, found))
                visible = max(visible, shots[camera].visible_share(found, extent))
            row, column = cell
            opinion.peak = float(opinion.response[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].max())
            opinion.similarity, opinion.impaired = max(similarities), all(impairments)
            opinion.confidence = confidence(
                memory.peak.ratio(opinion.peak), memory.similarity.ratio(opinion.similarity)
            )
            opinion.confidence *= min(2 * visible, 1.0)
        sureness = min(sum(opinion.share * opinion.confidence for opinion in opinions), 1.0)
        return Sighting(found, extent, displacement, sureness, float(response[cell]), response, opinions)

    def _is_blind(self, opinion: Opinion) -> bool:
        """An impaired camera is trusted only while it clearly finds the target all the same."""
        return opinion.impaired and opinion.confidence < K.get("blind", 0.7)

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
        gap = (peaks[self.follower] - peaks[self.reference]) / self.region.target
        if abs(gap).max() < 0.3:
            view = self.views[self.follower]
            view.parallax = (view.parallax * (1 - K.get("pardecay", 0.01)) + K.get("par", 0.1) * gap).clip(-1, 1)


def _adapts_mask(settings: CommonSettings) -> bool:
    return settings.filter == "masked" and settings.solver.mask and settings.solver.adaptive_mask


def _uses_histograms(settings: CommonSettings) -> bool:
    return settings.histogram_weight > 0 or _adapts_mask(settings)
