"""From each frame's boxes to positions."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.position import ranges
from rgbt_tracker_ros.position.depth import from_depth
from rgbt_tracker_ros.position.filter import Position, PositionFilter, Sighting
from rgbt_tracker_ros.position.parallax import Stereo, from_parallax
from rgbt_tracker_ros.position.ranges import Range, View
from rgbt_tracker_ros.position.sensors import Sensors, calibration_from, thermal_pose
from rgbt_tracker_ros.position.settings import PositionSettings
from rgbt_tracker_ros.rig.alignment.edges import translation
from rgbt_tracker_ros.rig.framing import Size
from rgbt_tracker_ros.rig.pairs import NANOSECONDS, nanoseconds
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.result import TargetResult, TrackState

# The deviation of a box's centre: these shares of its width and height, and so many pixels. More where it is cut.
_CENTRE_SHARES, _CENTRE_PIXELS, _CUT_SHARE = (0.05, 0.02), 0.5, 0.25
_OLDEST_DEPTH = 0.5  # seconds
_STUBBORN = 0.7  # Seconds of ranges that are all refused, after which they are believed and the filter is not.
_FAR = 1e9  # metres
_TF_SLACK = nanoseconds(0.03)

Measure = Callable[[Box, Range | None], Range | None]


class Located(NamedTuple):
    """positions: by target id, in `frame_id`. depths: of each along the optical axis, in metres."""

    frame_id: str
    positions: dict[int, Position]
    depths: dict[int, float]


@dataclass
class _Followed:
    """ranged, refused: when a range was last taken; and first refused since."""

    filter: PositionFilter
    ranged: float
    refused: float = math.inf


class Locator:
    """problem: what the last frame lacked, or empty. Stamps are in nanoseconds; sizes are the cameras', by name.

    aligned_at: the metres at which the cameras' alignment is exact.
    """

    def __init__(self, settings: PositionSettings, sensors: Sensors, reference: str, sizes: dict[str, Size]) -> None:
        self.settings, self.sensors, self._reference, self._sizes = settings, sensors, reference, sizes
        self.problem, self.aligned_at = "", _FAR
        self._followed: dict[int, _Followed] = {}
        self._time, self._depth_stamp = 0.0, -1

    def view(self, stamp: int, slack: int = 0) -> tuple[View, str]:
        """The reference camera at that moment, and the frame that positions are in. Raises what is missing."""
        lens, optical = self.sensors.lens(self._reference)
        fixed, lens = self.settings.frame, lens.resized(self._sizes.get(self._reference, lens.size))
        return View(lens, self.sensors.transform(fixed, optical, stamp, slack) if fixed else None), fixed or optical

    def locate(self, stamp: int, frame: Frame, shift: Pair, targets: Sequence[TargetResult]) -> Located:
        """A LOST target has no position, and an UNCERTAIN one is predicted. `shift` is the frame's; see `Framer`."""
        time, settings, self.problem = stamp / NANOSECONDS, self.settings, ""
        present = {each.id: each for each in targets if each.state is not TrackState.LOST}
        interval, self._time = time - self._time, time
        self._followed = {
            number: each
            for number, each in self._followed.items()
            if number in present and interval >= 0 and time - each.ranged <= settings.coast_seconds + interval
        }
        for each in self._followed.values():
            each.filter.predict(interval, settings.acceleration)
        try:
            view, frame_id = self.view(stamp)
        except ValueError as error:
            self.problem = f"there is no position: {error}"
            return Located(settings.frame, {}, {})
        try:
            measure = self._measure(view, stamp, frame, shift)
            for target in (each for each in present.values() if each.state is TrackState.TRACKING):
                self._update(target, view, measure)
        except ValueError as error:
            self.problem = f"there is no range: {error}"
        pose = np.eye(4) if view.pose is None else view.pose
        positions = {number: each.filter.position for number, each in self._followed.items()}
        depths = {number: float((each.place - pose[:3, 3]) @ pose[:3, 2]) for number, each in positions.items()}
        return Located(frame_id, positions, depths)

    def scenery_shift(self, before: int, stamp: int, box: Box) -> Pair | None:
        """Pixels by which the camera's own turn between two stamps has moved that box. None unless TF knows."""
        with suppress(ValueError):
            (then, _), (now, _) = self.view(before, _TF_SLACK), self.view(stamp, _TF_SLACK)
            if then.pose is not None and now.pose is not None:
                ray = now.pose[:3, :3].T @ then.pose[:3, :3] @ then.lens.ray(*box.centre)
                x, y = (now.lens.project(ray[None])[0] - box.centre).tolist()
                return (x, y) if ray[2] > 0.1 else None
        return None

    def parallax_gain(self, box: Box) -> np.ndarray:
        """(2,): see `Stereo`. Raises what is missing."""
        lens = self.sensors.lens(self._reference)[0]
        lens, offset = (
            lens.resized(self._sizes.get(self._reference, lens.size)),
            np.array([self.settings.baseline, 0, 0]),
        )
        if not self.settings.baseline:
            pose = thermal_pose(self.sensors)
            offset = pose[:3, 3] if self._reference == "rgb" else -np.linalg.inv(pose)[:3, 3]
        offset, ray = offset * (1 if self._reference == "rgb" else -1), lens.ray(*box.centre)
        return (offset[:2] - offset[2] * ray[:2] / ray[2]) * (lens.fx, lens.fy)

    def _update(self, target: TargetResult, view: View, measure: Measure) -> None:
        sighting, followed = (
            _sighting(view, target.box, math.radians(self.settings.tilt_error)),
            self._followed.get(target.id),
        )
        measured = measure(target.box, followed.filter.expected(sighting) if followed else None)
        if followed and followed.filter.update(sighting, measured):
            followed.ranged, followed.refused = self._time, math.inf
        elif measured and (not followed or self._time - followed.refused > _STUBBORN):
            self._followed[target.id] = _Followed(
                PositionFilter(sighting, measured, self.settings.acceleration), self._time
            )
        elif measured and followed:
            followed.refused = min(followed.refused, self._time)

    def _measure(self, view: View, stamp: int, frame: Frame, shift: Pair) -> Measure:
        settings = self.settings
        if settings.source == "height":
            return lambda box, _: ranges.from_height(view, box, settings.target_height)
        if settings.source == "ground":
            return lambda box, _: ranges.from_ground(
                view, box, settings.ground_height, math.radians(settings.tilt_error)
            )
        if settings.source == "parallax":
            return lambda box, expected: from_parallax(view, box, frame, self._stereo(box, frame, shift), expected)
        return self._depth_measure(view, stamp)

    def _depth_measure(self, view: View, stamp: int) -> Measure:
        depth, (lens, own_frame) = self.sensors.depth(stamp), self.sensors.lens("depth")
        if (age := (stamp - depth.stamp) / NANOSECONDS) > _OLDEST_DEPTH:
            raise ValueError(f"the last depth image is {age:.1f} s older than the frame")
        if depth.stamp == self._depth_stamp:
            return lambda *_: None
        optical, to_view = self.sensors.lens(self._reference)[1], np.eye(4)
        if view.pose is not None:  # The robot has moved since the depth image was taken.
            to_view = np.linalg.solve(
                view.pose, self.sensors.transform(self.settings.frame, own_frame, depth.stamp, _TF_SLACK)
            )
        elif own_frame != optical:
            to_view = self.sensors.transform(optical, own_frame, 0)
        lens, self._depth_stamp = lens.resized(depth.values.shape[1::-1]), depth.stamp
        measure = partial(from_depth, depth=depth, lens=lens, to_view=to_view, error=self.settings.depth_error)
        return lambda box, expected: measure(view, box, expected=expected)

    def _stereo(self, box: Box, frame: Frame, shift: Pair) -> Stereo:
        gain = self.parallax_gain(box)
        if not np.linalg.norm(gain) > 1:
            raise ValueError("the cameras are in one place, so there is no parallax")
        if self.settings.baseline:
            to_rgb = np.eye(3) if frame.thermal_to_rgb is None else frame.thermal_to_rgb
            undone = translation(*(-gain / self.aligned_at - shift))
        else:
            sizes = self._sizes.get("rgb"), self._sizes.get("thermal")
            to_rgb, undone = calibration_from(self.sensors, _FAR).homography(box, self._reference, *sizes), np.eye(3)
        return Stereo(undone @ (to_rgb if self._reference == "rgb" else np.linalg.inv(to_rgb)), gain)


def _sighting(view: View, box: Box, tilt_error: float) -> Sighting:
    ray, pose = view.lens.ray(*box.centre), np.eye(4) if view.pose is None else view.pose
    right = np.array([ray[2], 0, -ray[0]]) / (math.hypot(ray[0], ray[2]) or 1)
    shares = (_CUT_SHARE, _CUT_SHARE) if view.cut_sides(box) else _CENTRE_SHARES
    across, down = (
        math.hypot(share * side, _CENTRE_PIXELS) for share, side in zip(shares, (box.width, box.height), strict=True)
    )
    axes = pose[:3, :3] @ np.stack([right, np.cross(ray, right), ray], 1)
    return Sighting(pose[:3, 3], axes, (across / view.lens.fx, math.hypot(down / view.lens.fy, tilt_error)))
