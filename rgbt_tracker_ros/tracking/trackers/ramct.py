"""RAMCT: one filter on the thermal camera's intensity, HOG and CNN features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rgbt_tracker_ros.schema import setting
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.trackers.design import TrackerDesign

if TYPE_CHECKING:
    from rgbt_tracker_ros.tracking.step.filters.feature_network import FeatureNetwork
    from rgbt_tracker_ros.tracking.step.filters.features import Features
    from rgbt_tracker_ros.tracking.step.filters.fourier import Grid


@dataclass(frozen=True)
class RamctSettings(CommonSettings):
    intensity_share: float = setting(0.2, "Intensity's share of the feature energy. 0 is off", 0, 1)
    hog_share: float = setting(0.4, "HOG's share of the feature energy. 0 is off", 0, 1)
    cnn_share: float = setting(0.0, "The thermal CNN's share of the feature energy. 0 is off", 0, 1)
    channel_weights: bool = setting(False, "Weight each channel by its reliability")


def _features(settings: RamctSettings, grid: Grid, network: FeatureNetwork) -> Features:
    from rgbt_tracker_ros.tracking.step.filters import features

    groups = [
        features.FeatureGroup(features.intensity(network.stride), settings.intensity_share),
        features.FeatureGroup(features.Hog(grid, network.stride), settings.hog_share),
        features.FeatureGroup(features.each_camera(network), settings.cnn_share),
    ]
    groups = [group for group in groups if group.share > 0]
    if not groups:
        raise ValueError("ramct needs a feature: intensity_share, hog_share and cnn_share are all 0")
    return features.Features(groups, network.stride, weigh_channels=settings.channel_weights)


DESIGN = TrackerDesign(("thermal",), RamctSettings, _features)
