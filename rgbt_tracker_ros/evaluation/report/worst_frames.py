"""Pictures of the frames on which a tracker did worst."""

from itertools import islice

import cv2
import numpy as np

from rgbt_tracker_ros.data.labels.ground_truth import present
from rgbt_tracker_ros.evaluation.runner.label_grid import LabelGrid
from rgbt_tracker_ros.evaluation.runner.opencv_trackers import to_bgr
from rgbt_tracker_ros.evaluation.runner.outcome import WorstFrame
from rgbt_tracker_ros.evaluation.runner.trajectory import Run
from rgbt_tracker_ros.rig.framing import Framer
from rgbt_tracker_ros.tracking.frame import CAMERAS, Frame

_COUNT = 3
_SIDE = 200  # pixels of each camera's picture
_TRUTH_COLOUR, _TRACKER_COLOUR = (80, 230, 60), (220, 60, 255)  # BGR


def worst_frames(run: Run, labels: np.ndarray) -> list[int]:
    """Frames of low overlap, well apart. Of equal ones the earliest is taken, since that is where it went wrong."""
    overlap = np.where(np.isnan(run.overlap) | ~present(labels), np.inf, run.overlap)
    frames: list[int] = []
    apart = len(overlap) // (2 * _COUNT) + 1
    while len(frames) < _COUNT and np.isfinite(overlap.min()):
        frames.append(int(overlap.argmin()))
        overlap[max(frames[-1] - apart, 0) : frames[-1] + apart + 1] = np.inf
    return sorted(frames)


def worst_frame_pictures(run: Run, grid: LabelGrid) -> list[WorstFrame]:
    recording = grid.recording
    labels = grid.truth.of(recording.reference)
    wanted = worst_frames(run, labels)
    if not wanted or not recording.cameras:
        return []
    framer, pictures = Framer(recording.reference, recording.calibration), []
    for number, pair in enumerate(islice(recording.pairs(), wanted[-1] + 1)):
        if number in wanted:
            frame = framer.frame(pair)
            panels = [
                _panel(frame, c, labels[number], run.boxes[number]) for c in CAMERAS if frame.image(c) is not None
            ]
            if panels:
                _, jpeg = cv2.imencode(".jpg", np.hstack(panels), [cv2.IMWRITE_JPEG_QUALITY, 75])
                pictures.append(WorstFrame(number, jpeg.tobytes()))
    return pictures


def _panel(frame: Frame, camera: str, label: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A square around both boxes."""
    image, to_camera = frame.image(camera), frame.reference_to(camera)
    assert image is not None
    shown = [(b, colour) for b, colour in ((label, _TRUTH_COLOUR), (box, _TRACKER_COLOUR)) if present(b)]
    corners = np.array([corner for b, _ in shown for corner in (b[:2], b[:2] + b[2:])]).clip(-1e4, 1e4)
    side = max(1.6 * np.ptp(corners, axis=0).max(), 64)
    low, scale = (corners.min(axis=0) + corners.max(axis=0) - side) / 2, side / _SIDE
    to_reference = np.array([[scale, 0, low[0] + scale / 2 - 0.5], [0, scale, low[1] + scale / 2 - 0.5], [0, 0, 1]])
    warp = to_reference if to_camera is None else to_camera @ to_reference
    panel = cv2.warpPerspective(to_bgr(image), warp, (_SIDE, _SIDE), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
    for (_, colour), ends in zip(shown, ((corners - low) / scale).round().astype(int).reshape(-1, 2, 2), strict=True):
        cv2.rectangle(panel, tuple(ends[0].tolist()), tuple(ends[1].tolist()), colour, 2)
    return panel
