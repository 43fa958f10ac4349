"""Models through the real transformers: DETR from the hub, and a tiny untrained one from a folder."""

import cv2
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from safetensors.torch import load_file, save_file

from rgbt_tracker_ros import Box, Frame
from rgbt_tracker_ros.detection.detector import PacedDetector, create_detector
from rgbt_tracker_ros.detection.settings import DetectionSettings
from rgbt_tracker_ros.detection.tally import DetectionTally
from rgbt_tracker_ros.tracking.normalisation import as_picture


@pytest.fixture(scope="module", autouse=True)
def transformers():
    return pytest.importorskip("transformers")


def test_it_finds_a_person_in_either_camera_and_keeps_only_that_class(detr_folder):
    portrait = cv2.resize(cv2.imread(get_sample_data("grace_hopper.jpg", asfileobj=False)), (128, 150))[..., ::-1]
    rgb = cv2.copyMakeBorder(portrait, 90, 0, 160, 32, cv2.BORDER_CONSTANT, value=(90, 110, 160))
    thermal = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (200, 150))
    for camera in ("rgb", "thermal"):
        settings = DetectionSettings(classes=" Person, ", camera=camera)
        detector = PacedDetector(create_detector(detr_folder, ("rgb", "thermal"), "cpu", settings), settings)
        first, second = (
            Frame(rgb, thermal, np.diag([1.6, 1.6, 1]), rgb_stamp=time, thermal_stamp=time) for time in (0.0, 0.03)
        )
        found = DetectionTally().keep(detector(first), settings)
        assert {each.label for each in found} == {"person"}  # and not her tie
        assert max(found, key=lambda each: each.score).box.iou(Box(160, 95, 128, 145)) > 0.6
        assert detector(second) is None


@pytest.fixture
def folder(tmp_path, transformers):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.YolosConfig(**sizes, num_detection_tokens=3, id2label={0: "Person", 1: "cat"})
    model = transformers.YolosForObjectDetection(config).requires_grad_(False)
    model.class_labels_classifier.layers[-1].bias[0] = 5
    model.save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text('{"image_processor_type": "YolosImageProcessor", "size": 64}')
    return tmp_path


def test_a_folders_boxes_are_in_the_images_pixels_and_filtered_by_class(folder):
    frame = Frame(thermal=np.zeros((120, 160), np.uint16), thermal_stamp=0.0, reference="thermal")
    for classes, count in (("person", 3), ("cat", 0)):
        settings = DetectionSettings(classes=classes)
        found = PacedDetector(create_detector(str(folder), ("thermal",), "cpu", settings), settings)(frame)
        found = DetectionTally().keep(found, settings)
        assert [each.box.iou(Box(40, 30, 80, 60)) > 0.9 for each in found] == [True] * count


def test_a_class_that_it_lacks_is_named_with_the_nearest(folder):
    with pytest.raises(ValueError, match=r"'persn'.* person"):
        create_detector(str(folder), ("rgb",), "cpu", DetectionSettings(classes="persn"))


def test_pickles_are_not_loaded(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(ValueError, match=r"not a usable model.*safetensors"):
        create_detector(str(folder), ("rgb",), "cpu", DetectionSettings())


def test_a_model_that_lacks_weights_is_refused(folder):
    tensors = load_file(folder / "model.safetensors")
    save_file({name: each for name, each in tensors.items() if "bbox" not in name}, folder / "model.safetensors")
    with pytest.raises(ValueError, match="lacks 6 of the weights"):
        create_detector(str(folder), ("rgb",), "cpu", DetectionSettings())


def test_raw_counts_become_the_same_picture_as_grey_levels():
    grey = cv2.resize(np.array([[0, 0, 255, 255]], np.uint8), (64, 8))
    assert abs(as_picture(grey.astype(np.uint16) * 3 + 8000) - as_picture(grey).astype(int)).max() <= 1
