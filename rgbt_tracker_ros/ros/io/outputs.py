"""The topics on which results go out. A message is built only if someone listens."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PolygonStamped, Vector3, Vector3Stamped
from rclpy.node import Node, PublisherEventCallbacks  # its own module differs between distributions
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from rgbt_tracker_ros.pipeline.overlay import Overlay
from rgbt_tracker_ros.ros.io import messages
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.result import TrackResult, TrackState

_LEVELS = {
    TrackState.TRACKING: DiagnosticStatus.OK,
    TrackState.UNCERTAIN: DiagnosticStatus.WARN,
    TrackState.LOST: DiagnosticStatus.ERROR,
}


class Outputs:
    def __init__(self, node: Node, vision_msgs: Any) -> None:
        """`vision_msgs` is the module vision_msgs.msg, or None for no ~/detections."""
        self.overlay = Overlay()
        self._node, self.vision_msgs, self._name = node, vision_msgs, node.get_fully_qualified_name()
        kinds = {"box": PolygonStamped, "status": DiagnosticArray, "bearing": Vector3Stamped}
        kinds |= {"response": Image, "overlay": Image}
        if vision_msgs:
            kinds["detections"] = vision_msgs.Detection2DArray
        self._publishers = {name: self._advertise(kind, f"~/{name}") for name, kind in kinds.items()}
        self._publishers["diagnostics"] = self._advertise(DiagnosticArray, "/diagnostics")

    def wanted(self, name: str) -> bool:
        return name in self._publishers and self._publishers[name].get_subscription_count() > 0

    def box(self, header: Header, result: TrackResult, target_id: int) -> None:
        seen = result.state is not TrackState.LOST
        self._publishers["box"].publish(messages.polygon(header, result.box.corners if seen else ()))
        if self.wanted("detections"):
            found = [self._detection(header, result, target_id)] if seen else []
            self._publishers["detections"].publish(self.vision_msgs.Detection2DArray(header=header, detections=found))

    def bearing(self, header: Header, ray: np.ndarray) -> None:
        x, y, z = ray.tolist()
        self._publishers["bearing"].publish(Vector3Stamped(header=header, vector=Vector3(x=x, y=y, z=z)))

    def status(self, header: Header, result: TrackResult | None, figures: Mapping[str, Any]) -> None:
        """`result` is None while there is no target."""
        state = result.state.value if result else "NO_TARGET"
        values: dict[str, Any] = {"state": state, "confidence": result.confidence if result else 0.0}
        if result:
            values |= {f"{camera}_weight": weight for camera, weight in result.camera_weights.items()}
        if result and result.convergence:
            values |= {name: f"{value:.6g}" for name, value in dataclasses.asdict(result.convergence).items()}
        level = _LEVELS[result.state] if result else DiagnosticStatus.OK
        self._publishers["status"].publish(
            messages.diagnostics(header, self._name, level, state, {**values, **figures})
        )

    def pictures(self, header: Header, frame: Frame, result: TrackResult | None) -> None:
        if result and result.response.size and self.wanted("response"):
            self._publishers["response"].publish(messages.image(header, result.response))
        if self.wanted("overlay"):
            self._publishers["overlay"].publish(messages.image(header, self.overlay.draw(frame, result), "bgr8"))

    def diagnostics(self, header: Header, level: bytes, problems: list[str], figures: Mapping[str, Any]) -> None:
        summary = "; ".join(problems) or "OK"
        name = f"{self._name.lstrip('/')}: cameras and tracking"
        self._publishers["diagnostics"].publish(messages.diagnostics(header, name, level, summary, figures))

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _advertise(self, kind: type, topic: str) -> Any:
        return self._node.create_publisher(
            kind,
            topic,
            2 if topic == "~/overlay" else 10,
            qos_overriding_options=QoSOverridingOptions.with_default_policies(),
            # The default event handlers of all topics would double the time of each turn of the executor.
            event_callbacks=PublisherEventCallbacks(use_default_callbacks=False),
        )

    def _detection(self, header: Header, result: TrackResult, target_id: int) -> Any:
        detection = self.vision_msgs.Detection2D(header=header, id=str(target_id))
        detection.bbox.center.position.x, detection.bbox.center.position.y = result.box.centre
        detection.bbox.size_x, detection.bbox.size_y = result.box.width, result.box.height
        guess = self.vision_msgs.ObjectHypothesisWithPose()
        guess.hypothesis.class_id, guess.hypothesis.score = "target", float(result.confidence)
        detection.results = [guess]
        return detection
