"""A box's range from its height, or from where its feet meet the ground."""

import math
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.rig.lens import Lens
from rgbt_tracker_ros.tracking.box import Box

# Deviations: of a box's lower edge and of its height, as shares of that height; and of any edge, in pixels.
_FEET_SHARE, _HEIGHT_SHARE, _EDGE_PIXELS = 0.04, 0.08, 0.5
_MARGIN_SHARE = 0.01  # Of its size. A box this near the image's edge may be cut.
_STEEPEST = math.cos(math.radians(70))  # From higher above, a target shows little of its height.
BOX_ERROR_SECONDS, SENSOR_ERROR_SECONDS = 4.0, 0.5
MOST_ERROR = 0.5  # of the range


class Range(NamedTuple):
    """Metres along the ray through the box's centre, their deviation, and the seconds for which an error lasts."""

    metres: float
    deviation: float
    lasts: float = BOX_ERROR_SECONDS


class View(NamedTuple):
    """The reference camera at one moment. pose: (4, 4), from its optical frame to the fixed one, if there is one."""

    lens: Lens
    pose: np.ndarray | None

    @property
    def up(self) -> np.ndarray:
        """In the optical frame. Without a fixed frame, the camera is taken to be level."""
        return np.array([0.0, -1.0, 0.0]) if self.pose is None else self.pose[2, :3]

    def cut_sides(self, box: Box) -> set[str]:
        (width, height), across, down = self.lens.size, 1 + _MARGIN_SHARE * box.width, 1 + _MARGIN_SHARE * box.height
        gaps = box.x - across, box.y - down, width - box.x - box.width - across, height - box.y - box.height - down
        return {side for side, gap in zip(("left", "top", "right", "bottom"), gaps, strict=True) if gap < 0}

    def slope(self, x: float, y: float) -> float:
        """Metres that the ray through a pixel climbs for each that it goes across the ground."""
        climb = float(self.lens.ray(x, y) @ self.up)
        return climb / math.sqrt(max(1 - climb * climb, 1e-12))


def from_height(view: View, box: Box, height: float) -> Range | None:
    """For an upright target of that many metres."""
    (x, y), top, bottom = box.centre, box.y, box.y + box.height
    spanned, stretch = view.slope(x, top) - view.slope(x, bottom), math.hypot(1, view.slope(x, y))
    if view.cut_sides(box) or spanned <= 0 or stretch > 1 / _STEEPEST:
        return None
    metres = stretch * height / spanned
    return Range(metres, metres * math.hypot(_HEIGHT_SHARE, _EDGE_PIXELS / box.height))


def from_ground(view: View, box: Box, ground_height: float, tilt_error: float) -> Range | None:
    """For a target that stands on the plane z = `ground_height`. `tilt_error` is in radians."""
    assert view.pose is not None
    (x, y), feet, above = box.centre, box.y + box.height, view.pose[2, 3] - ground_height
    if above <= 0:
        raise ValueError(f"the camera is {-above:.2f} m under the ground: set position.ground_height")
    fall = -view.slope(x, feet)
    if view.cut_sides(box) - {"top"} or fall <= 0:
        return None
    metres, angle_error = (
        math.hypot(1, view.slope(x, y)) * above / fall,
        math.hypot(_feet_error(box) / view.lens.fy, tilt_error),
    )
    if fall * _STEEPEST > 1:  # From overhead, all of it is about as far away as its feet.
        return Range(above * math.hypot(1, 1 / fall), above * angle_error + box.height / view.lens.fy * above)
    share = angle_error * (fall + 1 / fall)
    return Range(metres, metres * share) if share < MOST_ERROR else None


def _feet_error(box: Box) -> float:
    return math.hypot(_FEET_SHARE * box.height, _EDGE_PIXELS)
