import dataclasses

import numpy as np
import pytest
from pair_tools import NotingTracker, capture, colour, grey, pair, stamp_at

from rgbt_tracker_ros import Box, TrackState
from rgbt_tracker_ros.pipeline.history import History
from rgbt_tracker_ros.pipeline.pipeline import Pipeline
from rgbt_tracker_ros.pipeline.settings import CatchUpSettings, PipelineSettings
from rgbt_tracker_ros.rig import decoding

BOX = Box(10, 10, 20, 16)


def make(cameras=("rgb", "thermal"), decode=decoding.decode, **settings):
    tracker = NotingTracker(cameras)
    return Pipeline(tracker, PipelineSettings().updated(settings), decode=decode), tracker


def index_of(frame):
    return round((frame.rgb_stamp - 100) * 30)


def test_initial_box_starts_on_the_first_pair_even_if_it_is_dropped():
    pipeline, tracker = make(initial_box=list(BOX))
    first = pipeline.skip(pair(0, colour(), grey()))
    assert (first.box, first.stamp, first.state) == (BOX, stamp_at(0), TrackState.TRACKING)
    assert pipeline.process(pair(1, colour(), grey())).stamp == stamp_at(1)
    assert [index_of(frame) for frame in tracker.starts + tracker.updates] == [0, 1]


def test_dropped_pairs_are_not_decoded():
    decoded = []
    pipeline, _ = make(decode=lambda m, camera: decoded.append(m) or decoding.decode(m, camera), initial_box=list(BOX))
    pipeline.process(pair(0, colour(), grey()))
    assert [pipeline.skip(pair(index, colour(), grey())) for index in range(1, 9)] == [None] * 8
    assert len(decoded) == 2


def test_an_old_target_starts_on_its_frame_and_catches_up():
    pipeline, tracker = make(catch_up={"steps": 5})
    assert [pipeline.process(pair(index, colour(), grey())) for index in range(30)] == [None] * 30
    assert pipeline.set_target(BOX, stamp_at(9)).stamp == stamp_at(29)
    assert [index_of(frame) for frame in tracker.starts + tracker.updates] == [9, 13, 17, 21, 25, 29]


@pytest.mark.parametrize("stamp", [0, stamp_at(4), 1_700_000_000 * 10**9])
def test_stamp_zero_or_of_another_clock_means_the_newest_frame(stamp):
    pipeline, tracker = make()
    for index in range(5):
        pipeline.process(pair(index, colour(), grey()))
    assert pipeline.set_target(BOX, stamp).stamp == stamp_at(4)
    assert not tracker.updates


def test_a_target_waits_for_a_frame_that_is_still_to_come():
    pipeline, tracker = make()
    pipeline.process(pair(0, colour(), grey()))
    assert pipeline.set_target(BOX, stamp_at(2)) is None
    assert pipeline.process(pair(1, colour(), grey())) is None
    assert pipeline.process(pair(2, colour(), grey())).box == BOX
    assert index_of(tracker.starts[0]) == 2


def test_a_refused_target_leaves_the_track():
    pipeline, _ = make(initial_box=list(BOX), catch_up={"seconds": 1.0})
    for index in range(60):
        pipeline.process(pair(index, colour(), grey()))
    with pytest.raises(ValueError, match=r"catch_up\.seconds is 1"):
        pipeline.set_target(Box(1, 1, 5, 5), stamp_at(3))
    with pytest.raises(ValueError, match="outside"):
        pipeline.set_target(Box(500, 500, 5, 5))
    assert pipeline.process(pair(60, colour(), grey())).box == BOX


def test_history_thins_out_to_its_memory_limit_and_keeps_its_span():
    history, image = History(CatchUpSettings(seconds=5.0, megabytes=4)), grey(512, 256)
    for index in range(400):
        history.add(pair(index, thermal=image))
    indices = [round((each.lead.seconds - 100) * 30) for each in history.pairs]
    assert len(indices) == 32
    assert indices[-4:] == [396, 397, 398, 399]
    assert indices[0] < 399 - 120
    assert np.diff(indices).max() <= 16


def test_a_box_drawn_seconds_ago_on_a_large_image_starts_on_that_moment_or_is_refused():
    pipeline, tracker = make(alignment="none", catch_up={"steps": 1})
    cramped, _ = make(alignment="none", catch_up={"megabytes": 8})
    for index in range(130):
        each = pair(index, np.full((1080, 1920, 3), index, np.uint8))
        pipeline.skip(each), cramped.skip(each)
    pipeline.set_target(BOX, stamp_at(17))
    assert tracker.starts[0].rgb.shape == (1080, 1920, 3) and (tracker.starts[0].rgb == 17).all()
    with pytest.raises(ValueError, match=r"raise catch_up\.megabytes"):
        cramped.set_target(BOX, stamp_at(17))


def shown(index):
    return colour() + np.uint8(index)


def play(pipeline, indices, picture=shown, went_back=False):
    for index in indices:
        pipeline.process(pair(index, picture(index), None, went_back and index == indices[0]))


@pytest.mark.parametrize("first", [0, 2])
def test_a_loop_starts_initial_box_again_but_reset_does_not(first):
    pipeline, tracker = make(initial_box=list(BOX))
    play(pipeline, range(50))
    pipeline.reset()
    play(pipeline, range(50, 60))
    assert pipeline.latest is None
    play(pipeline, range(first, 60), went_back=True)
    assert [index_of(frame) for frame in tracker.starts] == [0, first]


@pytest.mark.parametrize("reset", [False, True])
def test_a_clock_that_steps_back_over_new_images_starts_nothing(reset):
    pipeline, tracker = make(initial_box=list(BOX))
    play(pipeline, range(50))
    if reset:
        pipeline.reset()
    play(pipeline, range(50), lambda index: shown(index + 50), went_back=True)
    assert (len(tracker.starts), len(tracker.updates)) == (1, 49 if reset else 99)


def test_a_node_that_joins_a_looping_bag_in_its_middle_comes_to_start_on_its_first_frame():
    pipeline, tracker = make(initial_box=list(BOX))
    play(pipeline, range(30, 60))
    for _ in range(3):
        play(pipeline, range(60), went_back=True)
    assert [index_of(frame) for frame in tracker.starts] == [30, 30, 0, 0]


def test_an_unaligned_rig_is_lost_without_its_reference_camera():
    pipeline, tracker = make(initial_box=list(BOX))
    first = pair(0, colour(), grey(32, 24))
    pipeline.process(first)
    assert pipeline.process(pair(1, first.rgb, grey(32, 24))) is None
    assert pipeline.process(pair(20, None, grey(32, 24))).state is TrackState.LOST
    assert not tracker.updates
    assert pipeline.process(pair(21, colour(), grey(32, 24))).state is TrackState.TRACKING


def test_initial_box_is_not_left_on_a_camera_that_proves_unaligned():
    pipeline, tracker = make(initial_box=list(BOX))
    for index in range(30):
        pipeline.process(pair(index, None, grey(32, 24)))
    pipeline.process(pair(30, colour(), grey(32, 24)))
    assert len(tracker.starts) == 2
    assert tracker.starts[1].rgb is not None and tracker.starts[1].thermal is None


def test_initial_box_that_misses_the_wrong_camera_waits_for_the_reference():
    pipeline, _ = make(initial_box=[40, 30, 10, 10])
    assert pipeline.process(pair(0, None, grey(32, 24))) is None
    assert pipeline.process(pair(1, colour(), grey(32, 24))).box == Box(40, 30, 10, 10)


def test_a_reference_camera_that_starts_late_does_not_move_the_target():
    pipeline, tracker = make(initial_box=list(BOX))
    for index in range(30):
        pipeline.process(pair(index, None, grey()))
    pipeline.process(pair(30, colour(), grey()))
    assert len(tracker.starts) == 1


def test_a_thermal_tracker_runs_once_for_each_thermal_frame():
    pipeline, tracker = make(("thermal",), initial_box=list(BOX))
    held = [capture("thermal", index, grey()) for index in (0, 3)]
    outputs = [pipeline.process(pair(index, colour(), held[index // 3])) for index in range(6)]
    assert [output.stamp for output in outputs if output] == [stamp_at(0), stamp_at(3)]
    assert len(tracker.updates) == 1


def test_a_late_image_never_makes_a_box_older_than_the_last():
    pipeline, _ = make(initial_box=list(BOX))
    pipeline.process(pair(5, colour(), capture("thermal", 1, grey())))
    corrupt = capture("rgb", 6, colour(), encoding="nonsense")
    assert pipeline.process(pair(6, corrupt, capture("thermal", 2, grey()))) is None


@pytest.mark.parametrize("reference", ["rgb", "thermal"])
def test_boxes_follow_a_change_of_size(reference):
    pipeline, tracker = make(initial_box=list(BOX), reference_camera=reference)
    pipeline.process(pair(0, colour(), grey()))
    output = pipeline.process(pair(1, colour(128, 96), grey(128, 96)))
    assert output.box == Box(20, 20, 40, 32)
    seen = tracker.updates[0]
    assert seen.image(reference).shape[:2] == (48, 64)
    assert seen.reference_to("rgb" if reference == "thermal" else "thermal") == pytest.approx(np.diag([2, 2, 1]))


def test_a_box_from_the_other_camera_is_stamped_on_the_reference_clock():
    pipeline, _ = make(initial_box=list(BOX))
    shifted = dataclasses.replace(capture("thermal", 0, grey()), stamp=7)
    assert pipeline.process(pair(0, None, shifted)).stamp == stamp_at(0)
