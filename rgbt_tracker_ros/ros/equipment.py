"""What the node loads when it is configured. All that can be wrong with its settings shows here."""

from dataclasses import dataclass
from typing import Any

from rgbt_tracker_ros.pipeline.loading import load_tracker
from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.rig import decoding
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.framing import Decoder
from rgbt_tracker_ros.ros.adapters import cv_bridge_decoder, require
from rgbt_tracker_ros.ros.cameras import create_pairer
from rgbt_tracker_ros.tracking.tracker import Tracker


@dataclass(frozen=True)
class Equipment:
    """vision_msgs: the module vision_msgs.msg, or None if the settings do not ask for it."""

    tracker: Tracker
    calibration: Calibration | None
    decode: Decoder
    vision_msgs: Any

    @classmethod
    def load(cls, settings: NodeSettings) -> "Equipment":
        """Raises ValueError or OSError, naming the setting or file at fault."""
        tracker = load_tracker(settings)
        if not set(tracker.cameras) & set(settings.cameras):
            raise ValueError(f"{settings.tracker} cannot track on {settings.reference} alone: change alignment")
        calibration = Calibration.load(settings.calibration) if settings.calibration else None
        decode = cv_bridge_decoder() if settings.image_decoder == "cv_bridge" else decoding.decode
        create_pairer(settings)
        if settings.uses_tf:
            require("tf2_ros", "alignment: tf")
        vision_msgs = require("vision_msgs.msg", "publish_detections: true") if settings.publish_detections else None
        tracker.warm_up()
        return cls(tracker, calibration, decode, vision_msgs)
