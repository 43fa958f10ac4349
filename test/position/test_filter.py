import numpy as np
import pytest

from rgbt_tracker_ros.position.bearing import BearingRate
from rgbt_tracker_ros.position.filter import PositionFilter, Sighting
from rgbt_tracker_ros.position.following import FollowerSettings, command
from rgbt_tracker_ros.position.ranges import Range


def sighted(origin, place, random):
    ray = np.subtract(place, origin)
    metres = np.linalg.norm(ray)
    ray = ray / metres + random.normal(0, 0.001, 3)
    right = np.cross(ray, (0, 0, 1))
    axes = np.stack([right, np.cross(ray, right), ray], 1)
    measured = Range(metres * (1 + random.normal(0, 0.01)), 0.04 * metres)
    return Sighting(np.array(origin, float), axes / np.linalg.norm(axes, axis=0), (0.003, 0.003)), measured


def run(robot, target, seconds=6):
    random = np.random.default_rng(0)
    own = PositionFilter(*sighted(robot(0), target(0), random), 1.0)
    for time in np.arange(1, 30 * seconds + 1) / 30:
        own.predict(1 / 30, 1.0)
        assert own.update(*sighted(robot(time), target(time), random))
    return own


@pytest.mark.parametrize("velocity", [(0, 1.2, 0), (1, 0, 0), (-0.7, -0.7, 0), (0, 0, 0)])
def test_it_gives_the_targets_own_velocity_while_the_robot_drives(velocity):
    place, speed, _ = run(lambda t: (0.5 * t, np.sin(t), 1), lambda t: (12, 0, 1) + t * np.array(velocity)).position
    assert place == pytest.approx((12, 0, 1) + 6 * np.array(velocity), abs=0.25)
    assert speed == pytest.approx(velocity, abs=0.25 if any(velocity) else 0.03)


def test_no_averaging_makes_it_surer_than_one_measurement():
    assert 0.4 <= run(lambda _: (0, 0, 1), lambda _: (10, 0, 1), 30).position.sigma < 0.5


def test_through_a_loss_it_goes_on_and_grows_less_sure():
    own, sigmas = run(lambda _: (0, 0, 1), lambda t: (6, t - 3, 1)), []
    for _ in range(30):
        own.predict(1 / 30, 1.0)
        sigmas.append(own.position.sigma)
    assert (np.diff(sigmas) > 0).all()
    assert own.position.place == pytest.approx((6, 4, 1), abs=0.3)


def test_a_wild_range_is_refused_and_its_bearing_taken():
    own = run(lambda _: (0, 0, 1), lambda _: (8, 0, 1))
    own.predict(0.5, 1.0)
    sighting, _ = sighted((0, 0, 1), (8, 0.2, 1), np.random.default_rng(0))
    assert not own.update(sighting, Range(2.0, 0.1))
    assert own.position.place == pytest.approx((8, 0.2, 1), abs=0.12)


def test_the_bearings_rate_starts_afresh_with_each_target():
    rate = BearingRate()
    found = [rate.update(1, time, np.array([np.sin(0.3 * time), 0, np.cos(0.3 * time)])) for time in np.arange(9) / 30]
    assert found[0] is None and found[-1] == pytest.approx((0, 0.3, 0), abs=1e-3)
    assert rate.update(2, 0.3, np.array([1.0, 0, 0])) is None


def test_the_robot_keeps_its_distance_and_its_limits():
    assert command(12, 0, FollowerSettings()) == (1.5, 0)
    assert command(2, 0, FollowerSettings()) == (0, 0)
    assert command(-5, 1, FollowerSettings()) == (0, 1)
    assert command(5, -1, FollowerSettings())[1] < 0
