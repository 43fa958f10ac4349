"""A picture to check an alignment by eye."""

import cv2
import numpy as np

from rgbt_tracker_ros.rig.alignment.aligner import Alignment
from rgbt_tracker_ros.rig.alignment.edges import coverage, magnification, scaling, shrunk, size_of, warped

_WIDTH = 800
_SQUARE = 64
_EDGE_SHARE = 6  # per cent of the pixels


def check_picture(alignment: Alignment) -> np.ndarray:
    """BGR. For two moments: thermal edges on the RGB picture, beside a chequerboard of the two."""
    rgb, thermal = alignment.pairs
    moments = sorted({len(rgb) // 4, 3 * len(rgb) // 4})
    return np.vstack([_row(rgb[index], thermal[index], alignment.between) for index in moments])


def _row(rgb: np.ndarray, thermal: np.ndarray, thermal_to_rgb: np.ndarray) -> np.ndarray:
    size = (_WIDTH, round(_WIDTH * rgb.shape[0] / rgb.shape[1]))
    to_picture = scaling(size[0] / rgb.shape[1], size[1] / rgb.shape[0]) @ thermal_to_rgb
    seen = coverage(size_of(thermal), to_picture, size) > 0.5
    small, to_small = shrunk(thermal, magnification(to_picture, size_of(thermal)))
    heat = _readable(warped(small, to_picture @ np.linalg.inv(to_small), size))
    light = cv2.cvtColor(_readable(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)), cv2.COLOR_GRAY2BGR)

    smooth = cv2.GaussianBlur(heat, (0, 0), 1.5)
    slope = np.abs(cv2.Sobel(smooth, cv2.CV_32F, 1, 0)) + np.abs(cv2.Sobel(smooth, cv2.CV_32F, 0, 1))
    strong = float(np.percentile(slope[seen], 100 - _EDGE_SHARE))
    outlined = cv2.convertScaleAbs(light, alpha=0.75)
    outlined[(cv2.Canny(smooth, 0.6 * strong, strong) > 0) & seen] = (0, 255, 255)

    rows, columns = np.indices(seen.shape) // _SQUARE
    squares = ((rows + columns) % 2 == 0) & seen
    return np.hstack([outlined, np.where(squares[..., None], cv2.applyColorMap(heat, cv2.COLORMAP_INFERNO), light)])


def _readable(image: np.ndarray) -> np.ndarray:
    low, high = np.percentile(image, (0.5, 99.5))
    stretched = np.clip((image - low) * 255 / max(high - low, 1e-6), 0, 255).astype(np.uint8)
    return cv2.createCLAHE(2.0, (4, 4)).apply(stretched)
