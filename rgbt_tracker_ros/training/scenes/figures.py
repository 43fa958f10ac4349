"""Jointed figures. A bent photograph never swings a leg, and robots mostly follow people."""

import math

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box

PIXELS = 96
USUAL_BOX = Box(33, 14, 30, 72)  # of one who walks, in its picture
_SHIFT = 4  # bits of a coordinate's fraction


class Figure:
    """A head, a trunk and four limbs that swing. Lengths are shares of the picture's side."""

    def __init__(self, random: np.random.Generator, pace: float) -> None:
        agile = random.random() < 0.2
        self._rate, self._phase = min(pace + random.uniform(0, 0.2), 0.6), random.uniform(0, 2 * math.pi)
        # Two legs and two arms, each with an upper and a lower part. Angles are from straight down.
        self._rest = random.normal(0, 0.7 if agile else 0.06, (4, 2)) * [[1], [1], [2], [2]]
        self._swing = random.uniform(0, 1.1 if agile else 0.6) * random.uniform(0.6, 1.2, (4, 2))
        self._lags = np.array([[0, -0.8], [math.pi, math.pi - 0.8], [math.pi, math.pi], [0, 0]])
        self._lags = self._lags + agile * random.uniform(0, 2 * math.pi, (4, 2))
        self._lean = random.normal(0, 0.6 if agile else 0.06)
        self._girth, self._breadth = random.uniform(0.8, 1.6), random.uniform(0, 1)
        self._legs = random.uniform(0.15, 0.2)

    def mask(self, time: float, shape: tuple[int, ...]) -> np.ndarray:
        """(H, W) uint8."""
        side = 2 * shape[0]
        mask = np.zeros((side, side), np.uint8)
        for start, end, width in self._bones(time):
            ends = [tuple(round((each * side - 0.5) * 2**_SHIFT) for each in point) for point in (start, end)]
            cv2.line(mask, ends[0], ends[1], (255,), max(round(width * side), 1), cv2.LINE_8, _SHIFT)
        return cv2.resize(mask, shape[1::-1])

    def outline(self, time: float, shape: tuple[int, ...]) -> np.ndarray:
        """(N, 2) points whose bounds are the figure's, in a picture of that shape."""
        ends = np.array([(*point, width / 2) for *points, width in self._bones(time) for point in points])
        around = ends[:, None, :2] + ends[:, None, 2:] * [[1, 0], [-1, 0], [0, 1], [0, -1]]
        return around.reshape(-1, 2) * shape[1::-1]

    def _bones(self, time: float) -> list[tuple[tuple[float, float], tuple[float, float], float]]:
        def along(start: tuple[float, float], angle: float, length: float) -> tuple[float, float]:
            return start[0] + length * math.sin(angle), start[1] + length * math.cos(angle)

        hips, up, girth = (0.5, 0.51), math.pi + self._lean, self._girth
        chest = along(hips, up, 0.19)
        bones = [
            (hips, chest, girth * (0.1 + 0.03 * self._breadth)),
            (along(hips, up, 0.3), along(hips, up, 0.32), 0.09),
        ]
        angles = self._rest + self._swing * np.sin(self._rate * time + self._phase + self._lags)
        for limb, (upper, lower) in enumerate(angles.tolist()):
            root, length, width = (hips, self._legs, 0.06) if limb < 2 else (chest, 0.125, 0.04)
            root = root[0] + (-1) ** limb * self._breadth * girth * (0.03 if limb < 2 else 0.065), root[1]
            joint = along(root, upper, length)
            bones += [(root, joint, girth * width), (joint, along(joint, lower, length), 0.8 * girth * width)]
        return bones


def clothes(random: np.random.Generator, picture: np.ndarray) -> np.ndarray:
    """(96, 96, 4) RGB and opaque alpha: bands for the head, the trunk and the legs, patterned by parts of a picture."""
    bands = []
    for rows in (25, 26, 45):
        top, left = (random.integers(max(side - 48, 1)) for side in picture.shape[:2])
        pattern = cv2.resize(picture[top : top + 48, left : left + 48], (PIXELS, rows)).astype(np.float32)
        colour = random.uniform(10, 220) + random.normal(0, 45, 3) * random.random()
        bands.append(colour + (pattern - pattern.mean((0, 1))) * random.uniform(0.2, 1))
    return np.dstack([np.vstack(bands).clip(0, 255), np.full((PIXELS, PIXELS), 255)]).astype(np.uint8)
