"""What another program's detections need before they can be used."""

import pytest

from rgbt_tracker_ros import Box, Detection
from rgbt_tracker_ros.detection.settings import DetectionSettings
from rgbt_tracker_ros.detection.silence import Silence


@pytest.mark.parametrize(
    ("fit", "box"),
    [
        ("letterbox", Box(320, 320, 50, 90)),
        ("pad", Box(320, 180, 50, 90)),
        ("stretch", Box(320, 320, 50, 160)),
        ("crop", Box(320, 320, 800 / 9, 160)),
    ],
)
def test_a_box_in_a_networks_pixels_comes_back_to_the_images(fit, box):
    settings = DetectionSettings(input_size=(640, 640), input_fit=fit, class_names="person, car")
    (found,) = settings.translated([Detection(box, 0.8, "1")], (1280, 720))
    assert list(found.box) == pytest.approx([640, 360, 100, 180])
    assert (found.score, found.label) == (0.8, "car")


def test_by_default_nothing_changes():
    given = [Detection(Box(1.5, 2, 3, 4), 0.5, "0")]
    assert DetectionSettings().translated(given, (1280, 720)) == given


@pytest.mark.parametrize("interval", [0.03, 0.4, 2.6])
def test_a_detector_is_overdue_by_its_own_rate(interval):
    silence = Silence()
    assert not silence.is_overdue(100.0)
    for time in (100 + interval * count for count in range(5)):
        assert not silence.is_overdue(time)
        silence.heard(time)
    assert not silence.is_overdue(time + 2.5 * interval)
    assert silence.is_overdue(time + max(3.1 * interval, 0.6))
    assert not silence.is_overdue(0.0)
