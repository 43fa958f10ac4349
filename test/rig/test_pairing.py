import itertools
import math
import random

import pytest

from rgbt_tracker_ros.rig.pairing import MAX_QUEUE, Pairer
from rgbt_tracker_ros.rig.pairs import SyncSettings, nanoseconds

WALL = 1_700_000_000


def stream(camera, rate, seconds, start=0.0, delay=0.0, stamp_shift=0.0, clock=WALL):
    """Push arguments whose message is the true time of the image."""
    times = [start + index / rate for index in range(round(rate * seconds))]
    return [(camera, clock * 10**9 + nanoseconds(t + stamp_shift), t, t + delay) for t in times]


def merged(*streams):
    return sorted((image for each in streams for image in each), key=lambda image: image[3])


def paired(images, reference="rgb", **settings):
    return list(Pairer(SyncSettings(**settings), reference).pairs(images))


def outline(pairs):
    return [(p.rgb and p.rgb.message, p.thermal and p.thermal.message, p.lead.camera, p.went_back) for p in pairs]


def released(images, **settings):
    """(when it came out, pair), as a live node would see them."""
    pairer, out = Pairer(SyncSettings(**settings)), []
    for image in images:
        while (deadline := pairer.deadline) < image[3]:
            out += [(deadline, pair) for pair in pairer.pop(deadline)]
        pairer.push(*image)
        out += [(image[3], pair) for pair in pairer.pop(image[3])]
    return out


@pytest.mark.parametrize("phase", [0.0, 0.004, -0.004, 0.012, -0.012])
@pytest.mark.parametrize("reference", ["rgb", "thermal"])
def test_equal_rates_pair_one_to_one(phase, reference):
    pairs = paired(merged(stream("rgb", 30, 2), stream("thermal", 30, 2, phase)), reference)
    assert len(pairs) == 60
    assert all(p.matched and p.lead.camera == reference for p in pairs)
    assert all(p.thermal.message - p.rgb.message == pytest.approx(phase) for p in pairs)


@pytest.mark.parametrize("reference", ["rgb", "thermal"])
@pytest.mark.parametrize("rates", [(30, 9), (9, 30), (60, 30), (15, 60), (30, 25), (25, 30)])
def test_every_frame_of_the_faster_camera_gets_a_pair(rates, reference):
    pairs = paired(merged(stream("rgb", rates[0], 3), stream("thermal", rates[1], 3)), reference)
    fast = "rgb" if rates[0] > rates[1] else "thermal"
    assert len({pair.capture(fast) for pair in pairs}) == 3 * max(rates)
    assert len(pairs) <= 3 * max(rates) + 2
    assert all(abs(p.rgb.message - p.thermal.message) <= 1 / min(rates) for p in pairs)


@pytest.mark.parametrize("seed", range(60))
def test_pairs_do_not_depend_on_how_the_streams_interleave(seed):
    dice = random.Random(seed)
    streams = [
        [
            (camera, stamp + dice.randrange(-2_000_000, 2_000_000), time, arrival)
            for camera, stamp, time, arrival in stream(name, dice.choice([9, 15, 25, 30, 60]), 3, dice.uniform(0, 0.03))
            if dice.random() > 0.03
        ]
        for name in ("rgb", "thermal")
    ]

    def delivered():
        delayed = []
        for images in streams:
            latency = dice.uniform(0, 0.03)
            arrivals = sorted(image[3] + latency + dice.uniform(0, 0.03) for image in images)
            delayed.append([(*image[:3], arrival) for image, arrival in zip(images, arrivals, strict=True)])
        return paired(merged(*delayed), dice_reference, max_wait=0.5)

    dice_reference = dice.choice(["rgb", "thermal"])
    first = delivered()
    assert all(outline(delivered()) == outline(first) for _ in range(4))
    times = [pair.lead.time for pair in first]
    assert times == sorted(set(times))


def test_a_slow_camera_adds_little_waiting():
    out = released(merged(stream("rgb", 30, 3), stream("thermal", 9, 3)))
    waits = [when - pair.lead.arrival for when, pair in out[10:]]
    assert max(waits) < 0.017
    assert sorted(waits)[len(waits) // 2] == 0


def test_irregular_but_shared_stamps_pair_exactly():
    dice, time, images = random.Random(0), 0.0, []
    for _ in range(200):
        time += dice.choice([0.01, 0.033, 0.1, 0.2])
        images += [(camera, nanoseconds(time), time, time) for camera in dice.sample(["rgb", "thermal"], 2)]
    pairs = paired(images)
    assert len(pairs) == 200
    assert all(pair.rgb.message == pair.thermal.message for pair in pairs)


@pytest.mark.parametrize("thermal_rate", [30, 9])
@pytest.mark.parametrize("dead", ["rgb", "thermal"])
@pytest.mark.parametrize("death", [1.0, 1.04, 1.08])
def test_the_other_camera_carries_on_within_200_ms(dead, thermal_rate, death):
    images = merged(stream("rgb", 30, 8), stream("thermal", thermal_rate, 8))
    out = released([image for image in images if image[0] != dead or not death < image[2] < death + 5])
    assert max(later[0] - earlier[0] for earlier, later in itertools.pairwise(out)) < 0.2
    assert all(pair.capture(dead) is None for when, pair in out if 2 < when < 6)
    assert all(pair.rgb and pair.thermal for when, pair in out if when > death + 5.15)


@pytest.mark.parametrize("camera", ["rgb", "thermal"])
def test_a_camera_that_never_starts_is_waited_for_once(camera):
    out = released(stream(camera, 30, 1))
    assert len(out) == 30
    assert all(when == pair.lead.arrival for when, pair in out[3:])


def test_late_thermal_neither_delays_nor_reverses_the_pairs():
    out = released(merged(stream("rgb", 30, 3), stream("thermal", 30, 3, delay=0.15)))
    assert [pair.lead.message for _, pair in out] == [index / 30 for index in range(90)]
    assert all(when == pair.lead.arrival and pair.thermal for when, pair in out[10:])


def test_a_late_reference_camera_keeps_the_lead_and_its_partners():
    out = released(merged(stream("rgb", 30, 3, delay=0.15), stream("thermal", 30, 3)))
    assert all(when == pair.lead.arrival and pair.rgb.message == pair.thermal.message for when, pair in out[10:])
    assert len(out) == 90


def test_the_offset_restores_pairs_whose_stamps_are_late():
    images = merged(stream("rgb", 30, 3), stream("thermal", 30, 3, stamp_shift=0.15))
    assert sum(pair.matched and pair.rgb.message == pair.thermal.message for pair in paired(images)) == 0
    for reference in ("rgb", "thermal"):
        pairs = paired(images, reference, thermal_offset=-0.15)
        assert [(p.rgb.message, p.thermal.message) for p in pairs] == [(i / 30, i / 30) for i in range(90)]


@pytest.mark.parametrize("reference", ["rgb", "thermal"])
@pytest.mark.parametrize("head_start", [0.0, 0.5, -0.5])
def test_with_clocks_apart_only_the_reference_is_used(reference, head_start):
    images = merged(stream("rgb", 30, 3), stream("thermal", 9, 3, head_start, clock=500))
    pairs = [pair for pair in paired(images, reference) if 0.7 < pair.lead.message < 2.3]
    assert {len(pair.captures) for pair in pairs} == {1}
    assert [p.lead.message for p in pairs] == [i[2] for i in images if i[0] == reference and 0.7 < i[2] < 2.3]


def test_with_clocks_apart_the_other_camera_takes_over_from_a_dead_reference():
    pairs = paired(merged(stream("rgb", 30, 1), stream("thermal", 30, 2, clock=500), stream("rgb", 30, 1, 2.0)))
    assert [pair.lead.camera for pair in pairs] == ["rgb"] * 30 + ["thermal"] * (len(pairs) - 60) + ["rgb"] * 30
    assert len(pairs) >= 85
    assert not any(pair.went_back for pair in pairs)


@pytest.mark.parametrize("settings", [{"stamps": "arrival"}, {"thermal_offset": WALL - 500.0}])
def test_a_setting_mends_clocks_that_are_apart(settings):
    pairs = paired(merged(stream("rgb", 30, 1), stream("thermal", 30, 1, clock=500)), **settings)
    assert [pair.rgb.message == pair.thermal.message for pair in pairs] == [True] * 30


@pytest.mark.parametrize("unstamped", [("thermal",), ("rgb", "thermal")])
def test_arrival_stands_in_for_stamps_of_zero(unstamped):
    images = merged(stream("rgb", 30, 2), stream("thermal", 30, 2))
    pairs = paired([(c, 0 if c in unstamped else stamp, t, WALL + t) for c, stamp, t, _ in images])
    assert sum(pair.matched and pair.rgb.message == pair.thermal.message for pair in pairs) >= 58


@pytest.mark.parametrize("reference", ["rgb", "thermal"])
@pytest.mark.parametrize("first", [0, 1])
def test_each_loop_pairs_like_the_first(reference, first):
    once = merged(*[stream("rgb", 30, 3), stream("thermal", 9, 3)][:: 1 - 2 * first])
    pairs = paired([(*image[:3], image[3] + 3 * loop) for loop in range(3) for image in once], reference)
    count = len(pairs) // 3
    assert [index for index, pair in enumerate(pairs) if pair.went_back] == [count, 2 * count]
    assert [each[:3] for each in outline(pairs)] == [each[:3] for each in outline(paired(once, reference))] * 3


def test_a_reboot_of_the_second_camera_does_not_turn_time_back():
    thermal = stream("thermal", 30, 1) + stream("thermal", 30, 1, 1.0, clock=0)
    pairs = paired(merged(stream("rgb", 30, 2), thermal))
    assert len(pairs) == 60
    assert not any(pair.went_back for pair in pairs)


@pytest.mark.parametrize("seed", range(80))
def test_one_wrong_stamp_affects_no_other_frame(seed):
    dice = random.Random(seed)
    rates, camera = dice.choice([(30, 30), (30, 9), (60, 30), (30, 0)]), dice.choice(["rgb", "thermal"])
    images = merged(stream("rgb", rates[0], 3), stream("thermal", rates[1], 3))
    place = dice.choice([i for i, each in enumerate(images[20:-20], 20) if each[0] == camera or not rates[1]])
    name, stamp, time, arrival = images[place]
    wrong = dice.choice([0, stamp + nanoseconds(dice.choice([-3600, -0.6, -0.2, 0.4, 3600]))])
    pairer = Pairer()
    pairs = list(pairer.pairs([*images[:place], (name, wrong, time, arrival), *images[place + 1 :]]))
    assert not any(pair.went_back for pair in pairs)
    assert [pair.lead.time for pair in pairs] == pytest.approx([pair.lead.time for pair in paired(images)], abs=1e3)
    assert all(abs(each.stamp - WALL * 10**9 - nanoseconds(each.message)) < 1e3 for p in pairs for each in p.captures)
    assert pairer.counts[name, "mended"] == 1


@pytest.mark.parametrize("step", [-3600, -1, -0.3, -0.1, 0.3, 3600])
@pytest.mark.parametrize("cameras", [("rgb",), ("rgb", "thermal")])
def test_a_clock_that_steps_costs_no_frame(step, cameras):
    images = merged(*(stream(c, 30, 1) + stream(c, 30, 1, 1.0, stamp_shift=step) for c in cameras))
    pairs = paired(images)
    assert [pair.lead.message for pair in pairs] == [each[2] for each in images if each[0] == "rgb"]
    assert all(pair.matched == (len(cameras) == 2) for pair in pairs)
    assert [index for index, pair in enumerate(pairs) if pair.went_back] == [30] * (step < 0)


def test_the_images_of_a_second_publisher_are_left_out():
    second = [(camera, stamp, "other", arrival) for camera, stamp, _, arrival in stream("rgb", 9, 1, 0.5, 0.01, -7)]
    assert [pair.lead.message for pair in paired(merged(stream("rgb", 30, 2), second))] == [i / 30 for i in range(60)]


def test_a_pause_costs_no_pair():
    images = merged(
        stream("rgb", 30, 1), stream("thermal", 30, 1), stream("rgb", 30, 1, 9), stream("thermal", 30, 1, 9)
    )
    assert [pair.matched for pair in paired(images)] == [True] * 60


def test_repeats_and_floods_are_refused_and_counted():
    pairer = Pairer(cameras=["rgb"])
    images = stream("rgb", 5000, 1)
    pairs = list(pairer.pairs([images[0], *images]))
    assert len(pairs) == 500
    assert (pairer.counts["rgb", "repeated"], pairer.counts["rgb", "too_fast"]) == (1, 4500)


def test_by_arrival_a_burst_is_kept_but_a_flood_is_not():
    burst = [(camera, stamp, time, 5.0) for camera, stamp, time, _ in stream("rgb", 30, 0.2)]
    assert len(paired(burst, stamps="arrival")) == 6
    assert len(paired(stream("rgb", 5000, 1), stamps="arrival")) < 530


def test_the_queue_is_bounded_when_no_time_passes():
    pairer = Pairer(SyncSettings(max_wait=10.0))
    for camera, stamp, message, _ in stream("rgb", 30, 10):
        pairer.push(camera, stamp, message, 0.0)
        pairer.pop(0.0)
    assert len(pairer.pop(math.inf)) <= MAX_QUEUE


def test_strict_policies_keep_only_matches():
    images = merged(stream("rgb", 30, 1), stream("thermal", 9, 1))
    assert len(paired(images, policy="approximate")) == 9
    assert [pair.rgb.message for pair in paired(images, policy="exact")] == [0, 10 / 30, 20 / 30]


def test_strict_policies_keep_the_step_back_of_a_pair_that_they_drop():
    once = merged(stream("rgb", 30, 2), stream("thermal", 9, 1.8, 0.1))
    pairs = paired([(*image[:3], image[3] + 2 * loop) for loop in range(2) for image in once], policy="approximate")
    assert sum(pair.went_back for pair in pairs) == 1
