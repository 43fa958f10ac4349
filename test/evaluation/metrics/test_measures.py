import numpy as np
import pytest

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.data.labels.ground_truth import GroundTruth
from rgbt_tracker_ros.evaluation.metrics import vot
from rgbt_tracker_ros.evaluation.metrics.measures import bounded_overlaps, compare, curves_of, mean_curves, overlaps
from rgbt_tracker_ros.evaluation.protocol import RULES
from rgbt_tracker_ros.evaluation.runner.trajectory import Event, Run

LABEL, FAR, NONE = [10, 10, 20, 20], [100, 100, 20, 20], [np.nan] * 4
PERFECT = 100 * 20 / 21  # no overlap is above the last threshold


def curves(benchmark, boxes, labels, thermal=None):
    run = Run.empty(len(boxes))
    run.boxes[:], run.covered[:], run.events[:], run.events[0] = boxes, True, Event.TRACKED, Event.START
    cameras = {"rgb": labels, "thermal": thermal}
    compare(run, GroundTruth({c: np.array(rows, float) for c, rows in cameras.items() if rows}), RULES[benchmark])
    return curves_of(run, RULES[benchmark])


def figures(benchmark, *arguments):
    found = curves(benchmark, *arguments).figures(RULES[benchmark])
    return pytest.approx((found["precision"], found["success"]))


def test_every_overlap_agrees_on_upright_boxes():
    boxes, labels = np.random.default_rng(0).integers(1, 12, (2, 300, 4)).astype(float)
    expected = [Box(*box).iou(Box(*label)) for box, label in zip(boxes, labels, strict=True)]
    np.testing.assert_allclose(overlaps(boxes, labels), expected)
    np.testing.assert_allclose(bounded_overlaps(boxes, GroundTruth({"rgb": labels}), (50, 50)), expected, atol=1e-6)


def test_vot_overlap_is_of_polygons_inside_the_image():
    square, diamond = np.array([[0.0, 0, 10, 10]]), np.array([[[5.0, 0], [0, 5], [5, 10], [10, 5]]])
    assert bounded_overlaps(square, GroundTruth({"rgb": square}, {"rgb": diamond}), None) == pytest.approx(0.5)
    assert bounded_overlaps(np.array([[-10.0, 0, 20, 10]]), GroundTruth({"rgb": square}), (9, 9)) == pytest.approx(1)


@pytest.mark.parametrize(("benchmark", "precision"), [("generic", 0), ("rgbt234", 0), ("otb", 50), ("rgbt210", 50)])
def test_the_start_frame(benchmark, precision):
    assert figures(benchmark, [FAR, FAR], [LABEL, LABEL]) == (precision, PERFECT * precision / 100)


@pytest.mark.parametrize(
    ("benchmark", "precision", "share"), [("generic", 100, 1), ("rgbt234", 50, 0.5), ("lasher", 100, 0.5)]
)
def test_an_absent_target(benchmark, precision, share):
    labels = [LABEL, LABEL, [0] * 4, [0] * 4, NONE]
    assert figures(benchmark, [LABEL] * 5, labels) == (precision, PERFECT * share)


@pytest.mark.parametrize(("benchmark", "share"), [("generic", 0), ("ptb-tir", 1)])
def test_a_result_with_no_box(benchmark, share):
    assert figures(benchmark, [LABEL, NONE], [LABEL, LABEL]) == (100 * share, PERFECT * share)


def test_the_better_camera_counts_frame_by_frame():
    assert figures("rgbt234", [LABEL, FAR], [LABEL, LABEL], [FAR, FAR]) == (100, PERFECT)


def test_gtot_is_strict_at_5_pixels_pooled_and_by_area():
    assert figures("gtot", [LABEL, LABEL], [LABEL, LABEL]) == (100, 97.5)
    assert curves("gtot", [[14, 10, 20, 20], [15, 10, 20, 20]], [LABEL] * 2).figures(RULES["gtot"])["precision"] == 50
    both = [curves("gtot", [LABEL] * 3, [LABEL] * 3), curves("gtot", [FAR], [LABEL])]
    assert mean_curves(both, RULES["gtot"].pooled).precision[10] == 0.75


@pytest.mark.parametrize(("benchmark", "expected"), [("lsotb-tir", 100 * (51 + 36) / 102), ("lasher", 100)])
def test_normalised_precision(benchmark, expected):
    found = curves(benchmark, [LABEL, [13, 10, 20, 20]], [LABEL] * 2).figures(RULES[benchmark])
    assert found["normalised_precision"] == pytest.approx(expected)


def vot_run(codes, overlap):
    run = Run.empty(len(codes))
    run.events[:] = list(map(int, codes))
    run.overlap[run.events == Event.TRACKED], run.overlap[run.events == Event.FAILURE] = overlap, 0
    return run


def test_accuracy_leaves_out_the_burn_in_and_weighs_by_length():
    runs = [vot_run("1" + "3" * 11, [0.1] * 9 + [0.8] * 2), vot_run("1" + "3" * 30 + "20000", 0.4)]
    found = vot.accuracy_and_robustness(runs, [np.ones(12, bool), np.ones(36, bool)])
    assert found == pytest.approx({"accuracy": 0.5, "robustness": 0.75, "failures": 1})


def test_a_failed_segment_counts_for_ever_and_an_unfinished_one_to_its_end():
    curve = vot.expected_overlaps([vot_run("1332000013", [0.6, 0.6, 1.0])])
    np.testing.assert_allclose(curve[:5], [1, 0.8, 0.6, 0.4, 0.3])


def test_typical_lengths_hold_the_central_half():
    low, high = vot.typical_lengths(np.random.default_rng(0).normal(500, 100, 1000).astype(int).tolist())
    assert (low, high) == pytest.approx((500 - 67, 500 + 67), abs=25)
    assert high - low == pytest.approx(135, abs=10)
    assert vot.typical_lengths([80, 80]) == (80, 80)
