"""The node in a process of its own, with many targets, faults and lifecycle cycles. ENDURANCE_SECONDS makes it long."""

import functools
import os
import time

import numpy as np
from ros_rig import stamp_at

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from sensor_msgs.msg import Image
from std_msgs.msg import Int32
from tracker_tools import stage, texture
from visualization_msgs.msg import MarkerArray

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.data.readers.frame_times import to_and_fro
from rgbt_tracker_ros.ros.io import messages
from rgbt_tracker_ros.ros.tools.local_node import LocalNode

SECONDS = float(os.environ.get("ENDURANCE_SECONDS", 0))
ROUND = 120  # frames, in which each fault comes once
LOOKS = [0.4 * texture(seed, 20, 40, 3.0) for seed in range(6)]


@functools.cache
def frame(index):
    stage.random = np.random.default_rng(index)
    boxes = [Box(20 + 100 * (n % 3) + index * (n % 2 or -0.3), 30 + 110 * (n // 3), 20, 40) for n in range(6)]
    return stage(*zip(LOOKS, boxes, strict=True))


def send(node, index):
    phase = index % ROUND
    images = frame(to_and_fro(index - (phase - 60) * (60 <= phase < 66), 40)).images()  # Both freeze.
    if 40 <= phase < 50:
        del images["rgb"]
    if 75 <= phase < 95:
        images = {name: each[::-1].copy() for name, each in images.items()}
    for camera, image in images.items():
        message = messages.image(messages.header(stamp_at(index - 3000 * (phase == 30)), camera), image)
        message.step = 1 if (camera, phase) == ("thermal", 35) else message.step
        node.publishers[camera].publish(message)


def test_memory_is_flat_and_targets_are_followed_through_faults_and_cycles():
    with LocalNode({"detector": "warm", "targets.max": 8, "alignment": "registered"}) as node:
        counts, megabytes, index, began = [], [], 0, time.monotonic()
        node.listen(DiagnosticArray, "status", lambda m: counts.append([s.message for s in m.status].count("TRACKING")))
        node.listen(Image, "overlay", lambda _: None)
        node.listen(MarkerArray, "markers", lambda _: None)
        lifecycle = node.client.create_client(ChangeState, "rgbt_tracker/change_state")
        select = node.client.create_publisher(Int32, "rgbt_tracker/select", 1)
        while len(megabytes) < 6 or time.monotonic() - began < SECONDS:
            counts.clear()
            for _ in range(ROUND):
                send(node, index := index + 1)
                node.spin(1 / 30)
            select.publish(Int32(data=index % 7))
            assert node.spin_until(lambda: max(counts, default=0) >= 4, 30), f"by frame {index}"
            node.boxes.clear()
            megabytes.append(node.megabytes())
            steps = {1: ["DEACTIVATE", "ACTIVATE"], 2: ["DEACTIVATE", "CLEANUP", "CONFIGURE", "ACTIVATE"]}
            for step in steps.get(len(megabytes) % 12, ()):
                request = ChangeState.Request(transition=Transition(id=getattr(Transition, f"TRANSITION_{step}")))
                answer = lifecycle.call_async(request)
                assert node.spin_until(answer.done, 90) and answer.result().success
            assert node.spin_until(lambda: all(each.get_subscription_count() for each in node.publishers.values()), 30)
    settled = megabytes[3:]  # Until then, the seconds of frames that it keeps are still filling.
    medians = [float(np.median(part)) for part in np.array_split(settled, min(len(settled), 6))]
    print(f"{index} frames, {len(megabytes)} rounds; MB in turn: {np.round(medians)}, at most {max(megabytes):.0f}")
    assert medians[-1] - medians[0] < 25
