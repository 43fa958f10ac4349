"""The label-free measure: how well features find targets that were moved by a known amount."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rgbt_tracker_ros.tracking.step.filters.feature_network import FeatureNetwork
from rgbt_tracker_ros.training.examples.clip_cache import Clips
from rgbt_tracker_ros.training.examples.views import Batch, ViewSettings, make_batch
from rgbt_tracker_ros.training.features import responses
from rgbt_tracker_ros.training.features.objective import LossSettings, Objective, normalised_responses

# Whatever the recipe, so that all weights take the same test.
_VIEWS = ViewSettings()
_CELLS = _VIEWS.pixels // 4
_BATCH = 8
_PICTURED = 8


@dataclass(frozen=True)
class Verdict:
    """Mean overlaps in percent, on examples that played no part in choosing the epoch.

    margin: two standard errors of `new` - `shipped`.
    """

    new: float
    shipped: float
    untrained: float
    margin: float

    @property
    def outcome(self) -> str:
        """Whether the new weights are "better" than the shipped ones, "worse" or "level"."""
        if abs(self.new - self.shipped) <= self.margin:
            return "level"
        return "better" if self.new > self.shipped else "worse"


def held_out_batches(clips: Clips, count: int, draw: int = 0) -> Iterator[Batch]:
    """About `count` examples, the same ones for the same clips and `draw`."""
    chosen = np.random.default_rng(draw).integers(len(clips), size=(math.ceil(count / _BATCH), _BATCH))
    for number, indices in enumerate(chosen.tolist()):
        yield make_batch(clips, indices, _VIEWS, [(draw, number, row, 1) for row in range(_BATCH)])


def overlaps(network: FeatureNetwork, batch: Batch, cameras: Iterable[str]) -> Tensor:
    """(N,) IoU in percent of the found box with the true one: the mean of each camera alone and both together."""
    found, names = _respond(network, batch), sorted(cameras)
    scores = []
    for name in [*names, "fused"] if len(names) > 1 else names:
        error = responses.peaks(found[name]).cpu() - batch.shifts[:, 1]
        shared = (1 - error.abs() / batch.sizes).clamp_min(0).prod(1)
        scores.append(100 * shared / (2 - shared))
    return torch.stack(scores).mean(0)


def score(network: FeatureNetwork, batches: Sequence[Batch], cameras: set[str]) -> float:
    return float(torch.cat([overlaps(network, batch, cameras) for batch in batches]).mean())


def judge(new: FeatureNetwork, shipped: FeatureNetwork, untrained: FeatureNetwork, clips: Clips, count: int) -> Verdict:
    rows = [
        torch.stack([overlaps(network, batch, clips.cameras) for network in (new, shipped, untrained)])
        for batch in held_out_batches(clips, count, draw=1)
    ]
    scores = torch.cat(rows, 1)
    margin = 2 * float((scores[0] - scores[1]).std()) / math.sqrt(scores.shape[1])
    new_mean, shipped_mean, untrained_mean = scores.mean(1).tolist()
    return Verdict(new_mean, shipped_mean, untrained_mean, margin)


def picture(network: FeatureNetwork, batch: Batch) -> Tensor:
    """(3, H, W) from 0 to 1. A row is an example: RGB template, search and response; thermal likewise; RGB-T; label."""
    found = _respond(network, batch)
    found["label"] = responses.labels(_CELLS, batch.shifts[:, 1], batch.sizes)

    def tile(name: str) -> Tensor:
        centred = torch.fft.fftshift(found[name].cpu(), (1, 2))[:, None]
        return functional.interpolate(centred / centred.amax((2, 3), keepdim=True).clamp_min(1e-9), _VIEWS.pixels)

    rgb, thermal = ((0.5 + crops / 5).unbind(1) for crops in (batch.rgb, batch.thermal))
    tiles = [*rgb, tile("rgb"), *thermal, tile("thermal"), tile("fused"), tile("label")]
    rows = torch.cat([each.expand(-1, 3, -1, -1) for each in tiles], 3)[:_PICTURED]
    return torch.cat(list(rows), 1).clamp(0, 1)


@torch.no_grad()
def _respond(network: FeatureNetwork, batch: Batch) -> dict[str, Tensor]:
    """Responses of the default recipe's filter, on a crop of as many cells whatever the stride."""
    batch = batch.to(next(network.parameters()).device)
    shrink = _VIEWS.pixels // (_CELLS * network.stride)
    if shrink > 1:
        rgb, thermal = (functional.avg_pool3d(crops, (1, shrink, shrink)) for crops in (batch.rgb, batch.thermal))
        batch = batch._replace(rgb=rgb, thermal=thermal)
    features = Objective(network, LossSettings()).features(batch)
    return {name: each[0] for name, each in normalised_responses(features, batch.sizes).items()}
