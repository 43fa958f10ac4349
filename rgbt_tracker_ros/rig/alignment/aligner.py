"""From two clips to a calibration, or to the reason why they cannot give one."""

from dataclasses import dataclass

import numpy as np

from rgbt_tracker_ros.rig.alignment.clips import Clip
from rgbt_tracker_ros.rig.alignment.first_guess import MAX_ROLL, MAX_VIEW_RATIO, first_guesses
from rgbt_tracker_ros.rig.alignment.refinement import Fit, refine
from rgbt_tracker_ros.rig.alignment.time_offset import ChangeMatcher, Delay, interval, rough_offset
from rgbt_tracker_ros.rig.calibration import Calibration

MAX_OFFSET = 1.0  # seconds searched each way, beyond any difference between the clocks

# Unrelated pictures, and still ones, reach about half of these.
_MIN_EDGE_PROMINENCE = 12.0
_MIN_CHANGE_PROMINENCE = 4.0
_MAX_UNCERTAINTY = 2.5 / 640  # of the shared view's width
_MIN_FRAMES = 8


@dataclass(frozen=True, eq=False)
class Alignment:
    """uncertainty: standard error in pixels, were the shared view 640 wide.

    offset_spread: seconds; None where the offset was given, or the stamps are unset.
    pairs: the RGB and thermal pictures that it rests on, as the clips hold them, and `between` is their homography.
    """

    calibration: Calibration
    uncertainty: float
    offset_spread: float | None
    pairs: tuple[list[np.ndarray], list[np.ndarray]]
    between: np.ndarray


def align(rgb: Clip, thermal: Clip, time_offset: float | None = None) -> Alignment:
    """Estimates the homography and, unless it is given, the time offset. Weak evidence raises ValueError."""
    rig = _Rig(rgb, thermal)
    delay = None
    if time_offset is not None:
        offset = time_offset - rig.clock_offset if rig.stamped else 0.0
        fit = rig.search([offset])[0]
    else:
        for name, clip in (("RGB", rgb), ("thermal", thermal)):
            if len(clip.images) < _MIN_FRAMES:
                raise ValueError(
                    f"the time offset needs {_MIN_FRAMES} different images from each camera, and {name} has "
                    f"{len(clip.images)}: record for longer, or give --time-offset"
                )
        rough = rough_offset(rgb.images, rig.rgb_times, thermal.images, rig.thermal_times, MAX_OFFSET)
        fit, offset = rig.search([0.0, rough] if abs(rough) > rig.interval else [0.0])
        delay = rig.delay(fit)
        if rig.is_clear(delay):
            if abs(delay.offset - offset) > 2 * rig.interval:  # with a moving rig, the search was led astray
                fit = max(fit, rig.search([delay.offset])[0], key=lambda fit: fit.prominence)
            offset = delay.offset
    pairs = rig.pairs(offset, 24)
    fit = refine(*pairs, fit.thermal_to_rgb, (240, 320, 480))
    _check(fit)
    if delay is not None:
        delay = rig.delay(fit)
        if not rig.is_clear(delay):
            raise ValueError(
                f"too little moves in both views to fix a time offset within {MAX_OFFSET:g} s: wave the rig or have "
                "someone walk through, or give --time-offset if you know it"
            )
        time_offset = round(delay.offset + rig.clock_offset, 4) if rig.stamped else 0.0
    matrix = np.linalg.inv(rgb.to_held) @ fit.thermal_to_rgb @ thermal.to_held
    calibration = Calibration(matrix / matrix[2, 2], time_offset or 0.0, rgb.size, thermal.size, rgb.lens, thermal.lens)
    spread = delay.spread if delay and rig.stamped else None
    return Alignment(calibration, 640 * fit.uncertainty, spread, pairs, fit.thermal_to_rgb)


def _check(fit: Fit) -> None:
    if fit.prominence < _MIN_EDGE_PROMINENCE:
        raise ValueError(
            f"the two views share too few edges (evidence {fit.prominence:.1f}, under {_MIN_EDGE_PROMINENCE:g}): "
            "record a lit scene with warm and cold things in it. The views must mostly overlap, and differ by at "
            f"most {MAX_ROLL:g} degrees of roll and {MAX_VIEW_RATIO:g} times in width"
        )
    if fit.uncertainty > _MAX_UNCERTAINTY:
        raise ValueError(
            f"the shared edges leave the homography uncertain by {640 * fit.uncertainty:.1f} pixels in 640: sweep "
            "the rig slowly so that they cross the whole picture, and keep near things out of view"
        )


class _Rig:
    """Both clips on one time axis, on which the offset that is left to find is small."""

    def __init__(self, rgb: Clip, thermal: Clip) -> None:
        self._rgb, self._thermal = rgb, thermal
        self.stamped = all(
            len(clip.stamps) == 1 or bool((np.diff(clip.stamps) > 0).mean() > 0.5) for clip in (rgb, thermal)
        )
        rgb_times, thermal_times = (np.array(c.stamps if self.stamped else c.arrivals) for c in (rgb, thermal))
        # Images arrive soon after they are taken, so arrival shows where the stamps come from different clocks.
        apart = float(np.median(rgb_times - rgb.arrivals) - np.median(thermal_times - thermal.arrivals))
        self.clock_offset = apart if abs(apart) > MAX_OFFSET / 2 else 0.0
        self.rgb_times = np.maximum.accumulate(rgb_times - rgb_times[0])
        self.thermal_times = np.maximum.accumulate(thermal_times + self.clock_offset - rgb_times[0])
        self.interval = min(interval(self.rgb_times), interval(self.thermal_times))

    def pairs(self, offset: float, count: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Up to `count` RGB pictures, spread over the clips, and the thermal ones of the same moments."""
        gaps = np.abs(self.rgb_times - (self.thermal_times[:, None] + offset))
        nearest, gap = gaps.argmin(1), gaps.min(1)
        close = np.flatnonzero(gap <= gap.min() + self.interval / 2)
        if gap.min() > MAX_OFFSET:
            raise ValueError("the two cameras have no images of the same moment")
        chosen = close[np.unique(np.linspace(0, len(close) - 1, count).round().astype(int))]
        return [self._rgb.images[nearest[i]] for i in chosen], [self._thermal.images[i] for i in chosen]

    def search(self, offsets: list[float]) -> tuple[Fit, float]:
        """The best homography from scratch, and which of `offsets` gave it."""
        rough = [
            (refine(*self.pairs(offset, 6), guess, (80, 160), rigid), offset)
            for offset in offsets
            for guess in first_guesses(*self.pairs(offset, 8), 3)
            for rigid in (True, False)
        ]
        rough.sort(key=lambda entry: -entry[0].prominence)
        fits = [(refine(*self.pairs(offset, 8), fit.thermal_to_rgb, (240,)), offset) for fit, offset in rough[:3]]
        return max(fits, key=lambda entry: entry[0].prominence)

    def delay(self, fit: Fit) -> Delay:
        clips = self._rgb.images, self.rgb_times, self._thermal.images, self.thermal_times
        return ChangeMatcher(*clips, fit.thermal_to_rgb).delay(MAX_OFFSET)

    def is_clear(self, delay: Delay) -> bool:
        return delay.prominence >= _MIN_CHANGE_PROMINENCE and delay.spread <= self.interval
