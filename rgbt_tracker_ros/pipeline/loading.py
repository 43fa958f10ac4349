"""The tracker that the node's settings describe."""

import cv2
import torch

from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.runtime.factory import create_tracker
from rgbt_tracker_ros.tracking.tracker import Tracker


def load_tracker(settings: NodeSettings) -> Tracker:
    """It also sets the number of threads for the whole process: on crops this small, more only add delay."""
    torch.set_num_threads(settings.threads)
    cv2.setNumThreads(settings.threads)
    return tracker_for(settings)


def tracker_for(settings: NodeSettings) -> Tracker:
    return create_tracker(
        settings.tracker,
        settings.device,
        settings.weights,
        settings,
        settings.box_weights,
        settings.runtime,
        settings.confidence_weights,
    )
