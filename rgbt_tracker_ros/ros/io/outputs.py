"""The topics on which results go out. A message is built only if someone listens."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PolygonStamped, PoseStamped, Vector3Stamped
from rclpy.node import Node, PublisherEventCallbacks  # its own module differs between distributions
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from rgbt_tracker_ros.pipeline.output import Output
from rgbt_tracker_ros.pipeline.overlay import Overlay
from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.ros.io import messages
from rgbt_tracker_ros.ros.io.libraries import needed_libraries
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.result import TargetResult, TrackState

_LEVELS = {
    TrackState.TRACKING: DiagnosticStatus.OK,
    TrackState.UNCERTAIN: DiagnosticStatus.WARN,
    TrackState.LOST: DiagnosticStatus.ERROR,
}


class Outputs:
    def __init__(self, node: Node, settings: NodeSettings) -> None:
        libraries = needed_libraries(settings)
        many = settings.is_multi
        vision_msgs: Any = libraries["vision_msgs.msg"] if settings.publish_detections else None
        self.overlay, self._many = Overlay(many=many), many
        self._node, self.vision_msgs, self._name = node, vision_msgs, node.get_fully_qualified_name()
        kinds = {
            "box": PolygonStamped,
            "status": DiagnosticArray,
            "bearing": Vector3Stamped,
            "bearing_rate": Vector3Stamped,
        }
        kinds |= {"response": Image, "overlay": Image, "markers": MarkerArray}
        if vision_msgs:
            kinds["detections"] = vision_msgs.Detection2DArray
        self.broadcaster: Any = None
        if settings.position.source != "none":
            kinds |= {"pose": PoseStamped, "odometry": libraries["nav_msgs.msg"].Odometry}
            kinds |= {"detections_3d": vision_msgs.Detection3DArray} if vision_msgs else {}
            self.broadcaster = libraries["tf2_ros"].TransformBroadcaster(node) if settings.position.frame else None
        self._publishers = {name: self._advertise(kind, f"~/{name}") for name, kind in kinds.items()}
        self._publishers["diagnostics"] = self._advertise(DiagnosticArray, "/diagnostics")

    def wanted(self, name: str) -> bool:
        return name in self._publishers and self._publishers[name].get_subscription_count() > 0

    def send(self, name: str, message: Any) -> None:
        self._publishers[name].publish(message)

    def boxes(self, header: Header, output: Output) -> None:
        if output.chosen:
            corners = output.box.corners if output.state is not TrackState.LOST else ()
            self.send("box", messages.polygon(header, corners))
        if self.wanted("detections"):
            found = [self._detection(header, each) for each in output.targets if each.state is not TrackState.LOST]
            self.send("detections", self.vision_msgs.Detection2DArray(header=header, detections=found))

    def status(self, header: Header, output: Output | None, figures: Mapping[str, Any]) -> None:
        """The selected target first; with many, an entry for each follows."""
        result = output.chosen if output else None
        values: dict[str, Any] = _values(result) if result else {"state": "NO_TARGET", "confidence": 0.0}
        if result:
            values |= {f"{camera}_weight": weight for camera, weight in result.camera_weights.items()}
        if result and result.convergence:
            values |= {name: f"{value:.6g}" for name, value in dataclasses.asdict(result.convergence).items()}
        level = _LEVELS[result.state] if result else DiagnosticStatus.OK
        message = messages.diagnostics(header, self._name, level, values["state"], {**values, **figures})
        for each in output.targets if output and self._many else ():
            name = f"{self._name}: target {each.id}"
            message.status += messages.diagnostics(
                header, name, _LEVELS[each.state], each.state.value, _values(each)
            ).status
        self.send("status", message)

    def pictures(self, header: Header, frame: Frame, output: Output | None) -> None:
        result, targets = (output.chosen, output.targets) if output else (None, ())
        if result and result.response.size and self.wanted("response"):
            self.send("response", messages.image(header, result.response))
        if self.wanted("overlay"):
            self.send("overlay", messages.image(header, self.overlay.draw(frame, result, targets), "bgr8"))

    def diagnostics(self, header: Header, level: bytes, problems: list[str], figures: Mapping[str, Any]) -> None:
        summary = "; ".join(problems) or "OK"
        name = f"{self._name.lstrip('/')}: cameras and tracking"
        self.send("diagnostics", messages.diagnostics(header, name, level, summary, figures))

    def close(self) -> None:
        for publisher in (*self._publishers.values(), *([self.broadcaster.pub_tf] if self.broadcaster else [])):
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

    def _detection(self, header: Header, target: TargetResult) -> Any:
        detection = self.vision_msgs.Detection2D(header=header, id=str(target.id))
        detection.bbox.center.position.x, detection.bbox.center.position.y = target.box.centre
        detection.bbox.size_x, detection.bbox.size_y = target.box.width, target.box.height
        guess = self.vision_msgs.ObjectHypothesisWithPose()
        guess.hypothesis.class_id, guess.hypothesis.score = target.label or "target", float(target.confidence)
        detection.results = [guess]
        return detection


def _values(target: TargetResult) -> dict[str, Any]:
    own = {"state": target.state.value, "confidence": target.confidence, "id": target.id, "label": target.label}
    return own | vars(target.box)
