"""The two trackers, put together from their parts."""

from functools import partial

import torch
from torch import Tensor

from rgbt_tracker_ros.tracking import features
from rgbt_tracker_ros.tracking.correlator import Correlator
from rgbt_tracker_ros.tracking.features import FeatureGroup
from rgbt_tracker_ros.tracking.fourier import Grid
from rgbt_tracker_ros.tracking.frame import CAMERAS
from rgbt_tracker_ros.tracking.network import FeatureNetwork
from rgbt_tracker_ros.tracking.resnet import ResNet18
from rgbt_tracker_ros.tracking.settings import RamctSettings, RgbtSettings


def rgbt_correlators(
    network: FeatureNetwork, resnet: ResNet18 | None, settings: RgbtSettings, device: torch.device
) -> list[Correlator]:
    grid, architecture = Grid(settings.cells, device), network.architecture
    concatenates = architecture.fusion == "concatenate"
    if concatenates and not settings.joint_filter:
        extra = [_resnet_group(resnet, grid, settings.resnet_share)] if resnet else []
        own = {camera: FeatureGroup(partial(network, camera), architecture.channels) for camera in CAMERAS}
        return [Correlator([camera], [own[camera], *extra], grid, network.stride, settings) for camera in CAMERAS]
    if resnet:
        raise ValueError("rgbt.resnet needs a filter for each camera: weights that concatenate, and no joint_filter")

    def fused(rgb: Tensor, thermal: Tensor) -> Tensor:
        return network.fuse(network("rgb", rgb), network("thermal", thermal))

    group = FeatureGroup(fused, architecture.channels * (2 if concatenates else 1))
    return [Correlator(CAMERAS, [group], grid, network.stride, settings)]


def ramct_correlators(
    network: FeatureNetwork, resnet: ResNet18 | None, settings: RamctSettings, device: torch.device
) -> list[Correlator]:
    grid, stride = Grid(settings.cells, device), network.stride
    cnn = FeatureGroup(partial(network, "thermal"), network.architecture.channels, settings.cnn_share)
    if resnet is not None:
        cnn = _resnet_group(resnet, grid, settings.cnn_share)
    groups = [
        FeatureGroup(features.intensity(stride), 1, settings.intensity_share),
        FeatureGroup(features.Hog(grid, stride), features.HOG_BINS, settings.hog_share),
        cnn,
    ]
    groups = [group for group in groups if group.share > 0]
    if not groups:
        raise ValueError("ramct needs a feature: intensity_share, hog_share and cnn_share are all 0")
    return [Correlator(["thermal"], groups, grid, stride, settings, settings.channel_weights)]


def _resnet_group(resnet: ResNet18, grid: Grid, share: float) -> FeatureGroup:
    return FeatureGroup(features.resnet_cells(resnet, grid), resnet.channels, share)
