"""The things in a scene: pictures that move, turn and bend, and are drawn straight into a crop.

Time is in frames. The world's unit is the target's side at time 0, which is then at the origin.
"""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.training.scenes.figures import Figure

STILL = np.zeros(2)
_WAVES = 3
_MAX_SLOPE = 0.65  # of all waves together: past 1 they fold the picture over
OUTLINE_POINTS = 64
_TURNS = np.linspace(0, 2 * math.pi, OUTLINE_POINTS, endpoint=False)
# A rounded box, whose bounds grow less than a square one's when it turns.
_ROUNDED = np.sign(_circle := np.stack([np.cos(_TURNS), np.sin(_TURNS)], 1)) * abs(_circle) ** 0.6 / 2


def rounded_outline(box: Box) -> np.ndarray:
    return _ROUNDED * (box.width, box.height) + box.centre


class Pose:
    """How something turns, stretches, bends and changes its look. `vigour` 0 is rigid; `pace` is radians a frame."""

    def __init__(self, random: np.random.Generator, vigour: float, pace: float, bends: bool = True) -> None:
        # Angle, log aspect, shear and the share of its other look.
        self._amplitudes = vigour * np.array([0.7, 0.7, 0.25, 1.0]) * random.random(4) ** (2, 1.5, 1, 1)
        if random.random() < 0.4 * vigour * min(pace, 0.5):  # It tumbles.
            self._amplitudes[0], pace = random.uniform(1, 3), min(pace, 0.2)
        self._rates, self._phases = pace * random.uniform(0.2, 1.0, 4), random.uniform(0, 2 * math.pi, 4)
        if vigour and random.random() < 0.4:  # It turns round and shows another side, however calm the scene.
            self._amplitudes[3], self._rates[3] = 1.0, max(self._rates[3], random.uniform(0.03, 0.14))
            self._amplitudes[1], self._rates[1] = random.uniform(0, 0.5), max(self._rates[1], self._rates[3] / 2)
        self.bends = bends and vigour > 0
        if self.bends:
            lengths, angles = random.uniform(0.6, 2.2, _WAVES), random.uniform(0, 2 * math.pi, (2, _WAVES))
            self._numbers = 2 * math.pi / lengths * np.stack([np.cos(angles[0]), np.sin(angles[0])])
            slopes = 0.4 * vigour * random.random(_WAVES)
            heights = lengths / (2 * math.pi) * slopes * min(_MAX_SLOPE / slopes.sum(), 1)
            self._heights = (heights * np.stack([np.cos(angles[1]), np.sin(angles[1])])).T
            self._wave_rates = 1.5 * pace * random.uniform(-1, 1, _WAVES)
            self._wave_phases = random.uniform(0, 2 * math.pi, _WAVES)

    def at(self, time: float) -> tuple[np.ndarray, float]:
        """The (2, 2) change of shape, and the share of the other look."""
        angle, aspect, shear, other = (self._amplitudes * np.sin(self._rates * time + self._phases)).tolist()
        cos, sin, stretch = math.cos(angle), math.sin(angle), math.exp(aspect / 2)
        return np.array([[cos, -sin], [sin, cos]]) @ [[stretch, shear], [0, 1 / stretch]], abs(other)

    def bend(self, points: np.ndarray, time: float, side: float) -> np.ndarray:
        """How far from `points` (N, 2) the picture is read, for an object of `side` pixels."""
        kind = points.dtype
        phases = points @ (self._numbers / side).astype(kind)
        phases += (self._wave_rates * time + self._wave_phases).astype(kind)
        return np.sin(phases) @ (side * self._heights).astype(kind)


@dataclass
class Layer:
    """image: (H, W, channels) uint8, then alpha unless it is `opaque`. An opaque layer fills the view.

    anchor, side: the object's centre and side in the image's pixels; scale: its side in the world; stretch: widens it.
    place: where it is at time 0; velocity, swerve, growth: per frame.
    other_look: an image of the same shape that it turns into, as a turning object does.
    figure: what cuts the image's shape out at each time, if that is not fixed.
    """

    image: np.ndarray
    anchor: np.ndarray
    side: float
    pose: Pose
    place: np.ndarray
    velocity: np.ndarray
    swerve: np.ndarray
    scale: float = 1.0
    growth: float = 0.0
    stretch: float = 1.0
    opaque: bool = False
    other_look: np.ndarray | None = None
    figure: Figure | None = None

    def position(self, time: float) -> np.ndarray:
        return self.place + time * self.velocity + time * max(time, 0) * self.swerve

    def locate(self, points: np.ndarray, time: float, pose_time: float) -> np.ndarray:
        """Where points (N, 2) of the image are in the world."""
        moved = points
        for _ in range(7 if self.pose.bends else 0):
            moved = points - self.pose.bend(moved, pose_time, self.side)
        return (moved - self.anchor) @ self._shape(time, pose_time)[0].T + self.position(time)

    def draw(
        self, canvas: np.ndarray, view: np.ndarray, time: float, pose_time: float, cover: np.ndarray | None
    ) -> None:
        """Paint on `canvas` (H, W, channels) float32, and its alpha on `cover`. `view` (2, 3) is world to canvas."""
        shape, other = self._shape(time, pose_time)
        matrix = view[:, :2] @ shape
        origin = view[:, :2] @ self.position(time) + view[:, 2] - matrix @ self.anchor
        (left, top), (right, bottom) = (0, 0), canvas.shape[1::-1]
        if not self.opaque:
            half = np.array(self.image.shape[1::-1]) / 2
            middle, reach = matrix @ half + origin, abs(matrix) @ (half + 0.2 * self.side * self.pose.bends) + 1
            left, top = (max(int(each), 0) for each in middle - reach)
            right, bottom = (min(int(each), most) for each, most in zip(middle + reach, (right, bottom), strict=True))
            if right <= left or bottom <= top:
                return
        (a, b), (c, d) = matrix.tolist()
        back = np.array([[d, -b], [-c, a]]) / (a * d - b * c)
        first = back @ (np.array([left + 0.5, top + 0.5]) - origin) - 0.5

        image = self.image
        if self.other_look is not None:
            image = cv2.addWeighted(image, 1 - other, self.other_look, other, 0)
        if self.figure:
            mask = cv2.merge([self.figure.mask(pose_time, image.shape)] * image.shape[2])
            image = cv2.multiply(image, mask, scale=1 / 255)
        size, border = (right - left, bottom - top), cv2.BORDER_REFLECT if self.opaque else cv2.BORDER_CONSTANT
        if self.pose.bends:
            points = _pixels()[: size[1], : size[0]].reshape(-1, 2) @ back.T.astype(np.float32)
            points += first.astype(np.float32)
            points += self.pose.bend(points + 0.5, pose_time, self.side)
            drawn = cv2.remap(image, points.reshape(size[1], size[0], 2), None, cv2.INTER_LINEAR, None, border)  # type: ignore[call-overload]
        else:
            flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
            drawn = cv2.warpAffine(image, np.c_[back, first], size, flags=flags, borderMode=border)
        drawn = drawn.reshape(size[1], size[0], -1)
        if self.opaque:
            canvas[:] = drawn
            return
        alpha, region = drawn[..., -1:] * np.float32(1 / 255), canvas[top:bottom, left:right]
        region *= 1 - alpha
        region += drawn[..., :-1]
        if cover is not None:
            np.maximum(cover[top:bottom, left:right], alpha[..., 0], out=cover[top:bottom, left:right])

    def _shape(self, time: float, pose_time: float) -> tuple[np.ndarray, float]:
        shape, other = self.pose.at(pose_time)
        return shape * [[self.stretch], [1 / self.stretch]] * (
            self.scale * math.exp(self.growth * time) / self.side
        ), other


@cache
def _pixels() -> np.ndarray:
    return np.dstack(np.meshgrid(np.arange(320), np.arange(320))).astype(np.float32)
