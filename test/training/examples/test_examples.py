"""The free labels must be right: where the flow says a target went, and where a view says it put it."""

import cv2
import numpy as np
import pytest
import torch

from rgbt_tracker_ros import Frame
from rgbt_tracker_ros.training.examples.frame_windows import Aligner
from rgbt_tracker_ros.training.examples.mining import CLIP_FRAMES, PATCH_PIXELS, Clip, salient_clips
from rgbt_tracker_ros.training.examples.views import ViewSettings, make_batch


def texture(seed, side):
    return cv2.resize(np.random.default_rng(seed).integers(0, 120, (side // 6, side // 6, 3), np.uint8), (side, side))


def test_clips_find_and_follow_what_moves():
    window = []
    for step in range(10):
        rgb = texture(0, 240)
        rgb[100 + step : 136 + step, 60 + 3 * step : 96 + 3 * step] = texture(1, 36) + 130
        window.append(Aligner().picture(Frame(rgb, rgb[..., 0])))
    clips = salient_clips(window, 3, 100, np.random.default_rng(0))
    assert sum(clip.patches[0, 72:88, 72:88, :3].min() > 125 for clip in clips) >= 10  # It covers 2% of the image.
    # A box moves by the mean flow in it, so one that also holds still background rightly lags behind the square.
    on_it = [
        clip.patches[..., :3].astype(float) for clip in clips if (clip.patches[0, 64:96, 64:96, 0] > 125).mean() > 0.9
    ]
    assert len(on_it) >= 4
    # A target that the flow left behind would show the background, which is 130 darker.
    assert np.median([np.abs(frames[-1] - frames[0])[72:88, 72:88].mean() for frames in on_it]) < 10


@pytest.mark.parametrize("paste", [0.0, 1.0])
@pytest.mark.parametrize(("pixels", "pose"), [(96, 0.0), (48, 0.0), (125, 0.0), (96, 1.0)])
def test_the_target_is_where_the_example_says(paste, pixels, pose):
    offsets = np.arange(PATCH_PIXELS) - (PATCH_PIXELS - 1) / 2
    spot = (250 * np.exp(-(offsets**2 + offsets[:, None] ** 2) / 18)).astype(np.uint8)
    target = Clip(np.tile(spot[None, ..., None], (CLIP_FRAMES, 1, 1, 4)), 1.0)

    class TargetThenBlanks(list):
        def __getitem__(self, index):
            return target if index == -1 else Clip(np.zeros_like(target.patches), 1.0)

    settings = ViewSettings(pixels, frames=3, pose=pose, look=0.0, paste=paste, clutter=0, degrade=0.0)
    batch = make_batch(TargetThenBlanks([None]), [-1] * 16, settings, [[seed] for seed in range(16)])
    mass = (batch.rgb[:, :, 0] - batch.rgb[:, :, 0].amin((2, 3), keepdim=True)) ** 2
    places = (torch.arange(pixels) + 0.5) / pixels - 0.5
    centres = torch.stack([mass.sum(2) @ places, mass.sum(3) @ places], 2) / mass.sum((2, 3))[..., None]
    errors = 96 * (centres - batch.shifts)
    assert batch.shifts[:, 1:].abs().mean() > 0.1
    assert errors.abs().mean() < (1.0 if pose else 0.1)
    assert errors.mean((0, 1)).abs().max() < (0.4 if pose else 0.05)
