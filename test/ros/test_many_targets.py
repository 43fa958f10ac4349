"""Many targets in the node, over DDS."""

import functools
import itertools
import threading

import numpy as np
import pytest
from ros_rig import box_of, stamp_at, values_of
from tracker_tools import stage, texture

# isort: split
from geometry_msgs.msg import Point, PointStamped, PolygonStamped
from std_msgs.msg import Int32
from visualization_msgs.msg import Marker, MarkerArray

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.detection.warm import WarmDetector
from rgbt_tracker_ros.ros.io import messages

LOOKS = [0.4 * texture(seed, 24, 48, 3.0) for seed in (1, 2)]
MANY = {"tracker": "ramct", "initial_box": None, "targets__max": 4, "targets__select": "largest"}


def boxes(index):
    swing = 60 * np.sin(index / 20)
    return [Box(100 + swing, 30, 30, 60), Box(200 - swing, 150, 24, 48)]


@functools.cache
def thermal(index):
    stage.random = np.random.default_rng(index)
    return stage(*zip(LOOKS, boxes(index), strict=True)).thermal


def step(r, index):
    """The values of the selected target, and those of each target."""
    r.send("thermal", stamp_at(index), thermal(index))
    status = r.answer(stamp_at(index), "status")
    return values_of(status), [{entry.key: entry.value for entry in each.values} for each in status.status[1:]]


def place(values):
    return Box(*(float(values[name]) for name in ("x", "y", "width", "height")))


def until_both_are_tracked(r, indices, before=lambda index: None):
    for index in itertools.islice(indices, 150):
        before(index)
        selected, targets = step(r, index)
        if [each["state"] for each in (selected, *targets)] == ["TRACKING"] * 3:
            return index, selected, targets
    pytest.fail(f"they were not picked up: {targets}")


def test_warm_picks_targets_up_and_a_rule_a_message_or_a_click_chooses_one(rig):
    r, indices = rig(detector="warm", **MANY), itertools.count()
    markers = r.listen(MarkerArray, "markers")
    index, selected, targets = until_both_are_tracked(r, indices)
    assert place(selected).iou(boxes(index)[0]) > 0.6
    assert box_of(r.answer(stamp_at(index))).iou(place(selected)) > 0.99
    (other,) = (each["id"] for each in targets if place(each).iou(boxes(index)[1]) > 0.6)
    r.until(lambda: markers and f"{other}:TRACKING" in [each.text for each in markers[-1].markers])
    assert sum(each.type == Marker.LINE_STRIP for each in markers[-1].markers) == 2

    select = r.publisher(Int32, "rgbt_tracker/select")
    select.publish(Int32(data=99))
    select.publish(Int32(data=int(other)))
    r.until(lambda: step(r, next(indices))[0]["id"] == other)
    click, (x, y) = r.publisher(PointStamped, "rgbt_tracker/click"), boxes(next(indices))[0].centre
    click.publish(PointStamped(point=Point(x=x, y=y)))
    r.until(lambda: step(r, next(indices))[0]["id"] == selected["id"])


def test_a_detector_that_is_busy_delays_no_box(rig, monkeypatch):
    r, indices = rig(detector="warm", **MANY), itertools.count()
    until_both_are_tracked(r, indices)
    busy, free = threading.Event(), threading.Event()
    monkeypatch.setattr(WarmDetector, "__call__", lambda *_: (busy.set(), free.wait(60), [])[-1])
    try:
        r.until(busy.is_set, lambda: step(r, next(indices)))
        for index in itertools.islice(indices, 15):
            assert place(step(r, index)[0]).iou(boxes(index)[0]) > 0.6
    finally:
        free.set()


def test_a_box_that_was_drawn_on_an_old_frame_adds_a_target_and_selects_it(rig):
    r = rig(**MANY | {"initial_box": list(boxes(0)[0])})
    for index in range(12):
        step(r, index)
    target = r.publisher(PolygonStamped, "rgbt_tracker/target")
    target.publish(messages.polygon(messages.header(stamp_at(1), ""), boxes(1)[1].corners))
    r.until(lambda: values_of(r.got["status"][-1])["id"] == "2")
    selected, targets = step(r, 12)
    assert selected["id"] == "2"
    assert [place(each).iou(box) > 0.6 for each, box in zip(targets, boxes(12), strict=True)] == [True, True]


def test_late_and_bad_detections_on_a_topic(rig):
    vision = pytest.importorskip("vision_msgs.msg")
    r = rig(detector="topic", publish_detections=True, **MANY)
    publisher, tracked = (
        r.publisher(vision.Detection2DArray, "detections"),
        r.listen(vision.Detection2DArray, "detections"),
    )

    def detect(stamp, found):
        message = vision.Detection2DArray(header=messages.header(stamp, "thermal_optical"))
        for x, y, width, height in found:
            detection, guess = vision.Detection2D(), vision.ObjectHypothesisWithPose()
            detection.bbox.center.position.x, detection.bbox.center.position.y = x + width / 2, y + height / 2
            detection.bbox.size_x, detection.bbox.size_y = width, height
            guess.hypothesis.class_id, guess.hypothesis.score = "person", 0.9
            detection.results = [guess]
            message.detections.append(detection)
        publisher.publish(message)

    def late(index):
        if index % 10 == 9:
            detect(stamp_at(index - 9), [*boxes(index - 9), (np.nan, 0.0, 5.0, 5.0)])

    index, _, targets = until_both_are_tracked(r, itertools.count(), late)
    assert sorted(max(place(each).iou(box) for each in targets) for box in boxes(index))[0] > 0.7
    r.until(lambda: tracked and len(tracked[-1].detections) == 2)
    assert {(each.id, each.results[0].hypothesis.class_id) for each in tracked[-1].detections} == {
        ("1", "person"),
        ("2", "person"),
    }
    r.diagnosis("x must be a finite number", lambda: (late(9), r.spin(0.2)))
    r.diagnosis("its own frame is not kept", lambda: (detect(stamp_at(-900), boxes(0)), r.spin(0.2)))


def test_detections_in_a_networks_pixels_with_numbers_for_classes(rig):
    vision = pytest.importorskip("vision_msgs.msg")
    given = {"detection__classes": "person", "detection__class_names": "person", "detection__input_size": [640, 640]}
    r, indices = rig(detector="topic", **given, **MANY), itertools.count()
    publisher = r.publisher(vision.Detection2DArray, "detections")

    def detect(index, class_id):
        message = vision.Detection2DArray(header=messages.header(stamp_at(index), ""))
        for box in boxes(index):
            detection, guess = vision.Detection2D(), vision.ObjectHypothesisWithPose()
            detection.bbox.center.position.x, detection.bbox.center.position.y = (
                2 * box.centre[0],
                2 * box.centre[1] + 80,
            )
            detection.bbox.size_x, detection.bbox.size_y = 2.0 * box.width, 2.0 * box.height
            guess.hypothesis.class_id, guess.hypothesis.score = class_id, 0.9
            detection.results = [guess]
            message.detections.append(detection)
        publisher.publish(message)

    cause = "of another class than detection.classes, such as '2'"
    r.diagnosis(cause, lambda: (detect(index := next(indices), "2"), step(r, index), r.spin(0.1)))
    index, selected, targets = until_both_are_tracked(r, indices, lambda index: detect(index, "0"))
    assert (selected["label"], selected["chosen_by"]) == ("person", "rule")
    assert min(max(place(each).iou(box) for each in targets) for box in boxes(index)) > 0.7
