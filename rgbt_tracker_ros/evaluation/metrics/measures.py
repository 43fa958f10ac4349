"""Boxes against labels, frame by frame, and the precision and success curves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from rgbt_tracker_ros.data.labels.ground_truth import GroundTruth, present
from rgbt_tracker_ros.data.labels.label_files import outlines_of
from rgbt_tracker_ros.evaluation.protocol import Rules
from rgbt_tracker_ros.evaluation.runner.trajectory import Event, Run, last_where

OVERLAPS = np.linspace(0, 1, 21)
NORMALISED_ERRORS = np.arange(51) / 100


def error_thresholds(rules: Rules) -> np.ndarray:
    return np.arange(51) / (2 if rules.pixels < 20 else 1)


def overlaps(boxes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Intersection over union of (N, 4) and (N, 4); 0 where either is no box."""
    span = np.minimum(boxes[:, :2] + boxes[:, 2:], labels[:, :2] + labels[:, 2:]) - np.maximum(boxes, labels)[:, :2]
    shared, both = span.clip(0).prod(axis=1), present(boxes) & present(labels)
    union = boxes[:, 2:].prod(axis=1) + labels[:, 2:].prod(axis=1) - shared
    return np.divide(shared, union, out=np.zeros(len(boxes)), where=both).clip(0, 1)


def compare(run: Run, truth: GroundTruth, rules: Rules, origin: int = 0) -> None:
    """Fill in the run's overlap and errors. Where both cameras have labels, the better counts, frame by frame."""
    boxes, started = run.boxes.round() if rules.rounds else run.boxes.copy(), run.events == Event.START
    if rules.first_frame == "truth":
        boxes[started] = truth.of()[started]
    if rules.holds:
        boxes = boxes[last_where(present(boxes)).clip(0)]
    scored = run.covered & ~(started & (rules.first_frame == "unscored"))
    for labels in truth.boxes.values():
        offset = boxes[:, :2] + boxes[:, 2:] / 2 - labels[:, :2] - labels[:, 2:] / 2
        both = present(boxes) & present(labels)
        offset[np.isnan(offset).any(axis=1) if rules.absent == "plain" else ~both] = np.inf
        overlap, error = overlaps(boxes, labels), np.hypot(*offset.T)
        normalised = np.hypot(*(offset / np.where(both[:, None], labels[:, 2:], 1)).T)
        if rules.absent == "void":
            void = (labels + np.array([origin, origin, 0, 0]) <= 0).any(axis=1)
            overlap[void] = error[void] = normalised[void] = 0
        counted = scored & (present(labels) if rules.absent == "unscored" else ~np.isnan(labels).any(axis=1))
        np.fmax(run.overlap, overlap, out=run.overlap, where=counted)
        np.fmin(run.error, error, out=run.error, where=counted)
        np.fmin(run.normalised_error, normalised, out=run.normalised_error, where=counted)


def with_inclusive_corners(run: Run, truth: GroundTruth, rules: Rules) -> Run:
    """The run against labels one pixel wider and taller, as the PyPI package rgbt reads GTOT's by default."""
    blank = Run.empty(len(truth))
    again = replace(run, overlap=blank.overlap, error=blank.error, normalised_error=blank.normalised_error)
    compare(again, GroundTruth({name: boxes + np.array([0, 0, 1, 1]) for name, boxes in truth.boxes.items()}), rules)
    return again


def bounded_overlaps(
    boxes: np.ndarray,
    truth: GroundTruth,
    size: tuple[int, int] | None,
    first: int = 0,
    outlines: np.ndarray | None = None,
) -> np.ndarray:
    """VOT's overlap from frame `first` on: of the polygons, inside the image. NaN where no label shows the target."""
    best = np.full(len(boxes), np.nan)
    shapes = outlines_of(boxes) if outlines is None else outlines
    for camera, all_labels in truth.boxes.items():
        rows = slice(first, first + len(boxes))
        labels = truth.outlines[camera][rows] if camera in truth.outlines else outlines_of(all_labels[rows])
        for row in np.flatnonzero(present(all_labels[rows])):
            overlap = _polygon_overlap(shapes[row], labels[row], size) if present(boxes[row]) else 0.0
            best[row] = np.fmax(best[row], overlap)
    return best


def _polygon_overlap(first: np.ndarray, second: np.ndarray, size: tuple[int, int] | None) -> float:
    if size:
        image = outlines_of(np.array([[0.0, 0.0, *size]]))[0]
        first, second = _clipped(first, image), _clipped(second, image)
    shared = _area(_clipped(first, second)) if _area(second) else 0.0
    return min(shared / (_area(first) + _area(second) - shared), 1.0) if shared else 0.0


def _area(polygon: np.ndarray) -> float:
    return abs(cv2.contourArea(polygon.astype(np.float32))) if len(polygon) > 2 else 0.0


def _clipped(polygon: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The part of a polygon inside a convex window. OpenCV's intersectConvexConvex fails on edges that coincide."""
    if cv2.contourArea(window.astype(np.float32), oriented=True) < 0:
        window = window[::-1]
    for start, end in zip(window, np.roll(window, -1, axis=0), strict=True):
        depth = (polygon - start) @ np.array([start[1] - end[1], end[0] - start[0]])
        if (depth >= 0).all():
            continue
        kept = []
        for here in range(len(polygon)):
            before = here - 1
            if (depth[before] >= 0) != (depth[here] >= 0):
                share = depth[before] / (depth[before] - depth[here])
                kept.append(polygon[before] + share * (polygon[here] - polygon[before]))
            if depth[here] >= 0:
                kept.append(polygon[here])
        polygon = np.array(kept).reshape(-1, 2)
    return polygon


@dataclass(frozen=True, eq=False)
class Curves:
    """The share of `frames` that pass each threshold."""

    success: np.ndarray
    precision: np.ndarray
    normalised_precision: np.ndarray
    frames: int

    def figures(self, rules: Rules) -> dict[str, float]:
        """In percent."""
        success = (self.success[1:] + self.success[:-1]) / 2 if rules.trapezoid else self.success
        normalised = self.normalised_precision
        at = rules.normalised_at
        return {
            "success": 100 * float(success.mean()),
            "precision": 100 * float(np.interp(rules.pixels, error_thresholds(rules), self.precision)),
            "normalised_precision": 100
            * float(np.interp(at, NORMALISED_ERRORS, normalised) if at else normalised.mean()),
        }


def curves_of(run: Run, rules: Rules, frames: np.ndarray | None = None) -> Curves | None:
    """Of the scored frames, or those of them that `frames` selects. None if there are none."""
    chosen = ~np.isnan(run.overlap) & (True if frames is None else frames)
    if not (count := int(chosen.sum())):
        return None
    return Curves(
        1 - np.searchsorted(np.sort(run.overlap[chosen]), OVERLAPS, "right") / count,
        np.searchsorted(np.sort(run.error[chosen]), error_thresholds(rules), "left" if rules.strict else "right")
        / count,
        np.searchsorted(np.sort(run.normalised_error[chosen]), NORMALISED_ERRORS, "right") / count,
        count,
    )


def mean_curves(curves: Sequence[Curves | None], pooled: bool = False) -> Curves | None:
    known = [each for each in curves if each]
    if not known:
        return None
    weights = [each.frames if pooled else 1 for each in known]
    return Curves(
        np.average([each.success for each in known], axis=0, weights=weights),
        np.average([each.precision for each in known], axis=0, weights=weights),
        np.average([each.normalised_precision for each in known], axis=0, weights=weights),
        sum(each.frames for each in known),
    )
