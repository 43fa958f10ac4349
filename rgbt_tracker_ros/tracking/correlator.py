"""The tensor work of a tracker: features, response and learning, in fixed shapes and with no waiting on values."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from rgbt_tracker_ros.tracking.features import FeatureGroup, normalised
from rgbt_tracker_ros.tracking.fourier import Grid
from rgbt_tracker_ros.tracking.replay import Upload, replayable
from rgbt_tracker_ros.tracking.ridge import RidgeFilter
from rgbt_tracker_ros.tracking.settings import CommonSettings
from rgbt_tracker_ros.tracking.solver import MaskedFilter

_RELIABILITY_RATE = 0.02


class Correlator:
    """One filter on the features of one camera, or on the fused features of both.

    output: the last response (cells * cells), then the filter's convergence figures.
    """

    def __init__(
        self,
        cameras: Sequence[str],
        groups: Sequence[FeatureGroup],
        grid: Grid,
        stride: int,
        settings: CommonSettings,
        weigh_channels: bool = False,
    ) -> None:
        self.cameras, self.pixels = tuple(cameras), grid.cells * stride
        self._groups, self._grid, self._weigh_channels = groups, grid, weigh_channels
        channels, cells, device = sum(group.channels for group in groups), grid.cells, grid.device
        self._crops = {
            camera: Upload((1, self.pixels, self.pixels, 3 if camera == "rgb" else 1), device) for camera in cameras
        }
        self._lesson = Upload((3,), device)
        self._mask = Upload((cells, cells), device)
        self._features = grid.zeros(channels)
        self._channel_weights = grid.window.new_ones(channels, 1, 1)
        self._reliability = grid.window.new_ones(channels, 1, 1)
        self._filter: RidgeFilter | MaskedFilter
        if settings.filter == "ridge":
            self._filter = RidgeFilter(grid, channels, settings.ridge_weight)
        else:
            self._filter = MaskedFilter(grid, channels, settings.solver)
        self.output = grid.window.new_zeros(cells * cells + len(self._filter.figures))
        self._replay_detect = replayable(self._detect, device)
        waits = settings.filter == "masked" and settings.solver.tolerance > 0
        self._replay_learn = replayable(self._learn, device)
        self._replay_refit = self._refit if waits else replayable(self._refit, device)

    def start(self, crops: Mapping[str, np.ndarray], target: Sequence[float], sigma: float, mask: np.ndarray) -> None:
        """Learn a target of (width, height) cells at the centre of `crops`, forgetting any other."""
        self._channel_weights.fill_(1)
        self._reliability.fill_(1)
        self.detect(crops)
        self._mask.send(mask)
        self._filter.start(self._features, self._grid.label(sigma), (target[0], target[1]), self._mask.tensor)
        self._replay_detect()

    def detect(self, crops: Mapping[str, np.ndarray]) -> None:
        """Fill `output` from conditioned crops. A camera with none is blank."""
        for camera, upload in self._crops.items():
            upload.send(crops[camera].reshape(self.pixels, self.pixels, -1) if camera in crops else 0.0)
        self._replay_detect()

    def learn(self, displacement: Sequence[float], rate: float) -> None:
        """Learn from the last crops, in which the target was `displacement` cells off centre."""
        self._lesson.send((*displacement, rate))
        self._replay_learn()

    def refit(self, mask: np.ndarray) -> None:
        """Solve the filter for what has been learnt, confined to `mask` (cells, cells)."""
        self._mask.send(mask)
        self._replay_refit()

    def _detect(self) -> None:
        crops = [upload.tensor.permute(0, 3, 1, 2) for upload in self._crops.values()]
        features = normalised(self._grid, self._groups, crops)
        if self._weigh_channels:
            features *= self._channel_weights
        self._features.copy_(torch.fft.rfft2(features))
        response = self._grid.response(self._filter.spectrum, self._features)
        torch.cat([response.flatten(), self._filter.figures], out=self.output)

    def _learn(self) -> None:
        lesson = self._lesson.tensor
        centred = self._features * self._grid.shift(lesson[:2])
        if self._weigh_channels:
            self._update_channel_weights(centred)
        self._filter.learn(centred, lesson[2])

    def _refit(self) -> None:
        self._filter.refit(self._mask.tensor)

    def _update_channel_weights(self, centred: torch.Tensor) -> None:
        """A channel is as reliable as its filter matches, by cosine, the target that all channels found."""
        features, filters = (torch.view_as_real(part).flatten(1) for part in (centred, self._filter.spectrum))
        norms = torch.linalg.vector_norm(features, dim=1) * torch.linalg.vector_norm(filters, dim=1)
        match = (torch.linalg.vecdot(features, filters) / norms.clamp_min(1e-9)).clamp_min(0.01)
        self._reliability.lerp_((match / match.mean())[:, None, None], _RELIABILITY_RATE)
        torch.sqrt(self._reliability, out=self._channel_weights)
