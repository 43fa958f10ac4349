"""What a tracker is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rgbt_tracker_ros.tracking.common_settings import CommonSettings

if TYPE_CHECKING:
    from rgbt_tracker_ros.tracking.step.filters.features import Features


@dataclass(frozen=True)
class TrackerDesign:
    """`features` takes the tracker's settings, the grid and the feature network.

    It imports what it needs itself: reading the settings must not cost the seconds that importing torch does.
    """

    cameras: tuple[str, ...]
    settings: type[CommonSettings]
    features: Callable[[Any, Any, Any], "Features"]
