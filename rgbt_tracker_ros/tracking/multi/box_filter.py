"""A Kalman filter that joins a box's smooth but drifting visual track with its detections, which are the opposite."""

import math

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair

# Deviations for x, y, log width and log height. The first two are in the box's widths and heights.
_DETECTION, _VISUAL = np.array([0.06, 0.06, 0.06, 0.06]), np.array([0.04, 0.02, 0.04, 0.03])
_FIRST_SPEED = np.array([2.0, 0.5, 0.2, 0.2])
# Those that build up in a second: of the box, of its velocity, and of the visual track's error.
_WANDER, _SWERVE = np.array([0.2, 0.1, 0.16, 0.08]), np.array([0.8, 0.15, 0.1, 0.08])
_DRIFT = np.array([0.1, 0.05, 0.15, 0.1])
_SMALLEST = 8.0  # Pixels. No box is known better than one of this side.
_FADING_TIME = 1.0  # Seconds in which a rate dies away: that of the size always, and any while unseen.
_SURPRISE = 2.0  # deviations
_IDENTITY, _SLIP = np.eye(3), np.outer([1, 0, -1], [1, 0, -1])
_DETECTED, _SEEN = np.array([1.0, 0.0, 0.0]), np.array([1.0, 0.0, 1.0])


class BoxFilter:
    """Each of the four numbers has a value, a rate, and the visual track's error. Times are in seconds."""

    def __init__(self, box: Box) -> None:
        self._means, self._covariances = np.zeros((4, 3)), np.zeros((4, 3, 3))
        self.box, self._means[:, 0], self._corrected = box, _numbers(box), np.zeros(4)
        self._covariances[:, 0, 0] = (_DETECTION * self._units) ** 2
        self._covariances[:, 1, 1] = (_FIRST_SPEED * self._units) ** 2
        self.attach(box)

    @property
    def spread(self) -> Pair:
        """The deviation of the centre, in pixels."""
        return math.sqrt(self._covariances[0, 0, 0]), math.sqrt(self._covariances[1, 0, 0])

    @property
    def velocity(self) -> Pair:
        """Over the scenery, in pixels a second."""
        return float(self._means[0, 1]), float(self._means[1, 1])

    def attach(self, visual: Box) -> None:
        """The visual track begins anew, at this box."""
        self._means[:, 2] = _numbers(visual) - self._means[:, 0]
        self._covariances[:, 2, :2] = self._covariances[:, :2, 2] = -self._covariances[:, 0, :2]
        self._covariances[:, 2, 2] = self._covariances[:, 0, 0]

    def predict(self, interval: float, shift: Pair, doubt: float) -> None:
        """`shift` is the scenery's. The visual track drifts `doubt` times as fast as usual."""
        step = np.array([[1, interval, 0], [0, 1, 0], [0, 0, 1]])
        self._means = self._means @ step.T
        self._means[:2, 0] += shift
        self._means[2:, 1] *= math.exp(-interval / _FADING_TIME)
        # Whoever is in front alters a box's y and size most.
        drift = np.array([doubt, doubt**2, doubt**2, doubt**2]) * _DRIFT
        noise = np.stack([_WANDER, _SWERVE, drift], 1) * self._units[:, None]
        self._covariances = step @ self._covariances @ step.T + (interval * noise * noise)[:, None] * _IDENTITY
        self.box = _box(self._means[:, 0])

    def unsettle(self) -> None:
        """The centre may be off by half of the box."""
        self._covariances[:2] += ((self._units[:2] / 2) ** 2)[:, None, None] * _SLIP

    def slow_down(self, interval: float) -> None:
        """An unseen target is less and less likely to have kept its course."""
        self._means[:, 1] *= math.exp(-interval / _FADING_TIME)

    def see(self, visual: Box, exact: bool) -> None:
        """Where nothing else corrects the box, the visual track is taken to be `exact`."""
        self._update(_SEEN, _numbers(visual) - self._means @ _SEEN, _VISUAL)
        if exact:
            self._means[:, 0], self._means[:, 2] = _numbers(visual), 0
            self.box = visual

    def mark(self) -> np.ndarray:
        """The present box, for `recall`."""
        return self._means[:, 0] - self._corrected

    def recall(self, mark: np.ndarray) -> Box:
        """An earlier box, with all that detections have shown since."""
        return _box(mark + self._corrected)

    def correct(self, detected: Box, then: Box) -> None:
        """The error that a detection shows in the box of its own frame, `then`, is taken to have lasted."""
        before = self._means[:, 0].copy()
        error = _numbers(detected) - _numbers(then)
        # An error far beyond what was expected shows that the visual track has slipped.
        excess = ((error / _SURPRISE) ** 2 - self._covariances[:, 0, 0] - (_DETECTION * self._units) ** 2).clip(0)
        self._covariances = self._covariances + excess[:, None, None] * _SLIP
        self._update(_DETECTED, error, _DETECTION)
        self._corrected = self._corrected + self._means[:, 0] - before

    @property
    def _units(self) -> np.ndarray:
        return np.array([max(self.box.width, _SMALLEST), max(self.box.height, _SMALLEST), 1, 1])

    def _update(self, reads: np.ndarray, innovation: np.ndarray, deviation: np.ndarray) -> None:
        cross = self._covariances @ reads
        gain = cross / (cross @ reads + (deviation * self._units) ** 2)[:, None]
        self._means = self._means + gain * innovation[:, None]
        self._covariances = self._covariances - gain[:, :, None] * cross[:, None]
        self.box = _box(self._means[:, 0])


def _numbers(box: Box) -> np.ndarray:
    return np.array([*box.centre, math.log(box.width), math.log(box.height)])


def _box(numbers: np.ndarray) -> Box:
    x, y, log_width, log_height = numbers.tolist()
    return Box.from_centre(x, y, math.exp(log_width), math.exp(log_height))
