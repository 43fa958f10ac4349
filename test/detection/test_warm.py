import cv2
import numpy as np
import pytest
from tracker_tools import texture

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.detection.warm import WarmDetector

GROUND = texture(0, 480, 240, 5.0)[..., 0]


def image(index, box=None, warmth=0.0, pan=0):
    """Counts of a camera that looks at uneven ground, with a deviation of 10."""
    counts = 8000 + 10 * GROUND[:, pan : pan + 320] + np.random.default_rng(index).normal(0, 1, (240, 320))
    if box:
        x, y, width, height = map(round, box)
        counts[y : y + height, x : x + width] += warmth
    return cv2.GaussianBlur(counts, None, 0.6).astype(np.uint16)


def sure(detections):
    return [each.box for each in detections if each.score >= 0.5]


@pytest.mark.parametrize("box", [Box(100, 80, 3, 3), Box(200, 60, 10, 26), Box(40, 70, 36, 90), Box(150, 222, 24, 18)])
def test_a_warm_thing_is_found_in_one_image_at_any_size(box):
    (found,) = sure(WarmDetector()(image(0, box, 150), 0.0))
    assert found.iou(box) > (0.7 if box.area > 9 else 0.25)


@pytest.mark.parametrize("warmth", [30, -60])
def test_a_faint_or_cold_thing_is_found_once_it_moves_even_from_a_moving_camera(warmth):
    detector = WarmDetector()
    boxes = [Box(150 + 2 * index, 100 + 5 * index, 8, 8) for index in range(5)]
    found = [sure(detector(image(index, box, warmth, 6 * index), index / 10)) for index, box in enumerate(boxes)]
    assert found[0] == []
    assert [each.iou(boxes[-1]) > 0.5 for each in found[-1]] == [True]


def test_a_pan_and_a_shutter_correction_are_no_targets():
    detector = WarmDetector()
    for index in range(10):
        assert sure(detector(image(index, pan=7 * index) + 300 * (index > 5), index / 10)) == []


@pytest.mark.parametrize("shape", [(1, 1), (16, 16), (17, 900), (900, 17), (120, 160), (1100, 1400)])
def test_any_size_of_image_will_do_even_without_values(shape):
    detector = WarmDetector()
    for time, value in enumerate((0.0, np.nan, np.inf)):
        assert detector(np.full(shape, value, np.float32), time / 10) == []


@pytest.mark.parametrize(("name", "index", "point"), [("hedgehog", 21, (60, 106)), ("possum", 46, (60, 99))])
def test_real_animals(shared_data, name, index, point):
    paths = sorted((shared_data / "raw16" / f"cacophony_{name}" / "infrared").iterdir())
    detector = WarmDetector()
    (found,) = [sure(detector(cv2.imread(str(paths[i]), cv2.IMREAD_UNCHANGED), i / 9)) for i in range(index + 1)][-1]
    assert found.intersection(Box.from_centre(*point, 1, 1))


@pytest.mark.parametrize("black_hot", [False, True])
@pytest.mark.parametrize("inverted", [False, True])
def test_it_works_with_the_cameras_polarity_and_says_that_it_is_blind_with_the_other(black_hot, inverted):
    detector, box = WarmDetector(black_hot), Box(200, 60, 10, 26)
    for index in range(10):
        pixels = image(index, box, 150)
        found = sure(detector(~pixels if inverted else pixels, index / 10))
    right = black_hot == inverted
    assert [each.iou(box) > 0.7 for each in found] == [True] * right
    assert detector.problem == "" if right else f"black_hot to {str(inverted).lower()}" in detector.problem
