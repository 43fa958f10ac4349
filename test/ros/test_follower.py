"""The example follower over DDS, between a tracker's topics and a robot's base."""

import itertools
import os
import signal
import subprocess
import sys
import time

import pytest
from ros_rig import PATIENCE, rclpy

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Point, Pose, PoseStamped, TransformStamped, Twist, TwistStamped
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from rgbt_tracker_ros.ros.io import messages

COMMAND = [sys.executable, "-m", "rgbt_tracker_ros.ros.follower"]
QUIET = ["--ros-args", "--disable-external-lib-logs"]
STILL, DRIVING = (0, 0), (1.5, 0)
_numbers = itertools.count()


class Robot:
    """commands: each speed and rate of turn that the base has had."""

    def __init__(self, *parameters, kind=Twist):
        namespace, self.context = f"/robot_{os.getpid()}_{next(_numbers)}", rclpy.Context()
        self.context.init(QUIET)
        self.node = rclpy.create_node("base", namespace=namespace, context=self.context)
        self.executor, self.commands = SingleThreadedExecutor(context=self.context), []
        self.executor.add_node(self.node)
        words = [word for each in parameters for word in ("-p", each)]
        self.process = subprocess.Popen(
            [*COMMAND, *QUIET, "-r", f"__ns:={namespace}", *words],
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        )
        self.status = self.node.create_publisher(DiagnosticArray, "rgbt_tracker/status", 10)
        self.pose = self.node.create_publisher(PoseStamped, "rgbt_tracker/pose", 10)
        self.until(self.pose.get_subscription_count)
        self.node.create_subscription(kind, "cmd_vel", self._hear, 100)  # The base starts last.

    def _hear(self, message):
        twist = getattr(message, "twist", message)
        self.commands.append((twist.linear.x, twist.angular.z))

    def spin(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.executor.spin_once(left)

    def until(self, condition):
        end = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < end, "the condition never came true"
            self.spin(0.02)

    def show(self, place=(0.0, 0.0, 8.0), age=0.0, frame="camera", state="TRACKING", **values):
        """One frame's messages. Returns the last command."""
        stamp = time.time_ns() - round(age * 1e9)
        if state:
            self.status.publish(messages.diagnostics(messages.header(stamp, "camera"), "", b"\0", state, values))
        self.spin(0.02)
        if place:
            point = Point(**dict(zip("xyz", place, strict=True)))
            self.pose.publish(PoseStamped(header=messages.header(stamp, frame), pose=Pose(position=point)))
        self.spin(0.03)
        return self.commands[-1] if self.commands else None

    def drives(self, command=DRIVING, **shown):
        self.until(lambda: self.show(**shown) == command)

    def stands(self, **shown):
        """It comes to a stop, and stays so."""
        self.drives(STILL, **shown)
        self.commands.clear()
        for _ in range(8):
            self.show(**shown)
        assert set(self.commands) == {STILL}, shown

    def call(self, kind, name, **request):
        client = self.node.create_client(kind, f"follower/{name}")
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**request))
        self.until(future.done)
        return future.result()

    def set(self, name, value):
        return self.call(
            SetParameters, "set_parameters", parameters=[Parameter(name, value=value).to_parameter_msg()]
        ).results[0]

    def close(self):
        self.process.kill()
        self.process.wait()
        self.executor.shutdown()
        self.node.destroy_node()
        self.context.try_shutdown()


@pytest.fixture
def robot():
    made = []
    yield lambda *parameters, **options: made.append(Robot(*parameters, **options)) or made[-1]
    for each in made:
        each.close()


def test_it_stops_on_every_doubt(robot):
    r, nan = robot(), float("nan")
    r.drives((1.5, 1.0), place=(-5.0, 0.0, 6.0))
    for doubt in (
        {"state": "UNCERTAIN"},
        {"state": "LOST"},
        {"state": None},
        {"place": None},
        {"age": 30.0},
        {"age": -30.0},
        {"frame": "odom"},
        {"place": (0.0, 0.0, 108.0)},
        {"place": (0.0, 0.0, float("inf"))},
        {"place": (nan, 0.0, 8.0)},
        {"place": (0.0, nan, 8.0)},
    ):
        r.drives()
        r.stands(**doubt)
    r.status.publish(DiagnosticArray())
    r.drives()


def test_it_sets_off_after_a_new_target_only_when_asked(robot):
    r = robot()
    r.drives(id=1, chosen_by="rule")
    r.stands(id=2, chosen_by="rule")
    r.drives(id=3, chosen_by="user")
    r.stands(state="NO_TARGET")
    r.stands(id=3, chosen_by="rule")
    assert r.call(Trigger, "follow").success
    r.drives(id=3, chosen_by="rule")
    # A tracker that has started again.
    r.status = r.node.create_publisher(DiagnosticArray, "rgbt_tracker/status", 10)
    r.stands(id=3, chosen_by="rule")


@pytest.mark.parametrize("name", ["SIGHUP", "SIGINT", "SIGTERM", "SIGQUIT", "SIGTSTP"])
def test_its_last_command_is_a_stop(robot, name):
    r = robot("timeout:=60")
    r.drives()
    r.process.send_signal(getattr(signal, name))
    r.until(lambda: r.process.poll() == 0 and r.commands[-1] == STILL)


@pytest.mark.parametrize("parameters", [(), ("cmd_vel_type:=twist_stamped",)])
def test_it_sends_the_type_that_the_base_takes(robot, parameters):
    robot(*parameters, kind=TwistStamped).drives()


def test_parameters_are_checked_and_act_at_once(robot):
    r = robot("distance:=7")
    r.drives((1.2, 0))
    assert not r.set("max_speed", -0.5).successful
    assert "restart it" in r.set("base_frame", "base_link").reason
    assert r.set("max_speed", 1).successful
    r.drives((1.0, 0))


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["--help"], 0, "max_range"),
        (["max_speed:=0.2"], 2, "unrecognized arguments"),
        ([*QUIET, "-p", "max_sped:=0.2"], 2, "did you mean 'max_speed'"),
        ([*QUIET, "-p", "max_speed:=-0.5"], 2, "max_speed must be at least 0"),
    ],
)
def test_help_and_mistakes_start_nothing(arguments, status, text):
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == status and text in done.stdout + done.stderr and "Traceback" not in done.stderr


def test_in_a_fixed_frame_it_needs_fresh_odometry(robot):
    tf2_ros, r = pytest.importorskip("tf2_ros"), robot("base_frame:=base_link")
    broadcaster = tf2_ros.TransformBroadcaster(r.node)

    def send_odometry():
        transform = TransformStamped(header=messages.header(time.time_ns(), "odom"), child_frame_id="base_link")
        transform.transform.translation.x = 4.0
        broadcaster.sendTransform(transform)

    timer, shown = r.node.create_timer(0.05, send_odometry), {"place": (8.0, 0.0, 0.8), "frame": "odom"}
    r.drives((1.2, 0), **shown)
    timer.cancel()
    r.stands(**shown)
