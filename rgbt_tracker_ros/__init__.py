"""Tracking with RGB and thermal cameras."""

import os
from typing import TYPE_CHECKING, Any

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.registry import TrackerSettings
from rgbt_tracker_ros.tracking.result import Detection, TargetResult, TrackResult, TrackState

if TYPE_CHECKING:
    from rgbt_tracker_ros.runtime.factory import create_multi_tracker, create_tracker

# These libraries would otherwise report on their use. Each reads its variable when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

__version__ = "0.1.0"
__all__ = [
    "Box",
    "Detection",
    "Frame",
    "TargetResult",
    "TrackResult",
    "TrackState",
    "TrackerSettings",
    "create_multi_tracker",
    "create_tracker",
]


def __getattr__(name: str) -> Any:
    # The trackers load SciPy and more, which commands that do not track should not wait for.
    if name not in ("create_tracker", "create_multi_tracker"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from rgbt_tracker_ros.runtime import factory

    return getattr(factory, name)
