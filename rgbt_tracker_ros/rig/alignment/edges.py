"""What RGB and thermal pictures share: where edges lie and which way they run, whichever side is brighter."""

import cv2
import numpy as np

_BORDER = 2  # per cent of each side: cameras and rectifiers leave frames and telemetry there
_FROM_OPENCV = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])  # whose first pixel's centre is (0, 0)
_TO_OPENCV = np.linalg.inv(_FROM_OPENCV)


def edge_field(image: np.ndarray) -> np.ndarray:
    """(2, H, W): the cosine and sine of twice the gradient's angle, faded where the edge is faint."""
    smooth = cv2.GaussianBlur(image, (5, 5), 0.7)
    across, down = cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
    across_squared, down_squared = across * across, down * down
    energy = across_squared + down_squared
    energy += float(np.sqrt(energy[::3, ::3]).mean()) ** 2 + 1e-12
    field = np.stack([across_squared - down_squared, 2 * across * down]) / energy
    for channel in field:  # a region's prevailing direction says little about position
        channel -= cv2.blur(channel, (11, 11))
    return field


def scaling(across: float, down: float) -> np.ndarray:
    return np.diag([across, down, 1.0])


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def transformed(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points (N, 2) through a homography."""
    return cv2.perspectiveTransform(points[None].astype(np.float64), matrix)[0]


def size_of(image: np.ndarray) -> tuple[int, int]:
    return image.shape[1], image.shape[0]


def magnification(matrix: np.ndarray, size: tuple[int, int]) -> float:
    """How much a homography enlarges the middle of an image of `size`."""
    middle, right, below = transformed(matrix, np.array(size) / 2 + np.array([[0, 0], [1, 0], [0, 1]]))
    return float(abs(np.linalg.det([right - middle, below - middle])) ** 0.5)


def shrunk(image: np.ndarray, factor: float) -> tuple[np.ndarray, np.ndarray]:
    """The image as float32, reduced by about `factor` if that is under 1, and the matrix to its new pixels."""
    width, height = size_of(image)
    size = (max(round(width * min(factor, 1)), 2), max(round(height * min(factor, 1)), 2))
    small: np.ndarray = image.astype(np.float32)
    while small.shape[1] >= 2 * size[0] and not (small.shape[0] % 2 or small.shape[1] % 2):  # halving is much faster
        small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, size, interpolation=cv2.INTER_AREA), scaling(size[0] / width, size[1] / height)


def warped(image: np.ndarray, to_grid: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The image on a grid of `size`, through a homography in `Box` coordinates. Its border is repeated outside."""
    matrix = _TO_OPENCV @ to_grid @ _FROM_OPENCV
    return cv2.warpPerspective(image, matrix, size, flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def coverage(image_size: tuple[int, int], to_grid: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(H, W) float32: 1 where the grid shows the inside of an image of `image_size`, 0 elsewhere."""
    inside = np.zeros((100, 100), np.float32)
    inside[_BORDER:-_BORDER, _BORDER:-_BORDER] = 1
    return warped(inside, to_grid @ scaling(image_size[0] / 100, image_size[1] / 100), size)
