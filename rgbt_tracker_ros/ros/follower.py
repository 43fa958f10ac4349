"""An example of a controller: it drives after the selected target, keeps its distance, and stops on any doubt.

example:
  ros2 run rgbt_tracker_ros follower --ros-args -p base_frame:=base_link -p max_speed:=0.5

It does not see obstacles. For that, hand the pose to Nav2: see docs/following.md.
"""

import math
import signal
import sys
import threading
import time
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.time import Time
from std_srvs.srv import Trigger

from rgbt_tracker_ros.position.following import FollowerSettings, command
from rgbt_tracker_ros.position.sensors import parts_of, rigid
from rgbt_tracker_ros.rig.pairs import NANOSECONDS, stamp_of
from rgbt_tracker_ros.ros.io.libraries import require
from rgbt_tracker_ros.ros.io.subscriptions import wrong_types
from rgbt_tracker_ros.ros.io.velocity_output import VelocityOutput
from rgbt_tracker_ros.ros.log import Log
from rgbt_tracker_ros.ros.parameters import Parameters
from rgbt_tracker_ros.ros.program import parser_for, run

_STATUS, _WATCH_SECONDS = "rgbt_tracker/status", 0.05
_GONE = "gone"  # in the place of a target's id
# These would end or suspend it as well, and leave its last command standing.
_SIGNALS = ("QUIT", "TSTP", "TTIN", "TTOU", "USR1", "USR2", "ALRM", "XCPU")


class Follower(Node):
    """The pose alone makes it drive. The status can only stop it, and says which target the pose is of.

    Raises ValueError for bad parameters.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__("follower", **options)
        self._log = Log(self.get_logger())
        self._declared = Parameters(self, FollowerSettings(), lambda _: self._velocity.send())
        self._declared.frozen = True
        if self.settings.base_frame:
            self._tf2: Any = require("tf2_ros", "base_frame")
            self._listener = self._tf2.TransformListener(self._tf2.Buffer(), self)
        self._veto, self._camera_frame = "no status has come", ""
        self._followed: str | None = None  # the target's id; None takes the next that is TRACKING
        self._trackers: set[tuple[int, ...]] = set()  # who publishes the status
        self._posed_at = self._heard_at = -math.inf
        self._velocity = VelocityOutput(self, self.settings.base_frame or "base_link")
        self._velocity.rematch(self.settings.cmd_vel_type)
        self.create_subscription(DiagnosticArray, _STATUS, self._on_status, 1)
        self.create_subscription(PoseStamped, "rgbt_tracker/pose", self._on_pose, 1)
        self.create_service(Trigger, "~/follow", self._follow)
        # Steady time, so that it also stops while /clock is paused.
        self.create_timer(_WATCH_SECONDS, self._watch, clock=Clock(clock_type=ClockType.STEADY_TIME))

    @property
    def settings(self) -> FollowerSettings:
        return self._declared.settings

    def destroy_node(self) -> None:
        if self.context.ok():
            self._velocity.close()
        super().destroy_node()

    def _on_status(self, message: DiagnosticArray) -> None:
        state = message.status[0].message if message.status else "missing"
        values = {each.key: each.value for status in message.status[:1] for each in status.values}
        self._heard_at, self._camera_frame = time.monotonic(), message.header.frame_id
        trackers = {tuple(each.endpoint_gid) for each in self.get_publishers_info_by_topic(_STATUS)}
        # A tracker that starts again gives its ids out anew.
        if self._followed is not None and (state == "NO_TARGET" or (self._trackers and trackers - self._trackers)):
            self._followed = _GONE
        self._trackers = trackers or self._trackers
        if state == "TRACKING" and (self._followed is None or values.get("chosen_by") == "user"):
            self._followed = values.get("id", "")
        self._veto = "" if state == "TRACKING" else f"the state is {state}"
        if state == "TRACKING" and values.get("id", "") != self._followed:
            self._veto = (
                f"the tracker has chosen a new target: to follow it, call {self.resolve_service_name('~/follow')}"
            )
        if self._veto:
            self._velocity.send()

    def _on_pose(self, message: PoseStamped) -> None:
        self._posed_at = time.monotonic()
        try:
            if self._veto or self._posed_at - self._heard_at > self.settings.timeout:
                raise ValueError(self._veto or "the status has stopped")
            self._check_age("the pose", message)
            self._velocity.send(*command(*self._ahead_and_left(message), self.settings))
        except ValueError as error:
            self._velocity.send()
            self._log.warn(f"standing still, as {error}")

    def _follow(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._followed = None
        response.success, response.message = True, "following the selected target, or else the next"
        return response

    def _watch(self) -> None:
        if time.monotonic() - self._posed_at > self.settings.timeout:
            self._velocity.send()
        for problem in filter(None, [self._velocity.rematch(self.settings.cmd_vel_type), *wrong_types(self).values()]):
            self._log.warn(problem, every=30.0)

    def _check_age(self, name: str, message: Any) -> None:
        age = (self.get_clock().now().nanoseconds - stamp_of(message)) / NANOSECONDS
        if abs(age) > self.settings.max_age:
            raise ValueError(
                f"{name} is {age:.1f} s old, and max_age is {self.settings.max_age:g}: "
                "the camera must stamp by this node's clock, which in a simulation needs use_sim_time"
            )

    def _ahead_and_left(self, message: PoseStamped) -> tuple[float, float]:
        point, frame = message.pose.position, message.header.frame_id
        if not np.isfinite([point.x, point.y, point.z]).all():
            raise ValueError("the pose is not finite")
        if not self.settings.base_frame:
            if frame != self._camera_frame:
                raise ValueError(f"the pose is in '{frame}': set base_frame")
            return point.z, -point.x
        try:
            found = self._listener.buffer.lookup_transform(self.settings.base_frame, frame.lstrip("/"), Time())
        except self._tf2.TransformException as error:
            raise ValueError(f"TF has no transform from '{frame}': {error}") from error
        if stamp_of(found):  # A static one has no stamp. With old odometry, the target would never come nearer.
            self._check_age(f"the transform from '{frame}'", found)
        ahead, left, _, _ = (rigid(*parts_of(found.transform)) @ np.array([point.x, point.y, point.z, 1])).tolist()
        return ahead, left


def main() -> int:
    def program(stop: threading.Event) -> None:
        for name in _SIGNALS:
            signal.signal(getattr(signal, f"SIG{name}"), lambda *_: stop.set())
        node, executor = Follower(), SingleThreadedExecutor()
        executor.add_node(node)
        try:
            while not stop.is_set():
                executor.spin_once()
        finally:
            node.destroy_node()

    return run(program, parser_for("follower", __doc__, FollowerSettings()))


if __name__ == "__main__":
    sys.exit(main())
