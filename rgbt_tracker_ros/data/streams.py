"""One camera's images on disk: a folder of frames, or a video."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from rgbt_tracker_ros.rig.decoding import convert

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp")
VIDEO_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".m4v", ".webm", ".mpg", ".mpeg", ".wmv")
_MONO = {"uint8": "mono8", "uint16": "mono16", "int16": "16SC1", "float32": "32FC1", "float64": "64FC1"}
_GREY_SPREAD = 8  # between the channels of a pixel
_NUMBER = re.compile(r"\d+")

Reader = Callable[[int], np.ndarray]


def list_frames(folder: Path) -> list[Path]:
    """The numbered images in a folder, by number. Those named unlike most, as a copy or a preview is, are strays."""
    groups: dict[str, list[Path]] = {}
    for path in folder.iterdir():
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".") and _NUMBER.search(path.stem):
            pattern = re.sub(r"\d+(\.\d+)?", "#", path.stem.lower())
            groups.setdefault(pattern, []).append(path)
    if not groups:
        return []
    frames, *others = sorted(groups.values(), key=len, reverse=True)
    if others and len(others[0]) == len(frames):
        raise ValueError(
            f"{folder} holds two series of images, like {min(frames).name} and {min(others[0]).name}: "
            "give each camera its own folder, named visible or infrared"
        )
    suffixes = [path.suffix.lower() for path in frames]
    usual = max(sorted(set(suffixes)), key=suffixes.count)
    by_number = {_numbers(path): path for path in sorted(frames, key=lambda path: path.suffix.lower() == usual)}
    return [by_number[number] for number in sorted(by_number)]


def _numbers(path: Path) -> tuple[tuple[int, str], ...]:
    """Whole part and decimals, since stamps are common names and 1.5 comes after 1.25."""
    return tuple((int(whole), decimals) for whole, decimals in re.findall(r"(\d+)(?:\.(\d+))?", path.stem))


class FrameFiles:
    """Images in files, one a frame."""

    rate = None

    def __init__(self, paths: list[Path]) -> None:
        self.files = paths

    def __len__(self) -> int:
        return len(self.files)

    def reader(self) -> Reader:
        return self._read

    def _read(self, index: int) -> np.ndarray:
        data = np.fromfile(self.files[index], np.uint8)
        try:
            pixels = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
        except cv2.error:
            pixels = None
        if pixels is None:
            raise ValueError(f"{self.files[index]} is not a readable image")
        return pixels


class Video:
    """Images in a video."""

    def __init__(self, path: Path) -> None:
        self.files = [path]

    @cached_property
    def rate(self) -> float | None:
        rate = self._open().get(cv2.CAP_PROP_FPS)
        return rate if 0 < rate < 1000 else None

    @cached_property
    def _count(self) -> int:
        """Counted, because the header's figure is only an estimate."""
        capture, count = self._open(), 0
        while capture.grab():
            count += 1
        return count

    def __len__(self) -> int:
        return self._count

    def reader(self) -> Reader:
        """Quick for rising indices. The file stays open for as long as the reader lives."""
        capture, position = None, 0

        def read(index: int) -> np.ndarray:
            nonlocal capture, position
            if capture is None or index < position - 1:
                capture, position = self._open(), 0
                if index and capture.set(cv2.CAP_PROP_POS_FRAMES, index):
                    position = index
            while position <= index and capture.grab():
                position += 1
            found, pixels = capture.retrieve()
            if not found or position != index + 1:
                raise ValueError(f"frame {index} of {self.files[0]} cannot be read")
            return pixels

        return read

    def _open(self) -> cv2.VideoCapture:
        capture = cv2.VideoCapture(str(self.files[0].resolve()))
        if not capture.isOpened():
            raise ValueError(f"{self.files[0]} is not a video that OpenCV can read")
        return capture


Stream = FrameFiles | Video


def for_camera(pixels: np.ndarray, camera: str) -> np.ndarray:
    """An image as OpenCV loads it, in the form that `Frame` takes."""
    if pixels.ndim == 2:
        return convert(pixels, _MONO.get(pixels.dtype.name, pixels.dtype.name), camera)
    return convert(pixels, f"{'bgra' if pixels.shape[2] == 4 else 'bgr'}{8 * pixels.itemsize}", camera)


def guess_camera(stream: Stream) -> str:
    """Thermal if the first image is grey, else RGB."""
    pixels = stream.reader()(0)
    return "thermal" if is_grey(pixels) else "rgb"


def is_grey(pixels: np.ndarray) -> bool:
    """Whether no pixel has more colour than compression can give it. A black picture is the night's, not grey."""
    return pixels.ndim == 2 or bool(pixels.any() and np.ptp(pixels[..., :3], axis=2).max() <= _GREY_SPREAD)
