"""The CUDA runtime on a real GPU. scripts/check-cuda runs these."""

import numpy as np
import pytest
from runtime_tools import UNUSUAL, eventful
from tracker_tools import TRACKERS, VARIANTS, follow, walk

from rgbt_tracker_ros import Detection, create_multi_tracker, create_tracker

pytestmark = pytest.mark.cuda


def boxes(tracker, scene):
    return [list(result.box) for result in follow(tracker, scene)[0]]


@pytest.mark.parametrize("settings", [*VARIANTS, *UNUSUAL])
def test_cuda_gives_the_boxes_of_the_cpu(settings):
    on_cpu, on_cuda = (create_tracker(settings.tracker, device, settings=settings) for device in ("cpu", "cuda"))
    assert on_cuda.runtime == "cuda graph"
    np.testing.assert_allclose(boxes(on_cuda, walk()), boxes(on_cpu, walk()), atol=0.5)


@pytest.mark.parametrize("name", TRACKERS)
def test_two_runs_give_the_same_boxes_through_dropouts_and_a_loss(name):
    first, second = (boxes(create_tracker(name, "cuda"), eventful()) for _ in range(2))
    assert first == second


@pytest.mark.parametrize("name", TRACKERS)
def test_a_batch_of_targets_gives_the_boxes_of_the_cpu(name):
    trackers = [create_multi_tracker(name, device) for device in ("cpu", "cuda")]
    for frame, box in walk()[:12]:
        detections = [Detection(box.moved(shift, 0)) for shift in (0, 60, 120)]
        on_cpu, on_cuda = ([[t.id, *t.box] for t in each.update(frame, detections)] for each in trackers)
        assert len(on_cpu) == 3
        np.testing.assert_allclose(on_cuda, on_cpu, atol=0.5)


@pytest.mark.parametrize("name", TRACKERS)
def test_auto_finds_that_cuda_agrees(name):
    assert "which agree" in create_tracker(name).device_reason
