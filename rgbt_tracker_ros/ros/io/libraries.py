"""The ROS libraries that settings can choose: message_filters, cv_bridge, tf2 and some messages."""

import importlib
from collections import deque
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from std_msgs.msg import Header

from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.rig import decoding
from rgbt_tracker_ros.rig.framing import Decoder
from rgbt_tracker_ros.rig.pairing import Pairer
from rgbt_tracker_ros.rig.pairs import Capture, Pair, nanoseconds
from rgbt_tracker_ros.rig.stamps import Verdict
from rgbt_tracker_ros.ros.io.messages import header
from rgbt_tracker_ros.tracking.frame import CAMERAS

_SYNCHRONIZER_QUEUE = 15


def require(module: str, setting: str) -> ModuleType:
    """Import a library that `setting` asks for."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ValueError(
            f"{setting} needs {package}, which does not import ({error}): install it with rosdep, or change the setting"
        ) from error


def needed_libraries(settings: NodeSettings) -> dict[str, Any]:
    """The modules that these settings' topics need, by name."""
    needs = [
        ("vision_msgs.msg", "publish_detections: true", settings.publish_detections),
        ("vision_msgs.msg", "detector: topic", settings.detector == "topic"),
        ("tf2_ros", "alignment: tf", settings.aligns_by_tf),
        ("tf2_ros", "position.frame, or parallax without position.baseline,", settings.position.uses_tf),
        ("nav_msgs.msg", "position.source", settings.position.source != "none"),
    ]
    return {module: require(module, setting) for module, setting, needed in needs if needed}


def cv_bridge_decoder() -> Decoder:
    cv_bridge: Any = require("cv_bridge", "image_decoder: cv_bridge")
    bridge = cv_bridge.CvBridge()

    def decode(message: Any, camera: str) -> np.ndarray:
        # cv_bridge ignores the format, which says what the channels are, and knows no planes.
        if hasattr(message, "format") or message.encoding.lower() in decoding.PLANAR:
            return decoding.decode(message, camera)
        width, height = decoding.image_size(message)
        try:
            # Passthrough, because its mono16 to mono8 would flatten thermal contrast.
            pixels = bridge.imgmsg_to_cv2(message, "passthrough")
        except (cv_bridge.CvBridgeError, TypeError, RuntimeError) as error:
            raise ValueError(f"cv_bridge cannot read this {message.encoding[:40]!r} image: {error}") from error
        if pixels.shape[1] != width or len(pixels) < height:  # it takes the width from the step, unchecked
            raise ValueError(f"step is {message.step}, too small for a row of {width} {message.encoding} pixels")
        return decoding.convert(pixels, message.encoding, camera)

    return decode


@dataclass(frozen=True)
class _Stamped:
    """A capture as message_filters takes it, stamped on the reference camera's clock."""

    header: Header
    capture: Capture


class SynchronizerPairer(Pairer):
    """Strict pairs from message_filters. The base class still checks stamps and notices loops."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._library: Any = require("message_filters", f"sync.policy: {self.settings.policy}")
        self._ready: list[Pair] = []
        self._recent: deque[Capture] = deque(maxlen=_SYNCHRONIZER_QUEUE)
        self._connect()

    def _admit(self, capture: Capture, verdict: Verdict) -> None:
        camera = capture.camera
        super()._admit(capture, verdict)
        if verdict is Verdict.WENT_BACK:
            # After a jump back, its queues would stay full of the future and discard each new frame.
            self._connect()
            time, reach = self._streams[camera].queue[0].time, nanoseconds(self.settings.max_offset)
            for earlier in self._recent:  # the other camera may have jumped first
                if earlier.camera != camera and abs(earlier.time - time) < reach:
                    self._feed(earlier)
        if self._streams[camera].queue:
            self._recent.append(self._streams[camera].advance())
            self._feed(self._recent[-1])

    def _pop_ready(self, now: float) -> list[Pair]:
        ready, self._ready = self._ready, []
        return ready

    def _feed(self, capture: Capture) -> None:
        self._inputs[capture.camera].signalMessage(_Stamped(header(capture.time, ""), capture))

    def _connect(self) -> None:
        self._inputs = {camera: self._library.SimpleFilter() for camera in CAMERAS}
        inputs = list(self._inputs.values())
        if self.settings.policy == "exact":
            self._synchronizer = self._library.TimeSynchronizer(inputs, _SYNCHRONIZER_QUEUE)
        else:
            self._synchronizer = self._library.ApproximateTimeSynchronizer(
                inputs, _SYNCHRONIZER_QUEUE, self.settings.slop
            )
        self._synchronizer.registerCallback(self._paired)

    def _paired(self, rgb: _Stamped, thermal: _Stamped) -> None:
        self._ready.extend(self._emit(rgb.capture, thermal.capture, abs(rgb.capture.time - thermal.capture.time)))
