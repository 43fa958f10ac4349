"""Labels matched to a recording's frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from rgbt_tracker_ros.data.labels.label_files import Labels
from rgbt_tracker_ros.rig.pairs import NANOSECONDS, nanoseconds
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import CAMERAS

_LONE_TOLERANCE = NANOSECONDS // 50  # where one image gives no period to go by


@dataclass(frozen=True, eq=False)
class Timeline:
    """When things happened, in nanoseconds.

    times, stamps, arrivals: (frames,) on the reference camera's clock, as in the header, and as received.
    images: for each camera in use, (frames,) the number of its image of that moment, or -1.
    image_stamps, image_arrivals: for each recorded camera, the header stamp of every image, and its time of receipt.
    thermal_offset: seconds from thermal stamps to RGB stamps.
    """

    times: np.ndarray
    stamps: np.ndarray
    arrivals: np.ndarray
    images: Mapping[str, np.ndarray]
    image_stamps: Mapping[str, np.ndarray]
    image_arrivals: Mapping[str, np.ndarray]
    thermal_offset: float = 0.0


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """boxes: for each labelled camera, (frames, 4) in `Box` coordinates. NaN is no label; no size is no target.

    outlines: (frames, 4, 2), for the cameras whose labels are quadrilaterals.
    attributes: (frames,) bool for each attribute.
    model: the one that made the labels; empty unless they say that they are model-labelled.
    """

    boxes: Mapping[str, np.ndarray]
    outlines: Mapping[str, np.ndarray] = field(default_factory=dict)
    attributes: Mapping[str, np.ndarray] = field(default_factory=dict)
    model: str = ""

    def __len__(self) -> int:
        return len(next(iter(self.boxes.values())))

    def of(self, camera: str = "rgb") -> np.ndarray:
        """That camera's boxes, or the other's if it has none of its own."""
        return self.boxes[camera if camera in self.boxes else next(iter(self.boxes))]

    def box(self, frame: int, camera: str = "rgb") -> Box | None:
        values = self.of(camera)[frame]
        return Box(*values) if present(values) else None

    def first_box(self, camera: str = "rgb") -> tuple[int, Box]:
        """The first frame that shows the target, and its box."""
        for frame in np.flatnonzero(present(self.of(camera))):
            return int(frame), Box(*self.of(camera)[frame])
        raise ValueError("no frame has a label that shows the target")


def present(boxes: np.ndarray) -> np.ndarray:
    """Which of (..., 4) boxes show a target."""
    return np.isfinite(boxes).all(axis=-1) & (boxes[..., 2] > 0) & (boxes[..., 3] > 0)


def place_labels(sets: Sequence[Labels], timeline: Timeline, reference: str | None = None) -> GroundTruth:
    """Labels that name no camera are those of `reference`, or else of the first camera whose count they match."""
    boxes, outlines = {}, {}
    for labels in sets:
        camera = labels.camera or _camera_of(labels, timeline, reference)
        rows = label_rows(labels, timeline, camera) if timeline.images else _rows_without_images(labels, sets[0])
        boxes[camera] = take(labels.boxes, rows)
        if labels.outlines is not None:
            outlines[camera] = take(labels.outlines, rows)
    model = next((labels.model for labels in sets if labels.model), "")
    return GroundTruth({camera: boxes[camera] for camera in CAMERAS if camera in boxes}, outlines, model=model)


def label_rows(labels: Labels, timeline: Timeline, camera: str) -> np.ndarray:
    """(frames,) the row of `labels` for each frame, or -1."""
    if camera not in timeline.image_stamps:
        camera = next(iter(timeline.images))
    stamps, frames = timeline.image_stamps[camera], len(timeline.times)
    numbered_throughout = labels.frames is not None and len(labels.frames) == frames
    if labels.stamps is not None and not numbered_throughout:
        rows = nearest(labels.stamps, stamps, half_period(stamps))
        if (rows < 0).all():
            raise ValueError(
                f"{labels.source} has stamps from {_span(labels.stamps)}, and none is that of a {camera} image, "
                f"which are from {_span(stamps)}"
            )
    elif len(labels.boxes) == frames != len(stamps) and labels.step == 1:
        return _rows_by_number(labels, frames, "frames")
    else:
        rows = _rows_by_number(labels, len(stamps), f"{camera} images")
    if camera in timeline.images:
        return take(rows, timeline.images[camera], -1)
    shown = next(iter(timeline.images))  # a hidden camera's labels apply to the other's images of the same moment
    moved = stamps + nanoseconds(timeline.thermal_offset) * (1 if camera == "thermal" else -1)
    others = timeline.image_stamps[shown]
    images = nearest(moved, others, min(half_period(stamps), half_period(others)))
    return take(take(rows, images, -1), timeline.images[shown], -1)


def nearest(times: np.ndarray, queries: np.ndarray, tolerance: float) -> np.ndarray:
    """For each query, the index of the nearest of `times`, or -1 if that is further than `tolerance`."""
    if not len(times):
        return np.full(len(queries), -1)
    order = np.argsort(times, kind="stable")
    after = np.searchsorted(times[order], queries)
    before, after = order[(after - 1).clip(0)], order[after.clip(max=len(times) - 1)]
    best = np.where(np.abs(times[before] - queries) < np.abs(times[after] - queries), before, after)
    return np.where(np.abs(times[best] - queries) <= tolerance, best, -1)


def half_period(stamps: np.ndarray) -> float:
    steps = np.diff(stamps)
    return float(np.median(steps[steps > 0])) / 2 if (steps > 0).any() else _LONE_TOLERANCE


def take(values: np.ndarray, rows: np.ndarray, missing: float = np.nan) -> np.ndarray:
    """`values[rows]`, with `missing` where a row is -1."""
    return np.concatenate([values, np.full((1, *values.shape[1:]), missing, values.dtype)])[rows]


def _camera_of(labels: Labels, timeline: Timeline, reference: str | None) -> str:
    matching = [camera for camera, stamps in timeline.image_stamps.items() if len(stamps) == len(labels.boxes)]
    return reference or next(iter(matching or timeline.image_stamps), "rgb")


def _rows_by_number(labels: Labels, count: int, what: str) -> np.ndarray:
    numbers = labels.frames
    if numbers is None:
        numbers = np.arange(len(labels.boxes)) * labels.step
        if len(numbers) not in (count // labels.step, -(-count // labels.step)):
            sparse = f", one for every {labels.step} frames" if labels.step > 1 else ""
            raise ValueError(f"{labels.source} has {len(numbers)} boxes{sparse}, but there are {count} {what}")
    elif numbers.min() >= 1 and numbers.max() == count:
        numbers = numbers - 1
    elif numbers.max() >= count:
        raise ValueError(f"{labels.source} names frame {numbers.max()}, but there are {count} {what}")
    elif numbers.min() == 1:
        raise ValueError(
            f"{labels.source} names frames 1 to {numbers.max()} of {count}, so they may count from 0 or from 1: "
            f"add a row, with or without a box, for frame 0 or for frame {count}"
        )
    rows = np.full(count, -1)
    rows[numbers] = np.arange(len(numbers))
    return rows


def _rows_without_images(labels: Labels, first: Labels) -> np.ndarray:
    if len(labels.boxes) != len(first.boxes):
        raise ValueError(f"{labels.source} has {len(labels.boxes)} boxes, but {first.source} has {len(first.boxes)}")
    if labels.frames is not None or labels.stamps is not None:
        raise ValueError(f"{labels.source} names frames or stamps, but there are no images to match them to")
    return _rows_by_number(labels, (len(labels.boxes) - 1) * labels.step + 1, "frames")


def _span(stamps: np.ndarray) -> str:
    return f"{stamps.min() / NANOSECONDS:.3f} to {stamps.max() / NANOSECONDS:.3f} s"
