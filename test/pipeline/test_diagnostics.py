import random

import pytest

from rgbt_tracker_ros.pipeline.diagnostics import Diagnostics
from rgbt_tracker_ros.rig.framing import Framer
from rgbt_tracker_ros.rig.pairing import Pairer
from rgbt_tracker_ros.rig.pairs import SyncSettings, nanoseconds


def report(rates=(30, 30), thermal_shift=0.0, thermal_phase=0.0, loss=0.0, jitter=0.0, **settings):
    dice, pairer = random.Random(0), Pairer(SyncSettings(**settings))
    health = Diagnostics(pairer, Framer(), {"rgb": "/colour", "thermal": "/ir"}, 0.0)
    images = [(index / rates[0], "rgb") for index in range(3 * rates[0])]
    images += [(index / rates[1] + thermal_phase, "thermal") for index in range(3 * rates[1])]
    for time, camera in sorted(images):
        if dice.random() >= loss:
            stamp = nanoseconds(2000 + time + dice.uniform(0, jitter) + (camera == "thermal") * thermal_shift)
            pairer.push(camera, stamp, None, time)
            health.saw(camera, stamp)
            pairer.pop(time)
    return health.report(3.0)


@pytest.mark.parametrize("rig", [{}, {"rates": (30, 9)}, {"rates": (9, 9), "thermal_phase": 0.05}, {"jitter": 0.012}])
def test_a_sound_rig_has_no_problem(rig):
    assert report(**rig).problems == {}


@pytest.mark.parametrize("shift", [0.15, -0.15, -1500.0])
def test_the_advised_offset_mends_the_pairing(shift):
    problem = report(thermal_shift=shift).problems["pairing"]
    assert "90 images on /colour and 90 on /ir" in problem
    assert f"sync.thermal_offset to {-shift:.3f}" in problem
    assert report(thermal_shift=shift, thermal_offset=-shift).problems == {}


def test_missing_frames_are_estimated_from_the_stamps():
    found = report(loss=0.4)
    assert found.figures["rgb_missing_share"] == pytest.approx(0.4, abs=0.12)
    assert "fastdds.xml" in found.problems["rgb missing"]


def test_one_stamp_that_is_ahead_gets_no_advice_on_the_offset():
    pairer = Pairer()
    health = Diagnostics(pairer, Framer(), {"rgb": "/colour", "thermal": "/ir"}, 0.0)
    for index in range(30):
        for camera in ("rgb", "thermal"):
            stamp = nanoseconds(2000 + index / 30 + 0.4 * ((index, camera) == (20, "rgb")))
            pairer.push(camera, stamp, None, index / 30)
            health.saw(camera, stamp)
            pairer.pop(index / 30)
    found = health.report(1.0)
    assert (list(found.problems), found.figures["matched"]) == (["rgb wrong stamp"], 30)


def test_rates_and_silence():
    found = report(rates=(30, 0))
    assert found.figures["rgb_rate_hz"] == 30
    assert found.problems == {"thermal silent": "no images on /ir"}
