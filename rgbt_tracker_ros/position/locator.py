"""From each frame's boxes to positions."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from rgbt_tracker_ros.position import ranges
from rgbt_tracker_ros.position.depth import from_depth
from rgbt_tracker_ros.position.filter import Position, PositionFilter, Sighting
from rgbt_tracker_ros.position.leaps import LeapCheck
from rgbt_tracker_ros.position.parallax import Stereo, from_parallax, is_stereo
from rgbt_tracker_ros.position.ranges import Range, View
from rgbt_tracker_ros.position.sensors import DepthImage, Sensors, calibration_from, thermal_pose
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
_FRESH = 0.25  # Seconds for which a slower sensor's range counts as measured.
_STUBBORN = 0.7  # Seconds of ranges that are all refused, after which they are believed and the filter is not.
_FAR = 1e9  # metres
_TF_SLACK = nanoseconds(0.03)

Measure = Callable[[Box, Range | None], Range | None]


@dataclass
class Located:
    """positions: by target id, in `frame_id`. depths: of each along the optical axis, in metres.

    measured: the ids that are TRACKING, with a range that is fresh and believed. The other positions are predictions.
    doubts: why each other id that is TRACKING has none.
    """

    frame_id: str
    positions: dict[int, Position] = field(default_factory=dict)
    depths: dict[int, float] = field(default_factory=dict)
    measured: frozenset[int] = frozenset()
    doubts: dict[int, str] = field(default_factory=dict)


@dataclass
class _Followed:
    """ranged: the moment of the last range that was taken. refused: when one was first refused since.

    doubt: why the last attempt gave none.
    """

    filter: PositionFilter | None = None
    leaps: LeapCheck = field(default_factory=LeapCheck)
    ranged: float = -math.inf
    refused: float = math.inf
    doubt: str = ""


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
        """A LOST target has no position, and one without a range is predicted. `shift` is the frame's; see `Framer`."""
        time, settings, self.problem = stamp / NANOSECONDS, self.settings, ""
        interval, self._time = time - self._time, time
        known = self._followed if interval >= 0 else {}
        self._followed = {each.id: known.get(each.id) or _Followed() for each in targets}
        for target, followed in zip(targets, self._followed.values(), strict=True):
            if (
                target.state is TrackState.LOST
                or time - followed.ranged > max(settings.coast_seconds, _FRESH) + interval
            ):
                followed.filter = None
            elif followed.filter:
                followed.filter.predict(interval, settings.acceleration)
        try:
            view, frame_id = self.view(stamp)
        except ValueError as error:
            self.problem = f"there is no position: {error}"
            return Located(settings.frame)
        tracking = {each.id: each.box for each in targets if each.state is TrackState.TRACKING}
        try:
            measure, moment = self._measure(view, stamp, frame, shift)
            for number, box in tracking.items():
                self._update(self._followed[number], box, view, measure, moment / NANOSECONDS)
        except ValueError as error:
            self.problem, tracking = f"there is no range: {error}", {}
        pose = np.eye(4) if view.pose is None else view.pose
        positions = {number: each.filter.position for number, each in self._followed.items() if each.filter}
        depths = {number: float((each.place - pose[:3, 3]) @ pose[:3, 2]) for number, each in positions.items()}
        doubts = {number: doubt for number in tracking if (doubt := self._doubt(self._followed[number]))}
        return Located(frame_id, positions, depths, frozenset(tracking.keys() - doubts.keys()), doubts)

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

    def _update(self, followed: _Followed, box: Box, view: View, measure: Measure | None, moment: float) -> None:
        """Without a `measure`, or a range that is believed, only the bearing is taken."""
        sighting, acceleration = (
            _sighting(view, box, math.radians(self.settings.tilt_error)),
            self.settings.acceleration,
        )
        found = measure(box, followed.filter.expected(sighting) if followed.filter else None) if measure else None
        if measure and not found:
            followed.doubt = "the image's edge cuts the box" if view.cut_sides(box) else "none is found in the box"
        # In metres. A box away from the image's centre spans a smaller angle.
        width = found.metres * view.lens.ray(*box.centre)[2] * box.width / view.lens.fx if found else 0.0
        if found and followed.leaps.has_leapt(self._time, sighting, found.metres, width, acceleration):
            followed.doubt, found = f"it has leapt to {found.metres:.1f} m, as if part of the target were hidden", None
        taken = bool(followed.filter and followed.filter.update(sighting, found))
        if not found:
            return
        if not followed.filter or (not taken and self._time - followed.refused > _STUBBORN):
            followed.filter, taken = PositionFilter(sighting, found, acceleration), True
        if taken:
            followed.ranged, followed.refused, followed.doubt = moment, math.inf, ""
            followed.leaps.believe(self._time, followed.filter.position, width)
        else:
            followed.refused = min(followed.refused, self._time)
            followed.doubt = f"{found.metres:.1f} m is too far from where the target was heading"

    def _doubt(self, followed: _Followed) -> str:
        stale = not followed.filter or self._time - followed.ranged > _FRESH
        cause = followed.doubt or f"none has been measured in the last {_FRESH:g} s" * stale
        return cause and f"there is no range: {cause}"

    def _measure(self, view: View, stamp: int, frame: Frame, shift: Pair) -> tuple[Measure | None, int]:
        """None if the sensor has nothing new; and the stamp of what it has."""
        settings, tilt_error = self.settings, math.radians(self.settings.tilt_error)
        if settings.source == "depth":
            depth = self.sensors.depth(stamp)
            return self._depth_measure(view, stamp, depth), min(depth.stamp, stamp)
        measures: dict[str, Measure] = {
            "height": lambda box, _: ranges.from_height(view, box, settings.target_height),
            "ground": lambda box, _: ranges.from_ground(view, box, settings.ground_height, tilt_error),
            "parallax": lambda box, expected: from_parallax(
                view, box, frame, self._stereo(box, frame, shift), expected
            ),
        }
        return None if settings.source == "parallax" and not is_stereo(frame) else measures[settings.source], stamp

    def _depth_measure(self, view: View, stamp: int, depth: DepthImage) -> Measure | None:
        lens, own_frame = self.sensors.lens("depth")
        if (age := (stamp - depth.stamp) / NANOSECONDS) > _OLDEST_DEPTH:
            raise ValueError(f"the last depth image is {age:.1f} s older than the frame")
        if depth.stamp == self._depth_stamp:
            return None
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
