"""Cutting a region out of an image, at a cost that follows the crop and not the image."""

import math

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box

Pair = tuple[float, float]

# Past this many image pixels per crop pixel, bilinear sampling would skip some.
_ALIASING_STEP = 2.0


def sample(image: np.ndarray, centre: Pair, size: Pair, pixels: int, to_camera: np.ndarray | None = None) -> np.ndarray:
    """The region of `size` (width, height) around `centre`, as (pixels, pixels) float32 or (pixels, pixels, 3) uint8.

    `centre` and `size` are in `Box` coordinates; `to_camera` (3, 3) maps those to the image's, where they differ.
    The image's edge is repeated outside it.
    """
    step_x, step_y = size[0] / pixels, size[1] / pixels
    x, y = centre
    if to_camera is None:
        a, b, c, d = step_x, 0.0, 0.0, step_y
    else:
        x, y, jacobian = project(to_camera, centre)
        (a, b), (c, d) = (jacobian * (step_x, step_y)).tolist()

    # Slicing first keeps OpenCV from copying the whole of a strided view.
    left, right = _span(x, (abs(a) + abs(b)) * pixels / 2, image.shape[1])
    top, bottom = _span(y, (abs(c) + abs(d)) * pixels / 2, image.shape[0])
    region = image[top:bottom, left:right]
    reversed_channels = region.ndim == 3 and region.strides[2] < 0
    if reversed_channels:
        region = region[..., ::-1]

    coarse = abs(a * d - b * c) > _ALIASING_STEP**2
    if coarse:
        a, b, c, d = a / 2, b / 2, c / 2, d / 2
    elif region.ndim == 2:
        region = region.astype(np.float32)  # Integers would round away faint thermal detail.
    side = 2 * pixels if coarse else pixels
    middle = (side - 1) / 2
    matrix = np.array([[a, b, x - left - 0.5 - (a + b) * middle], [c, d, y - top - 0.5 - (c + d) * middle]])
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if coarse else cv2.INTER_LINEAR)
    crop = cv2.warpAffine(region, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    if coarse:
        crop = cv2.resize(crop if crop.ndim == 3 else crop.astype(np.float32), None, None, 0.5, 0.5, cv2.INTER_AREA)
    return cv2.cvtColor(crop, cv2.COLOR_BGR2RGB) if reversed_channels else crop


def project(homography: np.ndarray, point: Pair) -> tuple[float, float, np.ndarray]:
    """Where a homography takes a point, and its (2, 2) derivative there."""
    x, y, depth = (homography @ (point[0], point[1], 1.0)).tolist()
    depth = depth or 1e-12
    x, y = x / depth, y / depth
    return x, y, (homography[:2, :2] - np.outer((x, y), homography[2, :2])) / depth


def project_box(homography: np.ndarray, box: Box) -> Box:
    """The upright box around where a homography takes a box's corners."""
    return Box.around(cv2.perspectiveTransform(np.array([box.corners]), homography)[0])


def _span(middle: float, reach: float, length: int) -> tuple[int, int]:
    first = min(max(math.floor(middle - reach) - 1, 0), length - 1)
    return first, min(max(math.ceil(middle + reach) + 1, first + 1), length)


def grey(crop: np.ndarray) -> np.ndarray:
    """A crop of either camera with one channel."""
    return crop if crop.ndim == 2 else cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)
