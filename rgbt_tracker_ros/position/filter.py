"""A target's position and velocity in a fixed frame: interacting Kalman filters, as it stands, keeps on or turns."""

import math
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.position.ranges import Range

# Most of an error lasts for a while. The place wanders with it, which is no motion, and no averaging removes it.
_FRESH_SHARE = 0.35
# Each mode's share of the acceleration. The target stands; goes along the ray, which its bearing cannot tell from
# standing; keeps on in any direction; or turns.
_SWERVES = np.array([0.0, 0.15, 0.15, 1.0])
_MODES = len(_SWERVES)
_MODE_SECONDS = 20.0
FIRST_SPEED = 1.5  # Seconds of acceleration: the deviation of a new target's speed, or of one that sets off.
_OUTLIER = 4.0  # deviations
_UNKNOWN = 10.0  # The deviation of no range at all, in ranges.
_PLACE, _SPEED = np.s_[:3], np.s_[3:]


class Position(NamedTuple):
    """place: (3,) metres. velocity: (3,) m/s. covariance: (6, 6), of both."""

    place: np.ndarray
    velocity: np.ndarray
    covariance: np.ndarray

    @property
    def sigma(self) -> float:
        """The expected distance from the truth, in metres: the root of the mean square."""
        return math.sqrt(np.trace(self.covariance[:3, :3]))


class Sighting(NamedTuple):
    """In the fixed frame. origin: the camera. axes: (3, 3), as columns right, down and along the ray.

    angle_errors: the deviations in radians, along the first two.
    """

    origin: np.ndarray
    axes: np.ndarray
    angle_errors: tuple[float, float]


class PositionFilter:
    def __init__(self, sighting: Sighting, measured: Range, acceleration: float) -> None:
        self._lasting, covariance = _errors(sighting, measured), (FIRST_SPEED * acceleration) ** 2 * np.eye(6)
        self._range, covariance[_PLACE, _PLACE] = measured, _FRESH_SHARE**2 * self._lasting
        mean = np.concatenate([sighting.origin + measured.metres * sighting.axes[:, 2], np.zeros(3)])
        self._means, self._covariances, self._odds = (
            np.stack([mean] * _MODES),
            np.stack([covariance] * _MODES),
            np.full(_MODES, 1 / _MODES),
        )
        self._ray = sighting.axes[:, 2]

    @property
    def position(self) -> Position:
        (mean,), (covariance,) = self._mixed(self._odds[None])
        covariance[_PLACE, _PLACE] += self._lasting
        return Position(mean[_PLACE], mean[_SPEED], covariance)

    def expected(self, sighting: Sighting) -> Range:
        (place, _, covariance), ray = self.position, sighting.axes[:, 2]
        return Range(math.dist(place, sighting.origin), math.sqrt(ray @ covariance[_PLACE, _PLACE] @ ray))

    def predict(self, interval: float, acceleration: float) -> None:
        kept = math.exp(-interval / _MODE_SECONDS)
        flows = (kept * np.eye(_MODES) + (1 - kept) / _MODES) * self._odds
        self._odds = flows.sum(1)
        means, covariances = self._mixed(flows / self._odds[:, None])
        setting_off = (FIRST_SPEED * acceleration) ** 2 * flows[:, 0] / self._odds
        covariances[:, _SPEED, _SPEED] += (setting_off + (_SWERVES * acceleration) ** 2 * interval)[
            :, None, None
        ] * np.eye(3)
        directions = np.stack([np.zeros((3, 3)), np.outer(self._ray, self._ray), np.eye(3), np.eye(3)])
        step = np.tile(np.eye(6), (_MODES, 1, 1))
        step[:, _PLACE, _SPEED], step[:, _SPEED, _SPEED] = interval * directions, directions
        self._means = (step @ means[..., None])[..., 0]
        self._covariances = step @ covariances @ step.transpose(0, 2, 1)
        self._covariances[:, _PLACE, _PLACE] += 2 * interval / self._range.lasts * self._lasting

    def update(self, sighting: Sighting, measured: Range | None) -> bool:
        """Whether the range was taken. Without one, or with one far from the expected, only the bearing is."""
        expected = self.expected(sighting)
        limit = _OUTLIER * math.hypot(expected.deviation, measured.deviation if measured else 0)
        taken = measured if measured and abs(measured.metres - expected.metres) <= limit else None
        self._range, self._ray = taken or self._range, sighting.axes[:, 2]
        self._lasting = _errors(sighting, Range(expected.metres, self._range.deviation))
        noise = _errors(
            sighting, Range(expected.metres, self._range.deviation if taken else _UNKNOWN * expected.metres)
        )
        innovations = sighting.origin + (taken or expected).metres * sighting.axes[:, 2] - self._means[:, _PLACE]
        cross, spreads = self._covariances[..., _PLACE], self._covariances[:, _PLACE, _PLACE] + _FRESH_SHARE**2 * noise
        inverses = np.linalg.inv(spreads)
        self._means = self._means + (cross @ inverses @ innovations[..., None])[..., 0]
        lessened = self._covariances - cross @ inverses @ cross.transpose(0, 2, 1)
        self._covariances = (lessened + lessened.transpose(0, 2, 1)) / 2  # Rounding would otherwise build up.
        surprises = np.einsum("mi,mij,mj->m", innovations, inverses, innovations) + np.linalg.slogdet(spreads)[1]
        odds = self._odds * np.exp((surprises.min() - surprises) / 2) + 1e-9
        self._odds = odds / odds.sum()
        return taken is not None

    def _mixed(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of each row's mixture of the modes."""
        means = shares @ self._means
        gaps = self._means - means[:, None]
        return means, np.einsum("nm,nmij->nij", shares, self._covariances + gaps[..., None] * gaps[..., None, :])


def _errors(sighting: Sighting, measured: Range) -> np.ndarray:
    """(3, 3): a sighting's covariance."""
    scaled = sighting.axes * (*(measured.metres * each for each in sighting.angle_errors), measured.deviation)
    return scaled @ scaled.T + 1e-9 * np.eye(3)
