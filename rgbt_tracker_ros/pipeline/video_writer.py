"""Overlay pictures as a video file."""

from pathlib import Path

import cv2
import numpy as np

_MAX_SIDE = 4096  # of MPEG-4, with a margin


class VideoFile:
    """A context manager. The first picture sets the size; later ones are fitted into it."""

    def __init__(self, path: Path, rate: float) -> None:
        self._path, self._rate = path, min(max(round(rate, 2), 1.0), 240.0)
        self._writer: cv2.VideoWriter | None = None
        self._size = (0, 0)

    def __enter__(self) -> "VideoFile":
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer is not None:
            self._writer.release()

    def write(self, picture: np.ndarray) -> None:
        """`picture` is (H, W, 3) uint8 BGR."""
        height, width = picture.shape[:2]
        if self._writer is None:
            shrink = min(_MAX_SIDE / max(width, height), 1.0)
            self._size = (max(round(width * shrink / 2), 1) * 2, max(round(height * shrink / 2), 1) * 2)
            self._writer = cv2.VideoWriter(str(self._path), cv2.VideoWriter.fourcc(*"mp4v"), self._rate, self._size)
            if not self._writer.isOpened():
                raise OSError(f"OpenCV cannot write the video {self._path}")
        if (width, height) != self._size:
            scale = min(self._size[0] / width, self._size[1] / height)
            picture = cv2.warpAffine(picture, np.array([[scale, 0, 0], [0, scale, 0]]), self._size)
        self._writer.write(picture)
