"""The real DETR, from the hub."""

import cv2
import numpy as np
import pytest

from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.detection.detector import PacedDetector, create_detector
from rgbt_tracker_ros.detection.settings import DetectionSettings
from rgbt_tracker_ros.tracking.normalisation import as_picture

MODEL = "facebook/detr-resnet-50"


@pytest.fixture(scope="module", autouse=True)
def transformers():
    return pytest.importorskip("transformers")


def test_it_finds_a_person_in_either_camera_and_keeps_only_that_class():
    scene = Scene(size=(320, 256), thermal_size=(200, 160), hazards=False)
    for camera in ("rgb", "thermal"):
        settings = DetectionSettings(classes=" Person, ", camera=camera)
        detector = PacedDetector(create_detector(MODEL, ("rgb", "thermal"), "cpu", settings), settings)
        found = detector(scene.frame(0))
        assert {each.label for each in found} == {"person"}
        assert max(found, key=lambda each: each.score).box.iou(scene.box(0)) > 0.6
        assert detector(scene.frame(1)) is None


def test_a_class_that_it_lacks_is_named_with_the_nearest():
    with pytest.raises(ValueError, match=r"'persn'.* person"):
        create_detector(MODEL, ("rgb",), "cpu", DetectionSettings(classes="persn"))


def test_a_folder_of_pickles_is_not_loaded(tmp_path, transformers):
    transformers.YolosConfig().save_pretrained(tmp_path)
    transformers.AutoImageProcessor.from_pretrained(MODEL).save_pretrained(tmp_path)
    (tmp_path / "pytorch_model.bin").write_bytes(b"never read")
    with pytest.raises(ValueError, match=r"not a usable model.*safetensors"):
        create_detector(str(tmp_path), ("rgb",), "cpu", DetectionSettings())


def test_raw_counts_become_the_same_picture_as_grey_levels():
    grey = cv2.resize(np.array([[0, 0, 255, 255]], np.uint8), (64, 8))
    assert abs(as_picture(grey.astype(np.uint16) * 3 + 8000) - as_picture(grey).astype(int)).max() <= 1
