"""The target as one camera sees it: its crops, its remembered look and the camera's health."""

import math
from functools import cached_property

import cv2
import numpy as np

from rgbt_tracker_ros.tracking import crop, health, size
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.contrast import Contrast
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.histogram import Histograms, bin_indices
from rgbt_tracker_ros.tracking.region import Region

_NOISE_REACH = 16
# Darkness, glare, smoke and thermal crossover all leave the target less than this share of its contrast.
_FADED = 0.3
_SLOW_RATE = 0.03
_HISTOGRAM_RATE = 0.08  # on every other frame
_SILHOUETTE = (8, 8)  # Too coarse to show limbs.
# Correlations from no evidence to full evidence.
_SAME_EDGES, _SAME_SILHOUETTE = (0.85, 0.95), (0.7, 0.85)


class Shot:
    """One camera's image in a frame, addressed in box coordinates."""

    def __init__(self, frame: Frame, camera: str, image: np.ndarray, offset: np.ndarray) -> None:
        """`offset`: where this camera sees the target, less where the reference does, in pixels."""
        self.offset, self._full_shape = offset, image.shape
        self.image, top = health.picture_rows(image)
        self._to_camera = self._to_full_image = frame.reference_to(camera)
        if top:
            raise_rows = np.array([[1.0, 0, 0], [0, 1, -top], [0, 0, 1]])
            self._to_camera = raise_rows if self._to_camera is None else raise_rows @ self._to_camera

    def sample(self, centre: np.ndarray, extent: np.ndarray, pixels: int) -> np.ndarray:
        (x, y), (width, height) = (centre + self.offset).tolist(), extent.tolist()
        return crop.sample(self.image, (x, y), (width, height), pixels, self._to_camera)

    def locate(self, centre: np.ndarray) -> tuple[float, float, float]:
        """A point in this image's pixels, and how many of them a unit of box coordinates covers there."""
        x, y = (centre + self.offset).tolist()
        if self._to_camera is None:
            return x, y, 1.0
        x, y, jacobian = crop.project(self._to_camera, (x, y))
        return x, y, math.sqrt(abs(jacobian[0, 0] * jacobian[1, 1] - jacobian[0, 1] * jacobian[1, 0]))

    @cached_property
    def bounds(self) -> Box:
        """What the image covers."""
        whole = Box(0, 0, self._full_shape[1], self._full_shape[0])
        if self._to_full_image is None:
            return whole
        return crop.project_box(np.linalg.inv(self._to_full_image), whole)

    def visible_share(self, centre: np.ndarray, extent: np.ndarray) -> float:
        """How much of a box lies in the image."""
        x, y, scale = self.locate(centre)
        share = 1.0
        for middle, side, length in zip((x, y), (extent * scale).tolist(), self.image.shape[1::-1], strict=True):
            share *= max(min(middle + side / 2, length) - max(middle - side / 2, 0), 0) / (min(side, length) or 1)
        return share


class Glimpse:
    """One camera's crop of a search region."""

    def __init__(self, raw: np.ndarray, contrast: Contrast, region: Region) -> None:
        self._raw, self._region = raw, region
        self.crop = contrast.apply(raw)
        self._gain = contrast.spread
        self.displacement = np.zeros(2)

    @cached_property
    def bins(self) -> np.ndarray:
        return bin_indices(self._raw, self.crop, self._region.cells)

    def focus(self, displacement: np.ndarray) -> None:
        """Describe what lies `displacement` cells from the centre: `patch`, `layout` and `contrast`."""
        pixels = len(self.crop)
        stride = pixels / self._region.cells
        step_x, step_y = (self._region.target * (stride * size.CONTEXT / size.PATCH)).tolist()
        x, y = ((pixels - 1) / 2 + displacement * stride).tolist()
        middle = (size.PATCH - 1) / 2
        matrix = np.array([[step_x, 0, x - step_x * middle], [0, step_y, y - step_y * middle]])
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        patch = cv2.warpAffine(self.crop, matrix, (size.PATCH,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        self.displacement, self.patch = displacement, crop.grey(patch)
        self.layout = size.describe(self.patch)
        self.contrast = float(cv2.meanStdDev(self.patch)[1][0, 0]) * self._gain


class View:
    """What is remembered of one camera between frames."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self._contrast = Contrast()
        self._repeats = health.RepeatDetector()
        self._stamp: float | None = None
        self.parallax = np.zeros(2)  # In target sizes, as it grows when the target nears.
        self.typical_contrast = 0.0
        self._lessons = 0

    @property
    def has_changed(self) -> bool:
        return self._repeats.has_changed

    def is_resent(self, stamp: float | None) -> bool:
        """Whether this is the last image again, as a slow camera's is beside a fast one's."""
        resent, self._stamp = stamp is not None and stamp == self._stamp, stamp
        return resent

    def is_frozen(self, shot: Shot, centre: np.ndarray, extent: np.ndarray) -> bool:
        x, y, scale = shot.locate(centre)
        return self._repeats.is_repeat(shot.image, x, y, scale * float(max(extent)))

    def is_impaired(self, shot: Shot, glimpse: Glimpse, centre: np.ndarray) -> bool:
        if glimpse.contrast <= _FADED * self.typical_contrast + 1e-9:
            return True
        x, y, _ = shot.locate(centre)
        return health.is_noise(shot.image[health.window(shot.image, x, y, _NOISE_REACH)])

    def continuity(self, glimpse: Glimpse) -> float:
        """0 to 1: how surely this is the target in a new pose, as in another phase of a walk.

        A pose changes the edges gradually and keeps the silhouette. A sudden occluder fails the first test,
        and a slow one the second.
        """
        gradual = _ramp(float(self._last_edges @ glimpse.layout[0]), *_SAME_EDGES)
        if not gradual:
            return 0.0
        now, usual = (
            cv2.resize(each, _SILHOUETTE, interpolation=cv2.INTER_AREA) for each in (glimpse.patch, self.template)
        )
        return gradual * _ramp(float(cv2.matchTemplate(now, usual, cv2.TM_CCOEFF_NORMED)[0, 0]), *_SAME_SILHOUETTE)

    def glimpse(self, shot: Shot, centre: np.ndarray, extent: np.ndarray, pixels: int) -> Glimpse:
        return Glimpse(shot.sample(centre, extent * self._region.padding, pixels), self._contrast, self._region)

    def start(self, glimpse: Glimpse) -> None:
        self.edges = size.EdgeLayout(glimpse.layout)
        self._last_edges = glimpse.layout[0]
        self.template = glimpse.patch.copy()
        self.typical_contrast = glimpse.contrast
        self.histograms = Histograms(self._region, glimpse.crop.ndim == 3)
        self.histograms.learn(glimpse.bins, glimpse.displacement, 1.0)

    def learn(self, glimpse: Glimpse, step: np.ndarray, histograms: bool) -> None:
        self.edges.learn(glimpse.layout, step)
        self._last_edges = glimpse.layout[0]
        cv2.accumulateWeighted(glimpse.patch, self.template, _SLOW_RATE)
        self.typical_contrast += _SLOW_RATE * (glimpse.contrast - self.typical_contrast)
        self._lessons += 1
        if histograms and self._lessons % 2:
            self.histograms.learn(glimpse.bins, glimpse.displacement, _HISTOGRAM_RATE)


def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0.0), 1.0)
