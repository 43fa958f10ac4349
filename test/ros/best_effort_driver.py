"""Sends a node that many 640 x 512 mono16 frames, best effort, and prints the number of each that gets its box."""

import sys

from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.ros.io import messages
from rgbt_tracker_ros.ros.tools.local_node import LocalNode

scene = Scene(hazards=False)
with LocalNode({"tracker": "ramct", "initial_box": list(scene.box(0)), "timeout": 600.0}, reliable=False) as node:
    for index in range(int(sys.argv[1])):
        stamp, counts = 10**12 + index * 10**9 // 30, scene.thermal(index).astype("uint16") + 7900
        assert counts.shape == (512, 640)
        node.publishers["thermal"].publish(messages.image(messages.header(stamp, ""), counts))
        if not node.spin_until(lambda stamp=stamp: stamp in node.boxes, 30.0):
            break
        print(index)
