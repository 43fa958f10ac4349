import cv2
import numpy as np
import pytest
import torch

from rgbt_tracker_ros.tracking.step.boxes.growth import Growth


def crop_of(target_zoom=1.0, scenery_zoom=1.0):
    """A patterned disc before scenery of the same kind, each magnified about the middle."""
    layers = []
    for seed, zoom in enumerate((target_zoom, scenery_zoom)):
        pattern = 8 * cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(128, 128)), None, 3)
        matrix = cv2.getRotationMatrix2D((63.5, 63.5), 0, zoom)
        layers.append(cv2.warpAffine(pattern, matrix, (128, 128), borderMode=cv2.BORDER_REFLECT))
    inside = np.hypot(*np.ogrid[-63.5:64, -63.5:64]) < 30 * target_zoom
    return torch.from_numpy(np.where(inside, *layers)).float()[None, None]


def measured(crop, shift=0.0, resolution=128.0):
    growth, framing = Growth(torch.device("cpu")), torch.tensor([[shift / 128, 0, resolution, resolution]])
    first = growth.picture(crop_of()), torch.tensor([[0, 0, 128.0, 128.0]])
    return growth.measure(growth.picture(crop), framing, *first, torch.full((1, 2), 0.25))[0].numpy()


@pytest.mark.parametrize("zoom", [0.96, 1.02, 1.04])
def test_a_zoom_is_measured_despite_a_misplaced_peak(zoom):
    steps, explained = measured(crop_of(zoom, zoom), shift=0.5).T
    assert steps == pytest.approx([np.log(zoom)] * 2, rel=0.3)
    assert explained.min() > 0.5


def test_a_target_that_nears_is_told_from_its_surroundings():
    (own, _), (around, _) = measured(crop_of(target_zoom=1.04))
    assert own > 0.025 and abs(around) < 0.005


def test_a_crop_that_is_cut_smaller_is_no_zoom():
    assert abs(measured(crop_of(1.1, 1.1), resolution=128 / 1.1)[:, 0]).max() < 0.005


@pytest.mark.parametrize("crop", [crop_of().flip(3), torch.zeros(1, 1, 128, 128)], ids=["another thing", "a blank"])
def test_growth_explains_nothing_of(crop):
    assert measured(crop)[:, 1].max() < 0.04
