import numpy as np
import pytest
from recordings import (
    PERIOD,
    Exact,
    boxes_on,
    images_on,
    path_of,
    write_entries,
    write_frames,
    write_rows,
    write_sequence,
)

from rgbt_tracker_ros.data.sources import SourceOptions, find_recordings
from rgbt_tracker_ros.evaluation.evaluate import evaluate, score
from rgbt_tracker_ros.evaluation.protocol import Protocol
from rgbt_tracker_ros.evaluation.runner.trackers import Recorded
from rgbt_tracker_ros.evaluation.runner.trajectory import Event
from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.rig.calibration import Calibration


def run(source, tracker=None, options=None, **protocol):
    """The scores and the one outcome."""
    tracker = tracker or Exact()
    results = evaluate(find_recordings(source, options), [tracker], Protocol(**protocol))
    for failure in results.failures:
        raise ValueError(failure.cause)
    return results.groups[0].scores[tracker.name], results.groups[0].outcomes[tracker.name][0]


def shown(outcome):
    """Which frame's box each frame was scored with, where the square moves a pixel a frame."""
    return np.nan_to_num(outcome.runs[0].boxes[:, 0] - 5, nan=-1).tolist()


def test_starts_are_evenly_spaced_and_run_toward_the_farther_end(tmp_path):
    scores, outcome = run(write_sequence(tmp_path), starts=4)
    spans = [(each.start, *np.flatnonzero(each.covered)[[0, -1]]) for each in outcome.runs]
    assert spans == [(0, 0, 11), (3, 3, 11), (7, 0, 7), (11, 0, 11)]
    assert scores.success == pytest.approx(100 * 20 / 21)


def test_jitter_is_seeded_and_bounded_and_reverse_starts_last(tmp_path):
    write_sequence(tmp_path)
    first, again, other = (run(tmp_path, reverse=True, jitter=0.1, seed=seed)[1].runs[0] for seed in (1, 1, 2))
    assert first.start == 11
    assert first.boxes[11].tolist() == again.boxes[11].tolist() != other.boxes[11].tolist()
    assert 0 < np.abs(first.boxes[11] - path_of(12)[11]).max() < 3


def test_a_failure_restarts_five_frames_later(tmp_path):
    scores, outcome = run(write_sequence(tmp_path, path_of(20, 4)), Exact(still=True), mode="resets")
    assert "".join(map(str, outcome.runs[0].events)) == "13332000013332000013"
    assert scores.figures["failures"] == 2


@pytest.mark.parametrize(
    ("frame_ms", "expected", "skipped"),
    [(10, [0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10], 0), (95, [0, 0, 0, 0, 0, 2, 2, 2, 4, 4, 7, 7], 50)],
)
def test_real_time_scores_the_box_that_has_come_by_each_frame(tmp_path, frame_ms, expected, skipped):
    scores, outcome = run(write_sequence(tmp_path), None, SourceOptions(rate=25), mode="real-time", frame_ms=frame_ms)
    assert shown(outcome) == expected
    assert scores.figures["skipped"] == skipped


def test_a_lost_tracker_gives_a_robot_no_box_and_no_false_alarm(tmp_path):
    boxes = path_of(8)
    boxes[3:5] = 0
    scores, outcome = run(write_sequence(tmp_path, boxes), mode="real-time", frame_ms=1)
    assert shown(outcome) == [0, 0, 1, 2, -1, -1, 5, 6]
    assert scores.figures["false_alarms"] == 50
    assert run(tmp_path)[0].figures["false_alarms"] == 0


def test_recorded_boxes_by_stamp_and_by_arrival(tmp_path):
    boxes = path_of(8)
    published = ["dropped", *boxes[1:3], "dropped", boxes[4], None, *boxes[6:]]
    entries = images_on("/rgb", "rgb", boxes) + boxes_on("/gt", boxes)
    bag = write_entries(tmp_path / "run", entries + boxes_on("/rgbt_tracker/box", published, PERIOD * 3 // 2))
    scores, outcome = run(bag, Recorded())
    assert shown(outcome) == [-1, 1, 2, 2, 4, -1, 6, 7]
    assert (scores.precision, scores.milliseconds) == pytest.approx((100 * 5 / 6, 60))
    assert shown(run(bag, Recorded(), mode="real-time")[1]) == [-1, -1, -1, 1, 2, 2, 4, -1]


def test_unaligned_cameras_are_scored_in_the_labelled_one(tmp_path):
    write_frames(tmp_path / "visible", path_of(6) * 2, "rgb", size=(256, 128))
    write_frames(tmp_path / "infrared", path_of(6), "thermal")
    write_rows(tmp_path / "groundtruth.txt", path_of(6) * 2)
    scores, outcome = run(tmp_path)
    assert scores.precision == 100
    assert "align" in outcome.notes[0]
    with pytest.raises(ValueError, match="labels are taken to be in rgb pixels"):
        run(tmp_path, None, SourceOptions(camera="thermal"))
    (tmp_path / "groundtruth.txt").unlink()
    write_rows(tmp_path / "groundtruth_ir.txt", path_of(6))
    assert run(tmp_path)[0].success > 95


def test_a_calibration_lets_the_thermal_tracker_be_scored_on_rgb_labels(tmp_path):
    write_frames(tmp_path / "visible", path_of(12) * 2, "rgb", size=(256, 128))
    write_frames(tmp_path / "infrared", path_of(12), "thermal")
    write_rows(tmp_path / "groundtruth.txt", path_of(12) * 2)
    Calibration(np.diag([2.0, 2.0, 1.0]), 0.0, (256, 128), (128, 64)).save(tmp_path / "rig.yaml")
    assert score(tmp_path, NodeSettings(tracker="ramct", calibration=str(tmp_path / "rig.yaml"))).success > 75


def test_a_bad_message_is_a_warning_but_a_bad_file_is_an_error(tmp_path):
    entries = images_on("/rgb", "rgb", path_of(6))
    entries[3][2].step = 1
    _, outcome = run(write_entries(tmp_path / "bag", entries + boxes_on("/gt", path_of(6))))
    assert shown(outcome) == [0, 1, 2, 2, 4, 5]
    assert outcome.runs[0].events[3] == Event.TRACKED
    assert "1 rgb images were refused" in outcome.notes[0]
    (write_sequence(tmp_path / "folder") / "visible" / "0004.png").write_bytes(b"")
    with pytest.raises(ValueError, match=r"0004\.png is not a readable image"):
        run(tmp_path / "folder")


@pytest.mark.parametrize("tracker", ["rgbt", "ramct", "csrt", "kcf"])
def test_each_tracker_follows_the_square(tmp_path, tracker):
    if tracker in ("csrt", "kcf") and not hasattr(pytest.importorskip("cv2"), "TrackerCSRT_create"):
        pytest.skip("needs OpenCV's contrib modules")
    scores = score(write_sequence(tmp_path), tracker=tracker)
    assert scores.success > run(tmp_path, Exact(still=True))[0].success + 10
    assert scores.milliseconds > 0


@pytest.mark.parametrize("settings", [{"mode": "resets", "starts": 2}, {"starts": 2, "reverse": True}, {"frame_ms": 5}])
def test_protocols_that_do_not_combine_are_refused(settings):
    with pytest.raises(ValueError, match=r"starts|real time"):
        Protocol(**settings)
