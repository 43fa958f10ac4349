"""Single-target tracking with RGB and thermal cameras."""

from typing import TYPE_CHECKING, Any

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.registry import TrackerSettings
from rgbt_tracker_ros.tracking.result import TrackResult, TrackState

if TYPE_CHECKING:
    from rgbt_tracker_ros.runtime.factory import create_tracker

__version__ = "0.1.0"
__all__ = ["Box", "Frame", "TrackResult", "TrackState", "TrackerSettings", "create_tracker"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which commands that do not track should not pay.
    if name != "create_tracker":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from rgbt_tracker_ros.runtime.factory import create_tracker

    return create_tracker
