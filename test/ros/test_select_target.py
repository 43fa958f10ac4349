"""The real window on a virtual screen, worked by a real pointer, against the real node."""

import os
import signal
import subprocess
import sys

import pytest
from ros_rig import SCENE, box_of, stamp_at, stamp_of

pytest.importorskip("tkinter")
from geometry_msgs.msg import PolygonStamped

COMMAND = [sys.executable, "-m", "rgbt_tracker_ros.ros.select_target", "--ros-args", "--disable-external-lib-logs"]


def test_a_drag_starts_the_track_on_the_frame_that_was_drawn_on(rig, screen):
    def xdotool(*words):
        return subprocess.run(["xdotool", *map(str, words)], env=screen, capture_output=True, text=True).stdout

    running = rig(initial_box=None)
    targets = []
    running.client.create_subscription(PolygonStamped, "rgbt_tracker/target", targets.append, 10)
    window = subprocess.Popen([*COMMAND, "-r", f"__ns:={running.namespace}"], env=screen)
    try:
        running.until(lambda: running.node.count_subscribers(f"{running.namespace}/rgbt_tracker/overlay"))
        stamps = iter(range(stamp_at(0), stamp_at(10**6), 10**8))

        def show():
            running.send_pair(0, next(stamps))
            running.spin(0.1)

        running.until(lambda: xdotool("search", "--name", "drag a box"), show)
        # The 320 x 256 picture is shown at twice its size, and the drag goes from bottom right to top left.
        start, _, end, _ = ([round(2 * value) for value in corner] for corner in SCENE.box(0).corners)
        xdotool("mousemove", 5, 5, "click", 1, "mousemove", *end, "mousedown", 1, "mousemove", *start)
        pressed = next(stamps)
        running.spin(1.0)
        for _ in range(3):
            show()
        xdotool("mouseup", 1)
        running.until(lambda: targets and running.got["box"], show)

        assert len(targets) == 1  # the plain click chose nothing
        assert stamp_at(0) <= stamp_of(targets[0]) < pressed
        assert tuple(box_of(targets[0])) == pytest.approx(tuple(SCENE.box(0)), abs=0.5)
        assert box_of(running.got["box"][-1]).iou(SCENE.box(0)) > 0.7
        window.send_signal(signal.SIGINT)
        assert window.wait(60) == 0
    finally:
        window.kill()


def test_no_screen_is_one_line():
    environment = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    result = subprocess.run(COMMAND, env=environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == 2
    assert "cannot open a window" in result.stderr and "Traceback" not in result.stderr
