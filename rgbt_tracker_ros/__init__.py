"""Single-target tracking with RGB and thermal cameras."""

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.result import TrackResult, TrackState
from rgbt_tracker_ros.tracking.settings import TrackerSettings
from rgbt_tracker_ros.weights.factory import create_tracker

__version__ = "0.1.0"
__all__ = ["Box", "Frame", "TrackResult", "TrackState", "TrackerSettings", "create_tracker"]
