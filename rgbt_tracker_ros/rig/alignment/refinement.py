"""Newton's method on the correlation of the two cameras' edges, and how far its result can be trusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from rgbt_tracker_ros.rig.alignment.edges import (
    coverage,
    edge_field,
    magnification,
    scaling,
    shrunk,
    size_of,
    transformed,
    warped,
)

_TILES = (32, 24)  # the warp is taken as a plain shift within each
_BLOCK = 4  # tiles to the side of a block; blocks count as independent evidence
_MAX_STEPS = 8
# Scale, roll and two shifts, as changes to the first 8 entries of a homography.
_SIMILARITY = np.array([[1, 0, 0, 0, 1, 0, 0, 0], [0, -1, 0, 1, 0, 0, 0, 0], np.eye(8)[2], np.eye(8)[5]]).T


class Overlap:
    """A grid of about `pixels` across, over the part of the thermal view that the RGB camera sees too."""

    def __init__(
        self, thermal_to_rgb: np.ndarray, rgb_size: tuple[int, int], thermal_size: tuple[int, int], pixels: int
    ) -> None:
        corners = transformed(np.linalg.inv(thermal_to_rgb), np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * rgb_size)
        low, high = np.clip([corners.min(0), corners.max(0)], 0, thermal_size)
        extent = np.maximum(high - low, 8)
        zoom = min(pixels / extent.max(), 2.0)  # enlarging the thermal picture further shows nothing new
        self.size = (max(round(extent[0] * zoom), _TILES[0]), max(round(extent[1] * zoom), _TILES[1]))
        self.from_thermal = scaling(zoom, zoom) @ np.array([[1, 0, -low[0]], [0, 1, -low[1]], [0, 0, 1]])
        self.from_rgb = self.from_thermal @ np.linalg.inv(thermal_to_rgb)
        self.zooms = {"thermal": zoom, "rgb": zoom / max(magnification(thermal_to_rgb, thermal_size), 1e-3)}
        self._sizes = rgb_size, thermal_size

    @property
    def thermal_to_rgb(self) -> np.ndarray:
        return np.linalg.inv(self.from_rgb) @ self.from_thermal

    def cover(self) -> np.ndarray:
        """(H, W): 1 where both cameras see."""
        rgb_size, thermal_size = self._sizes
        return coverage(rgb_size, self.from_rgb, self.size) * coverage(thermal_size, self.from_thermal, self.size)

    def reduced(self, camera: str, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The image at about the grid's scale, ready for `edges`."""
        return shrunk(image, self.zooms[camera])

    def edges(self, camera: str, reduced: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        to_grid = self.from_rgb if camera == "rgb" else self.from_thermal
        return edge_field(warped(reduced[0], to_grid @ np.linalg.inv(reduced[1]), self.size))


@dataclass(frozen=True, eq=False)
class Fit:
    """prominence: the edges' correlation, in standard deviations of that at wrong shifts.

    uncertainty: the standard error over the shared view, as a share of its width.
    """

    thermal_to_rgb: np.ndarray
    prominence: float
    uncertainty: float


def refine(
    rgb: Sequence[np.ndarray],
    thermal: Sequence[np.ndarray],
    guess: np.ndarray,
    levels: Sequence[int],
    rigid: bool = False,
) -> Fit:
    """Improves a homography on grids of each width in `levels`. The pictures are grey, and of the same moments.

    With `rigid`, it is only shifted, turned and scaled, which weak edges cannot lead far astray.
    """
    freedom = _SIMILARITY if rigid else np.eye(8)
    for pixels in levels:
        overlap = Overlap(guess, size_of(rgb[0]), size_of(thermal[0]), pixels)
        reduced = [overlap.reduced("rgb", image) for image in rgb]
        fixed = [overlap.edges("thermal", overlap.reduced("thermal", image)) for image in thermal]
        jacobians, to_unit = _tile_geometry(overlap.size)
        for _ in range(_MAX_STEPS):
            moving, cover = [overlap.edges("rgb", image) for image in reduced], overlap.cover()
            pulls, hessian = _derivatives(fixed, moving, cover, jacobians)
            step = freedom @ np.linalg.solve(freedom.T @ hessian @ freedom, pulls.sum(0) @ freedom)
            largest = np.linalg.norm(jacobians @ step, axis=1).max()
            step /= max(1.0, largest / 1.5)  # the quadratic model holds for about a pixel
            change = np.linalg.inv(to_unit) @ (np.eye(3) + np.append(step, 0).reshape(3, 3)) @ to_unit
            overlap.from_rgb = np.linalg.inv(change) @ overlap.from_rgb
            if largest < 0.15:
                break
        guess = overlap.thermal_to_rgb
    seen = cv2.resize(cover, _TILES, interpolation=cv2.INTER_AREA).ravel() > 0.5
    if not seen.any():
        return Fit(guess, 0.0, math.inf)
    return Fit(guess, _prominence(fixed, moving, cover), _standard_error(pulls, hessian, jacobians[seen]) / pixels)


def _tile_geometry(size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Each tile's shift in pixels per unit of the 8 parameters (tiles, 2, 8), and the matrix to their coordinates."""
    reach = max(size) / 2
    to_unit = np.array([[1, 0, -size[0] / 2], [0, 1, -size[1] / 2], [0, 0, reach]]) / reach
    axes = [((np.arange(count) + 0.5) / count - 0.5) * side / reach for count, side in zip(_TILES, size, strict=True)]
    x, y = (axis.ravel() for axis in np.meshgrid(*axes))
    zero, one = np.zeros_like(x), np.ones_like(x)
    rows = [[x, y, one, zero, zero, zero, -x * x, -x * y], [zero, zero, zero, x, y, one, -x * y, -y * y]]
    return reach * np.array(rows).transpose(2, 0, 1), to_unit


def _derivatives(
    fixed: list[np.ndarray], moving: list[np.ndarray], cover: np.ndarray, jacobians: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each tile's share of the correlation's gradient (tiles, 8), and a positive definite curvature (8, 8)."""
    sums = np.zeros((6, *cover.shape), np.float32)
    for first, second in zip(fixed, moving, strict=True):
        for a, b in zip(first, second, strict=True):
            ax, ay, bx, by = (cv2.Sobel(f, -1, *d, ksize=1, scale=0.5) for f in (a, b) for d in ((1, 0), (0, 1)))
            products = ((a, bx), (a, by), (ax, bx), (ax, by), (ay, bx), (ay, by))
            for total, (one, other) in zip(sums, products, strict=True):
                cv2.accumulateProduct(one, other, total)
    tiles = np.stack([cv2.resize(total * cover, _TILES, interpolation=cv2.INTER_AREA).ravel() for total in sums], 1)
    curvature = tiles[:, 2:].reshape(-1, 2, 2)
    hessian = np.einsum("tia,tij,tjb->ab", jacobians, curvature, jacobians, optimize=True)
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    values = np.maximum(np.abs(values), 1e-3 * np.abs(values).max() + 1e-9)
    # Central differences see only part of the curvature of a field that changes from pixel to pixel.
    return np.einsum("ti,tia->ta", tiles[:, :2], jacobians), 1.2 * (vectors * values) @ vectors.T


def _standard_error(pulls: np.ndarray, hessian: np.ndarray, jacobians: np.ndarray) -> float:
    """In grid pixels, from how much the blocks of the picture disagree (the sandwich estimator)."""
    blocks = pulls.reshape(_TILES[1] // _BLOCK, _BLOCK, _TILES[0] // _BLOCK, _BLOCK, 8).sum((1, 3)).reshape(-1, 8)
    shifts = jacobians @ np.linalg.solve(hessian, blocks.T)
    return float(np.sqrt(np.square(shifts).sum((1, 2)).mean()))


def _prominence(fixed: list[np.ndarray], moving: list[np.ndarray], cover: np.ndarray) -> float:
    spectrum = np.zeros((*cover.shape, 2), np.float32)
    for pair in zip(fixed, moving, strict=True):
        first, second = (cv2.dft(cv2.merge(list(field * cover))) for field in pair)
        spectrum += cv2.mulSpectrums(first, second, 0, conjB=True)
    # Whitening keeps stairs and horizons, which match at many shifts, from drowning a true peak.
    strength = cv2.GaussianBlur(np.fft.fftshift(np.hypot(spectrum[..., 0], spectrum[..., 1])), (0, 0), 2)
    spectrum /= np.fft.ifftshift(strength + 0.3 * strength.mean() + 1e-12)[..., None]
    reach = min(24, (min(cover.shape) - 1) // 2)
    surface = np.roll(cv2.idft(spectrum)[..., 0], (reach, reach), (0, 1))[: 2 * reach + 1, : 2 * reach + 1]
    distance = np.abs(np.indices(surface.shape) - reach).max(0)
    return float(surface[distance <= 1].max() / (np.sqrt(np.square(surface[distance > 4]).mean()) + 1e-12))
