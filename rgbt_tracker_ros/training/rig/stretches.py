"""Stretches of a recording, small enough to stay in memory."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.tracking.frame import Frame

STRETCH, LEAST_STRETCH = 60, 15  # frames
_LONGEST_SIDE = 640  # Larger images are shrunk to this.


class Stretch(NamedTuple):
    """labels: (frames, 4), NaN where there is none."""

    frames: list[Frame]
    labels: np.ndarray


def stretches(recording: Recording, frames: range, most: int, labels: np.ndarray | None = None) -> Iterator[Stretch]:
    """Up to `most`, spread evenly over those frames of the recording. Only they are decoded."""
    starts = [start for start in frames[::STRETCH] if frames.stop - start >= LEAST_STRETCH]
    starts = [each[0] for each in np.array_split(starts, min(most, len(starts)))] if starts else []
    framer = recording.framer()
    pairs, position = recording.pairs(), 0
    for start in starts:
        stop = min(start + STRETCH, frames.stop)
        chosen, position = list(map(framer.frame, islice(pairs, start - position, stop - position))), stop
        scales = {name: min(_LONGEST_SIDE / max(size), 1) for name, size in framer.sizes.items()}
        own = np.full((len(chosen), 4), np.nan) if labels is None else labels[start:stop]
        if recording.reference in scales:
            yield Stretch([_shrunk(frame, scales) for frame in chosen], own * scales[recording.reference])


def stretch_megabytes(recording: Recording) -> float:
    """The memory that one takes, going by the first."""
    frames = [frame for stretch in stretches(recording, range(len(recording)), 1) for frame in stretch.frames]
    return sum(image.nbytes for frame in frames for image in frame.images().values()) / 1e6


def _shrunk(frame: Frame, scales: dict[str, float]) -> Frame:
    """Without stamps, so that it can be played backwards."""
    images = {
        name: cv2.resize(image, None, None, scales[name], scales[name], cv2.INTER_AREA)
        for name, image in frame.images().items()
    }
    homography = frame.thermal_to_rgb
    if homography is not None:
        rgb, thermal = (np.diag([scales.get(name, 1)] * 2 + [1]) for name in ("rgb", "thermal"))
        homography = rgb @ homography @ np.linalg.inv(thermal)
    return Frame(images.get("rgb"), images.get("thermal"), homography, reference=frame.reference)
