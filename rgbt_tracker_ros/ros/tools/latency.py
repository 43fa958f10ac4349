"""Measuring the node from outside: from publishing an image to receiving its box, over DDS."""

import gc
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rgbt_tracker_ros.data.readers.frame_times import to_and_fro
from rgbt_tracker_ros.rig.pairs import nanoseconds
from rgbt_tracker_ros.ros.io import messages
from rgbt_tracker_ros.ros.tools.local_node import LocalNode
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame


@dataclass(frozen=True)
class Latency:
    """sent: pairs. received: boxes for them; the rest were dropped. peak_megabytes: of the node's process."""

    sent: int
    received: int
    p50_ms: float
    p99_ms: float
    max_ms: float
    peak_megabytes: float


def measure_latency(
    frames: Sequence[Frame],
    box: Box,
    rate: float,
    count: int,
    parameters: Mapping[str, Any] | None = None,
    reliable: bool = True,
    profile: bool = True,
) -> Latency:
    """Start the node on `box` in the first frame, then play `count` pairs at `rate` Hz, forwards and back.

    The time runs from just before a pair's first image is published. `parameters` go to the node; the other
    arguments are those of `LocalNode`.
    """
    if len(frames) < 2 or not rate > 0 or count < 1:
        raise ValueError("measuring latency takes two or more frames, a positive rate and a positive count")
    with LocalNode({**(parameters or {}), "initial_box": list(box)}, reliable, profile) as node:
        pairs = [
            [
                (publisher, messages.image(messages.header(0, camera), image))
                for camera, publisher in node.publishers.items()
                if (image := frame.image(camera)) is not None
            ]
            for frame in frames
        ]
        gc.collect()  # now, and not in the middle of a measurement
        first, sent = time.time_ns(), {}

        def send(index: int) -> int:
            stamp = first + nanoseconds(index / rate)
            pair = pairs[to_and_fro(index, len(pairs))]
            for _, message in pair:
                message.header.stamp = messages.header(stamp, "").stamp
            sent[stamp] = time.perf_counter()
            for publisher, message in pair:
                publisher.publish(message)
            return stamp

        send(0)
        node.spin_until(lambda: first in node.boxes, 0.4)
        del sent[first]  # starting a target is not a tracking step
        began = time.perf_counter()
        for index in range(1, count + 1):
            node.spin(began + (index - 1) / rate - time.perf_counter())
            last = send(index)
        node.spin_until(lambda: last in node.boxes, 2.0)
        delays = [1e3 * (node.boxes[stamp][0] - at) for stamp, at in sent.items() if stamp in node.boxes]
        p50, p99, worst = np.percentile(delays, (50, 99, 100)).tolist() if delays else [math.nan] * 3
        return Latency(count, len(delays), p50, p99, worst, node.megabytes(peak=True))
