"""One camera's images as a folder of files, one a frame."""

import io
import re
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from rgbt_tracker_ros.rig.decoding import stored_size

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp")
_NUMBER = re.compile(r"(\d+)(?:\.(\d+))?")


def list_frames(folder: Path) -> list[Path]:
    """The numbered images in a folder, by number. Those named unlike most, as a copy or a preview is, are strays."""
    groups: dict[str, list[Path]] = {}
    for path in folder.iterdir():
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".") and _NUMBER.search(path.stem):
            groups.setdefault(_NUMBER.sub("#", path.stem.lower()), []).append(path)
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
    return tuple((int(whole), decimals) for whole, decimals in _NUMBER.findall(path.stem))


def read_image(path: Path, flags: int = cv2.IMREAD_UNCHANGED) -> np.ndarray:
    """As OpenCV loads it. One beyond the limit of size is refused from its header."""
    data = path.read_bytes()
    stored_size(io.BytesIO(data), str(path))
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise ValueError(f"{path} is not a readable image")
    return pixels


class FrameFolder:
    def __init__(self, paths: list[Path]) -> None:
        self.files = paths

    def __len__(self) -> int:
        return len(self.files)

    def reader(self) -> Callable[[int], np.ndarray]:
        return lambda index: read_image(self.files[index])

    def numbers(self) -> np.ndarray | None:
        """The number that counts the frames in their names: the first that changes, if it alone tells them apart."""
        for column in zip(*map(_numbers, self.files), strict=True):
            values = np.array([float(f"{whole}.{decimals}") for whole, decimals in column])
            if len(values) == 1 or np.ptp(values):
                return values if (np.diff(values) > 0).all() else None
        return None
