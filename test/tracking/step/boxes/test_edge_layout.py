import cv2
import numpy as np
import pytest
import torch

from rgbt_tracker_ros.tracking.step.boxes.edge_layout import EdgeLayouts


def layout_of(width, height, seed):
    """Of a patterned square that has grown by these factors, in a box that has not."""
    pattern = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(64, 64)), None, 5).astype(np.float32)
    matrix = np.array([[width / 2, 0, 63.5 - 31.5 * width / 2], [0, height / 2, 63.5 - 31.5 * height / 2]])
    crop = torch.from_numpy(cv2.warpAffine(1 + 8 * pattern, matrix, (128, 128)))
    return EdgeLayouts(torch.device("cpu")).describe(crop[None, None], torch.zeros(1, 2), torch.full((1, 2), 0.25))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("scale", "shape"), [(0, 0), (0.05, 0), (-0.05, 0), (0, 0.05)])
def test_the_step_goes_toward_the_change_of_size_and_never_past_it(seed, scale, shape):
    first, now = layout_of(1, 1, seed), layout_of(np.exp(scale + shape), np.exp(scale - shape), seed)
    step, cosine = EdgeLayouts(torch.device("cpu")).align(now, first[:, None], torch.full_like(first[:, :1], 1e-6))
    for found, wanted in zip(step[0, 0].tolist(), (scale, shape), strict=True):
        assert (0.2 if scale else 0.03) < found / wanted < 1.05 if wanted else abs(found) < 0.01  # Shape is stiffer.
    assert 0.95 < cosine < 1.001
