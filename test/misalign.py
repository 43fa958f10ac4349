"""Aligned recordings with a known warp and delay put in. As a program, it measures how well `align` finds them:

scripts/run python test/misalign.py SEQUENCE...
"""

import sys
from dataclasses import dataclass
from itertools import islice
from types import SimpleNamespace

import cv2
import numpy as np

from rgbt_tracker_ros.data.sources import open_source
from rgbt_tracker_ros.rig.alignment.aligner import align
from rgbt_tracker_ros.rig.alignment.clips import collect
from rgbt_tracker_ros.rig.alignment.edges import magnification, shrunk, size_of, transformed, warped

RATE = 30


@dataclass(frozen=True)
class Rig:
    """Each camera's share of the original view (None leaves it alone), and its width in pixels (None keeps it)."""

    rgb_view: float | None = None
    rgb_width: int | None = None
    thermal_view: float | None = None
    thermal_width: int | None = None
    thermal_step: int = 1


RIGS = {
    "like views": Rig(thermal_view=0.9),
    "1920 and 384": Rig(1.0, 1920, 0.625, 384, thermal_step=3),
    "wide thermal": Rig(0.65, None, 0.95),
    "160 wide": Rig(thermal_view=0.8, thermal_width=160, thermal_step=3),
}


def images_of(frames, late=0.0, thermal_step=1):
    """What `collect` takes, from (rgb, thermal) pairs."""
    for index, (rgb, thermal) in enumerate(frames):
        time = index / RATE
        yield SimpleNamespace(camera="rgb", stamp=time, arrival=time, decode=lambda image=rgb: image)
        if index % thermal_step == 0:
            yield SimpleNamespace(camera="thermal", stamp=time + late, arrival=time, decode=lambda image=thermal: image)


def random_view(random, size, share, width):
    """The homography to a camera that sees `share` of the picture, rolled up to 5 degrees and tilted, and its size."""
    new_size = size if width is None else (width, round(width * size[1] / size[0]))
    if share in (None, 1.0):
        return np.diag([*np.divide(new_size, size), 1]), new_size
    unit = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    turn = cv2.getRotationMatrix2D((0, 0), random.uniform(-5, 5), share)[:, :2]
    centre = (0.5 + random.uniform(-0.25, 0.25, 2) * (1 - share)) * size
    corners = (unit - 0.5) * size @ turn + centre + random.uniform(-0.02, 0.02, (4, 2)) * size[0] * share
    return cv2.getPerspectiveTransform(np.float32(corners), np.float32(unit * new_size)), new_size


def seen_through(image, matrix, size):
    small, to_small = shrunk(image, magnification(matrix, size_of(image)))
    return warped(small.round().astype(np.uint8), matrix @ np.linalg.inv(to_small), size)


class Trial:
    def __init__(self, frames, rig, seed):
        random, self.size = np.random.default_rng(seed), size_of(frames[0][0])
        self.late = random.uniform(-1, 1) * min(0.4, len(frames) / RATE / 4) if rig != Rig() else 0.0
        rgb = random_view(random, self.size, rig.rgb_view, rig.rgb_width)
        self.views = rgb, random_view(random, self.size, rig.thermal_view, rig.thermal_width)
        seen = ([seen_through(image, *view) for image, view in zip(pair, self.views, strict=True)] for pair in frames)
        self.clips = collect(images_of(seen, self.late, rig.thermal_step if len(frames) > RATE else 1))

    def pixels_off(self, calibration, own=None):
        """Mean error over the shared view, in original pixels. `own` is the original pair's own misalignment."""
        points = np.stack(np.meshgrid(*(np.linspace(0, side, 21) for side in self.size)), -1).reshape(-1, 2)
        for matrix, size in self.views:
            points = points[((transformed(matrix, points) >= 0) & (transformed(matrix, points) <= size)).all(1)]
        found = np.linalg.inv(self.views[0][0]) @ calibration.thermal_to_rgb @ self.views[1][0]
        expected = points if own is None else transformed(own.thermal_to_rgb, points)
        return np.linalg.norm(transformed(found, points) - expected, axis=1).mean()

    def frames_off(self, calibration, own=None):
        return abs(calibration.time_offset + self.late - (own.time_offset if own else 0.0)) * RATE


def grey_pairs(source, count):
    frames = islice(open_source(source).frames(), count)
    return [(cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY), frame.thermal) for frame in frames]


def measure(source, seed):
    """Where too little moves for a time offset, the true one is given, as --time-offset does."""
    frames, own = grey_pairs(source, 300), None
    for number, (name, rig) in enumerate({"untouched": Rig(), **RIGS}.items()):
        trial, timed = Trial(frames, rig, [seed, number]), True
        try:
            try:
                found = align(*trial.clips).calibration
            except ValueError as error:
                if "moves" not in str(error):
                    raise
                found, timed = align(*trial.clips, -trial.late).calibration, False
        except ValueError as error:
            print(source, name, f"refused: {error}"[:90], sep="\t", flush=True)
            continue
        own = found if name == "untouched" else own
        errors = [trial.pixels_off(found), trial.pixels_off(found, own) if own else np.nan]
        errors += [trial.frames_off(found), trial.frames_off(found, own) if own else np.nan] if timed else [np.nan] * 2
        print(source, name, *(f"{error:.2f}" for error in errors), sep="\t", flush=True)


if __name__ == "__main__":
    print("sequence", "rig", "pixels", "less the pair's own", "frames", "less the pair's own", sep="\t")
    for position, path in enumerate(sys.argv[1:]):
        measure(path, position)
