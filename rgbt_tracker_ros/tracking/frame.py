"""What the cameras saw at one moment."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

import numpy as np

CAMERAS = ("rgb", "thermal")
MAX_IMAGE_SIDE = 8192
_THERMAL_TYPES = (np.uint8, np.uint16, np.int16, np.float32)


@dataclass(frozen=True, eq=False)
class Frame:
    """The images of one moment. It only validates: nothing is copied or converted.

    rgb: (H, W, 3) uint8 in RGB order, or None.
    thermal: (H, W) uint8, uint16, int16 or float32 (NaN allowed), or None.
    thermal_to_rgb: (3, 3) homography from thermal to RGB pixels, in `Box` coordinates.
        Without it the cameras share one pixel grid.
    rgb_stamp, thermal_stamp: seconds, on one clock.
    reference: the camera in whose pixel grid boxes are given and returned, present or not.
    scenery_shift: pixels by which the camera's own turn has moved the scenery since the last frame, if that is known.
    """

    rgb: np.ndarray | None = None
    thermal: np.ndarray | None = None
    thermal_to_rgb: np.ndarray | None = None
    rgb_stamp: float | None = None
    thermal_stamp: float | None = None
    reference: str = "rgb"
    scenery_shift: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.reference not in CAMERAS:
            raise ValueError(f"reference must be rgb or thermal, not {self.reference!r}")
        if self.rgb is not None:
            _check_image("rgb", self.rgb, (3,), (np.uint8,), "H x W x 3 uint8")
        if self.thermal is not None:
            _check_image("thermal", self.thermal, (), _THERMAL_TYPES, "H x W uint8, uint16, int16 or float32")
        for stamp in (self.rgb_stamp, self.thermal_stamp):
            if stamp is not None and not (isinstance(stamp, Real) and math.isfinite(stamp)):
                raise ValueError(f"a stamp must be a finite number of seconds, not {stamp!r}")
        if self.scenery_shift is not None and not (
            np.shape(self.scenery_shift) == (2,) and np.isfinite(self.scenery_shift).all()
        ):
            raise ValueError(f"scenery_shift must be two finite numbers of pixels, not {self.scenery_shift!r}")
        if self.thermal_to_rgb is not None:
            matrix = np.asarray(self.thermal_to_rgb, dtype=np.float64)
            if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or np.linalg.det(matrix) == 0:
                raise ValueError("thermal_to_rgb must be a finite, invertible 3 x 3 matrix")
            object.__setattr__(self, "thermal_to_rgb", matrix)
        elif self.rgb is not None and self.thermal is not None and self.rgb.shape[:2] != self.thermal.shape:
            raise ValueError(
                f"rgb is {self.rgb.shape[1]} x {self.rgb.shape[0]} and thermal is {self.thermal.shape[1]} x "
                f"{self.thermal.shape[0]}: give thermal_to_rgb (rgbt-tracker align estimates it) or one camera"
            )

    def image(self, camera: str) -> np.ndarray | None:
        return self.rgb if camera == "rgb" else self.thermal

    def images(self, cameras: Iterable[str] = CAMERAS) -> dict[str, np.ndarray]:
        """The image of each of `cameras` that has one."""
        return {camera: image for camera in cameras if (image := self.image(camera)) is not None}

    def stamp(self, camera: str) -> float | None:
        return self.rgb_stamp if camera == "rgb" else self.thermal_stamp

    @property
    def newest_stamp(self) -> float | None:
        return max((stamp for camera in self.images() if (stamp := self.stamp(camera)) is not None), default=None)

    def reference_to(self, camera: str) -> np.ndarray | None:
        """The homography from box coordinates to this camera's pixels; None where they are the same."""
        if self.thermal_to_rgb is None or camera == self.reference:
            return None
        return self.thermal_to_rgb if camera == "rgb" else np.linalg.inv(self.thermal_to_rgb)


def _check_image(name: str, image: object, channels: tuple[int, ...], types: tuple[type, ...], form: str) -> None:
    if not isinstance(image, np.ndarray):
        raise ValueError(f"{name} must be a NumPy array, not {type(image).__name__}")
    if image.ndim < 2 or image.shape[2:] != channels or image.dtype not in types:
        raise ValueError(f"{name} must be {form}, not {image.dtype} of shape {image.shape}")
    if not all(1 <= side <= MAX_IMAGE_SIDE for side in image.shape[:2]):
        raise ValueError(
            f"{name} is {image.shape[1]} x {image.shape[0]}; each side must be 1 to {MAX_IMAGE_SIDE} pixels"
        )
