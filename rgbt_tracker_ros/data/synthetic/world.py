"""A generated square with walkers, as a moving robot's cameras see it, with their true places.

The fixed frame is "odom", with the ground at z = 0. Lengths are in metres, and angles in radians.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.data.synthetic.drawing import Canvas, Colour, clouds, draw_person, draw_street
from rgbt_tracker_ros.position.sensors import DepthImage
from rgbt_tracker_ros.rig.lens import Lens
from rgbt_tracker_ros.rig.pairs import nanoseconds
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame

FIXED_FRAME, WALKER_HEIGHT, BASELINE = "odom", 1.7, 0.2
_CAMERA_HEIGHT, _RIGHTWARD = 0.85, {"rgb": 0.0, "thermal": BASELINE, "depth": -0.05}
_FIELD = 0.8  # the focal length, in image widths
_SKYLINE, _SKYLINE_BASE, _TURN = 60.0, 346, 5600  # Its distance; and in the street's units, its foot and a full turn.
_TEXELS, _TILE, _HAZE = 40, 640, 14.0  # The ground's: a metre; in its tile; and the distance at which it fades.
_NEAREST, _SWAY = 0.4, 0.1  # A walker leans so far to and fro with each stride.
_HOLES, _DEPTH_NOISE = 0.1, 0.001  # The noise is at 1 m, and grows with the square.
# The sensors' slow errors, which the robot does not know: deviations of the tilt, and of the thermal camera's aim.
_TILT, _SKEW = math.radians(0.2), math.radians(0.025)


class Robot(NamedTuple):
    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    def driven(self, speed: float, turn: float, seconds: float) -> "Robot":
        heading = self.yaw + turn * seconds / 2
        step = speed * seconds
        return Robot(self.x + step * math.cos(heading), self.y + step * math.sin(heading), self.yaw + turn * seconds)


class Thing(NamedTuple):
    """kind: "walker", "cart" or "smoke". Each is flat, and faces the camera. stride: the phase of a walker's gait."""

    kind: str
    x: float
    y: float
    colour: Colour = (240, 110, 30)
    stride: float = 0.0

    @property
    def size(self) -> tuple[float, float]:
        return {"walker": (0.42 * WALKER_HEIGHT, WALKER_HEIGHT), "cart": (1.1, 1.9), "smoke": (6.0, 4.0)}[self.kind]

    @property
    def centre(self) -> np.ndarray:
        return np.array([self.x, self.y, self.size[1] / 2])


class World:
    """`things` gives those of each moment, the target first. It also serves as the robot's `Sensors`, once it has
    been seen through `frame`."""

    def __init__(
        self, things: Callable[[float], list[Thing]], seed: int = 0, size: tuple[int, int] = (640, 512)
    ) -> None:
        self.things, self._size, self._random = things, size, np.random.default_rng([seed, 4])
        self._robots: dict[int, Robot] = {}
        self._skylines = {c: draw_street(seed, _TURN, 1.0, c == "thermal")[:_SKYLINE_BASE] for c in ("rgb", "thermal")}
        slabs = cv2.resize(self._random.uniform(-1, 1, (16, 16)), (_TILE, _TILE), interpolation=cv2.INTER_NEAREST)
        grain = cv2.GaussianBlur(0.06 * slabs + 0.02 * clouds(self._random, _TILE, _TILE, 40, 2), (5, 5), 1.0) + 1
        self._grounds = {
            "rgb": (grain[..., None] * (146, 140, 134)).astype(np.uint8),
            "thermal": (100 * grain).astype(np.uint8),
        }
        across, down = np.linspace(-1, 1, 96), np.linspace(-1, 1, 64)[:, None]
        plume = (1 - across**2) ** 2 * np.minimum(1.2 * (down + 1), 1) * np.minimum(12 * (1 - down), 1)
        self._smoke = (plume * (2.2 + 0.4 * clouds(self._random, 96, 64, 5, 3))).clip(0, 0.985).astype(np.float32)
        self._noise = self._random.integers(0, 5, (size[1] + 64, size[0], 3), np.uint8)

    def lens(self, camera: str) -> tuple[Lens, str]:
        width, height = (side // (2 if camera == "depth" else 1) for side in self._size)
        return Lens(
            (width, height), _FIELD * width, _FIELD * width, (width - 1) / 2, (height - 1) / 2
        ), f"{camera}_optical"

    def transform(self, target: str, source: str, stamp: int, slack: int = 0) -> np.ndarray:
        robot = self._robots[stamp] if stamp else Robot()
        poses = [
            np.eye(4) if each == FIXED_FRAME else camera_pose(robot, each.partition("_")[0])
            for each in (target, source)
        ]
        return np.linalg.solve(*poses)

    def depth(self, stamp: int) -> DepthImage:
        """In millimetres, with noise and holes."""
        lens = self._true_lens("depth", robot := self._robots[stamp])
        below = np.maximum((np.arange(lens.size[1]) - lens.cy) / lens.fy, 1e-6)
        metres = np.repeat(np.minimum(_CAMERA_HEIGHT / below, _SKYLINE)[:, None], lens.size[0], 1)
        for thing, box, distance in self._in_view(stamp / 1e9, robot, "depth"):
            if thing.kind != "smoke":
                self._draw(mask := np.zeros(metres.shape, np.uint8), thing, box)
                metres[mask > 40] = distance + _SWAY * math.sin(thing.stride)
        metres += _DEPTH_NOISE * metres**2 * (self._random.normal(size=metres.shape) + _wavering(robot, 0))
        valid = (self._random.random(metres.shape) > _HOLES) & (metres < 30)
        return DepthImage(stamp, (1000 * metres * valid).astype(np.uint16), 0.001)

    def frame(self, time: float, robot: Robot) -> Frame:
        """Both cameras' images. They are parallel, so they are aligned only far away."""
        self._robots[nanoseconds(time)] = robot
        return Frame(self._image(time, robot, "rgb"), self._image(time, robot, "thermal"), None, time, time)

    def box(self, thing: Thing, robot: Robot, camera: str = "rgb") -> tuple[Box, float] | None:
        """Where it is in the picture, hidden or not, and its depth. None behind the camera."""
        lens, (x, y, depth, _) = (
            self._true_lens(camera, robot),
            np.linalg.solve(camera_pose(robot, camera), [*thing.centre, 1]),
        )
        if depth < _NEAREST:
            return None
        centre = lens.project(np.array([[x, y, depth]]))[0].tolist()
        return Box.from_centre(centre[0], centre[1], *(lens.fx * side / depth for side in thing.size)), depth

    def _true_lens(self, camera: str, robot: Robot) -> Lens:
        lens, skew = self.lens(camera)[0], _SKEW * _wavering(robot, 1) * (camera == "thermal")
        return replace(lens, cx=lens.cx + lens.fx * skew, cy=lens.cy + lens.fy * _TILT * _wavering(robot, 2))

    def _in_view(self, time: float, robot: Robot, camera: str) -> list[tuple[Thing, Box, float]]:
        """The farthest first."""
        whole = Box(0, 0, *self.lens(camera)[0].size)
        seen = ((thing, self.box(thing, robot, camera)) for thing in self.things(time))
        return sorted(
            ((thing, *at) for thing, at in seen if at and at[0].intersection(whole)), key=lambda each: -each[2]
        )

    def _image(self, time: float, robot: Robot, camera: str) -> np.ndarray:
        lens, pose, (width, height) = self._true_lens(camera, robot), camera_pose(robot, camera), self._size
        across = (np.arange(width, dtype=np.float32) - lens.cx) / lens.fx
        down = (np.arange(height, dtype=np.float32)[:, None] - lens.cy) / lens.fy
        horizon = int(lens.cy + lens.fy * _CAMERA_HEIGHT / _SKYLINE) + 1
        per_radian = _TURN / (2 * math.pi)
        columns = np.tile((np.arctan(across) - robot.yaw) * per_radian % _TURN, (horizon, 1))
        rows = _SKYLINE_BASE + (down[:horizon] - down[horizon]) / np.hypot(1, across) * per_radian
        sky = cv2.remap(
            self._skylines[camera],
            columns.astype("f"),
            rows.clip(0, _SKYLINE_BASE - 1).astype("f"),
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_WRAP,
        )
        depths = _CAMERA_HEIGHT / down[horizon:]
        xs, ys = (((pose[i, 3] + depths * (pose[i, 2] + across * pose[i, 0])) * _TEXELS).astype("f") for i in (0, 1))
        ground = cv2.remap(self._grounds[camera], xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        clear = np.repeat(np.exp(-((depths / _HAZE) ** 2)), width, 1).astype("f")
        image = np.vstack(
            [sky, cv2.blendLinear(ground, np.full_like(ground, self._grounds[camera][0, 0]), clear, 1 - clear)]
        )
        for thing, box, _ in self._in_view(time, robot, camera):
            self._draw(image, thing, box)
        start = len(self._robots) * 27 % 64
        noise = self._noise[start : start + height]
        return (
            cv2.add(image, noise)
            if camera == "rgb"
            else cv2.add(cv2.GaussianBlur(image, (5, 5), 0.9), noise[..., 0].copy())
        )

    def _draw(self, image: np.ndarray, thing: Thing, box: Box) -> None:
        canvas = Canvas(image, 1.0)
        if thing.kind == "walker":
            draw_person(canvas, box.centre[0], box.y + box.height, box.height, thing.stride, thing.colour)
        elif thing.kind == "cart":
            canvas.rectangle(box.x, box.y, box.width, box.height, (70, 84, 96), 84)
            for shelf in range(4):
                crate = (
                    box.x + 0.06 * box.width,
                    box.y + (0.03 + 0.23 * shelf) * box.height,
                    0.88 * box.width,
                    0.2 * box.height,
                )
                canvas.rectangle(*crate, (170 + 12 * shelf, 140, 96), 96 + 5 * shelf)
        elif image.ndim == 3:
            matrix = np.array([[box.width / 96, 0, box.x], [0, box.height / 64, box.y]])
            opacity = cv2.warpAffine(self._smoke, matrix, self._size)
            image[:] = cv2.blendLinear(np.full_like(image, 172), image, opacity, 1 - opacity)


def _wavering(robot: Robot, kind: int) -> float:
    """An error of deviation 1 that changes as the robot moves, as on uneven ground."""
    return math.sin((1.3 + kind) * robot.x + 9 * robot.yaw + kind) + math.sin(
        1.7 * robot.y - (14 + 3 * kind) * robot.yaw
    )


def camera_pose(robot: Robot, camera: str) -> np.ndarray:
    """(4, 4), from its optical frame to the fixed one."""
    cos, sin, right = math.cos(robot.yaw), math.sin(robot.yaw), _RIGHTWARD[camera]
    return np.array(
        [
            [sin, 0, cos, robot.x + right * sin],
            [-cos, 0, sin, robot.y - right * cos],
            [0, -1, 0, _CAMERA_HEIGHT],
            [0, 0, 0, 1],
        ]
    )
