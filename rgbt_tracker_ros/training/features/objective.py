"""The losses: known motion, cross-input consistency and cycle consistency."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rgbt_tracker_ros.schema import Settings, setting
from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.tracking.step.filters.feature_network import FeatureNetwork, build_backbone
from rgbt_tracker_ros.training.examples.views import Batch
from rgbt_tracker_ros.training.features import responses

_SHARPNESS = 32.0  # From responses to logits.


@dataclass(frozen=True)
class LossSettings(Settings):
    filter: str = setting(
        "normalised",
        "normalised is the tracker's, one for each camera; paper is one filter on the raw fused features",
        choices=("normalised", "paper"),
    )
    known_motion: float = setting(1.0, "Weight of the error against the known shift of the target", 0.0, 100.0)
    distinction: float = setting(0.08, "Weight of the cross-entropy that ranks that shift above all others", 0.0, 100.0)
    consistency: float = setting(0.05, "Weight of cross-input consistency, eq. 5", 0.0, 100.0)
    cycle: float = setting(0.0, "Weight of forward-backward consistency; needs the paper filter", 0.0, 100.0)
    first_input: str = setting(
        "rgb",
        "The input that must agree with RGB-T; each is three branches: RGB, thermal and RGB-T",
        choices=("rgb", "thermal", "four_channel", "each"),
    )
    distance: str = setting("l1", "How the two consistencies compare responses", choices=("l1", "mse"))
    drop_noisy: float = setting(0.0, "Share of a batch, those that change most, left out (eq. 6-7)", 0.0, 0.45)
    drop_background: float = setting(0.0, "Share of a batch, those that change least, left out", 0.0, 0.45)


class Outcome(NamedTuple):
    """terms: each part of the loss, before its weight. energies: (2,) each camera's variance over a feature map.

    responses: (N, cells, cells) in the last frame, by input.
    """

    loss: Tensor
    terms: dict[str, Tensor]
    energies: Tensor
    responses: dict[str, Tensor]


class Objective(nn.Module):
    """A network with its loss, as one module for DistributedDataParallel."""

    def __init__(self, network: FeatureNetwork, settings: LossSettings, bfloat16: bool = False) -> None:
        super().__init__()
        self.network, self.settings, self._bfloat16 = network, settings, bfloat16
        self._first = CAMERAS if settings.first_input == "each" else (settings.first_input,)
        wants_four = settings.consistency > 0 and settings.first_input == "four_channel"
        self.four_channel = build_backbone(network.architecture, 4) if wants_four else None

    def forward(self, batch: Batch) -> Outcome:
        settings = self.settings
        features = self.features(batch)
        if settings.filter == "normalised":
            found = normalised_responses(features, batch.sizes)
        else:
            names = ("fused", *(self._first if settings.consistency else ()))
            spectra = {name: responses.paper_spectra(features[name]) for name in names}
            found = {name: _chain(frames.unbind(1), batch.sizes) for name, frames in spectra.items()}
        cells = found["fused"][0].shape[-1]
        start, *wanted = (responses.labels(cells, shifts, batch.sizes) for shifts in batch.shifts.unbind(1))

        terms = {}
        if settings.known_motion:
            errors = [
                _distance(a, b, start, "mse") for each in found.values() for a, b in zip(each, wanted, strict=True)
            ]
            terms["known_motion"] = torch.stack(errors).mean(0)
        if settings.distinction:
            errors = [_cross_entropy(a, b) for each in found.values() for a, b in zip(each, wanted, strict=True)]
            terms["distinction"] = torch.stack(errors).mean(0)
        if settings.consistency:
            pairs = combinations([found[name][-1] for name in (*self._first, "fused")], 2)
            terms["consistency"] = torch.stack([_distance(*pair, start, settings.distance) for pair in pairs]).sum(0)
        if settings.cycle:
            terms["cycle"] = _distance(
                _round_trip(spectra["fused"].unbind(1), batch.sizes), start, start, settings.distance
            )

        weights = sample_weights(batch.rgb, settings.drop_noisy, settings.drop_background)
        terms = {name: errors @ weights for name, errors in terms.items()}
        loss = torch.stack([getattr(settings, name) * term for name, term in terms.items()]).sum()
        energies = torch.stack([features[camera].detach()[:, 0].var((-2, -1)).mean() for camera in CAMERAS])
        return Outcome(loss, terms, energies, {name: each[-1] for name, each in found.items()})

    def features(self, batch: Batch) -> dict[str, Tensor]:
        """(N, frames, channels, cells, cells) by input. Only the paper's filter needs them concatenated."""
        rgb, thermal = batch.rgb.flatten(0, 1), batch.thermal.flatten(0, 1)
        with torch.autocast(rgb.device.type, torch.bfloat16, enabled=self._bfloat16):
            features = {"rgb": self.network("rgb", rgb), "thermal": self.network("thermal", thermal)}
            if self.four_channel is not None:
                features["four_channel"] = self.four_channel(torch.cat([rgb, thermal], 1))
            if self.settings.filter == "paper" or self.network.architecture.fusion != "concatenate":
                features["fused"] = self.network.fuse(features["rgb"], features["thermal"])
        return {name: maps.float().unflatten(0, batch.rgb.shape[:2]) for name, maps in features.items()}


def normalised_responses(features: dict[str, Tensor], sizes: Tensor) -> dict[str, list[Tensor]]:
    """Each input's response in each search frame. With no fused features, "fused" is the cameras' mean."""
    found, label = {}, responses.labels(features["rgb"].shape[-1], torch.zeros_like(sizes), sizes)
    for name, frames in features.items():
        template, *searches = responses.normalised_spectra(frames).unbind(1)
        found[name] = [responses.respond(template, search, label, responses.NORMALISED_RIDGE) for search in searches]
    if "fused" not in found:
        found["fused"] = [(rgb + thermal) / 2 for rgb, thermal in zip(found["rgb"], found["thermal"], strict=True)]
    return found


def sample_weights(rgb: Tensor, noisy: float, background: float) -> Tensor:
    """Eq. 6 and 7: (N,) weights that sum to 1, and are 0 for the examples that change most and least."""
    count = len(rgb)
    first, last = int(background * count), count - int(noisy * count)
    if last - first == count:
        return rgb.new_full((count,), 1 / count)
    ranks = (rgb[:, 0] - rgb[:, 1]).square().mean((1, 2, 3)).argsort().argsort()
    return ((ranks >= first) & (ranks < last)) / (last - first)


def _chain(frames: tuple[Tensor, ...], sizes: Tensor) -> list[Tensor]:
    """Track from frame to frame; each response is the next filter's label."""
    found = [responses.labels(frames[0].shape[-2], torch.zeros_like(sizes), sizes)]
    for index in range(1, len(frames)):
        found.append(responses.respond(frames[index - 1], frames[index], found[-1].detach(), responses.PAPER_RIDGE))
    return found[1:]


def _round_trip(frames: tuple[Tensor, ...], sizes: Tensor) -> Tensor:
    """Track forwards, with a fresh label at each peak, and then back to the first frame."""
    shifts = torch.zeros_like(sizes)
    for template, search in zip(frames, (*frames[1:], frames[0]), strict=True):
        label = responses.labels(search.shape[-2], shifts, sizes)
        response = responses.respond(template, search, label, responses.PAPER_RIDGE)
        shifts = responses.peaks(response.detach())
    return response


def _cross_entropy(response: Tensor, label: Tensor) -> Tensor:
    """(N,): unlike a distance, it is dominated by the strongest rival peak."""
    return -((_SHARPNESS * response).flatten(1).log_softmax(1) * label.flatten(1)).sum(1) / label.sum((1, 2))


def _distance(first: Tensor, second: Tensor, label: Tensor, kind: str) -> Tensor:
    """(N,) distances, relative to the label's size so that they do not depend on the resolution."""
    if kind == "l1":
        return (first - second).abs().sum((1, 2)) / label.sum((1, 2))
    return (first - second).square().sum((1, 2)) / label.square().sum((1, 2))
