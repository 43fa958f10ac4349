"""What the robot says of its cameras beside their images. The node hears it on topics, and `track` reads a bag."""

import struct
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from rgbt_tracker_ros.rig import decoding
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.lens import Lens
from rgbt_tracker_ros.rig.pairs import nanoseconds, stamp_of

DEPTH_LEAD = nanoseconds(0.02)  # A depth image this much newer than a frame is still of its moment.
_METRES_PER_UNIT = {"16uc1": 0.001, "mono16": 0.001, "32fc1": 1.0}
_SETTINGS = struct.Struct("<iff")


class DepthImage(NamedTuple):
    """values: (H, W), along the optical axis, in units of so many metres. 0 and what is not finite are holes."""

    stamp: int
    values: np.ndarray
    unit: float

    @classmethod
    def from_message(cls, message: Any) -> "DepthImage":
        """Of an Image, or of a CompressedImage from the transport compressedDepth."""
        encoding = (message.format.partition(";")[0] if hasattr(message, "format") else message.encoding).strip()
        if (unit := _METRES_PER_UNIT.get(encoding.lower())) is None:
            raise ValueError(f"the depth image is {encoding[:40]!r}, not 16UC1 in millimetres or 32FC1 in metres")
        if "compresseddepth" in getattr(message, "format", "").lower():
            return cls(stamp_of(message), _unpacked(message, unit), unit)
        values = decoding.decode(message, "thermal")
        if values.itemsize == 1:
            raise ValueError("the depth image is compressed to 8 bits: use compressedDepth, or raw images")
        return cls(stamp_of(message), values, unit)


def _unpacked(message: Any, unit: float) -> np.ndarray:
    """Twelve bytes, then a 16-bit PNG. It holds millimetres, or for metres the A / depth + B that those bytes give."""
    if "rvl" in message.format.lower():
        raise ValueError("the depth image is compressed by RVL: set compressedDepth's format to png, or republish it")
    data = bytes(message.data)
    values = decoding.decode(SimpleNamespace(format="png", data=data[_SETTINGS.size :]), "thermal")
    if unit != 1:
        return values
    _, scale, offset = _SETTINGS.unpack_from(data)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(values > 0, scale / (values.astype(np.float32) - offset), 0)


class Sensors(Protocol):
    """Each method raises a ValueError that names what is missing. Stamps are in nanoseconds."""

    def lens(self, camera: str) -> tuple[Lens, str]:
        """That of "rgb", "thermal" or "depth", and its optical frame."""

    def transform(self, target: str, source: str, stamp: int, slack: int = 0) -> np.ndarray:
        """(4, 4), from the source frame to the target. Stamp 0 is the newest, which also serves within `slack`."""

    def depth(self, stamp: int) -> DepthImage:
        """The last depth image up to that moment."""


def rigid(rotation: Any, translation: Any) -> np.ndarray:
    """(4, 4) from a quaternion x, y, z, w."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(rotation).as_matrix(), translation
    return matrix


def parts_of(transform: Any) -> tuple[list[float], list[float]]:
    """A Transform message's quaternion and translation."""
    return [getattr(transform.rotation, each) for each in "xyzw"], [
        getattr(transform.translation, each) for each in "xyz"
    ]


def thermal_pose(sensors: Sensors) -> np.ndarray:
    """(4, 4), from the thermal camera's optical frame to the RGB one's."""
    return sensors.transform(sensors.lens("rgb")[1], sensors.lens("thermal")[1], 0)


def calibration_from(sensors: Sensors, distance: float) -> Calibration:
    """The cameras' alignment at so many metres, from their CameraInfos and TF."""
    pose = thermal_pose(sensors)
    return Calibration.from_cameras(
        sensors.lens("rgb")[0], sensors.lens("thermal")[0], pose[:3, :3], pose[:3, 3], distance
    )
