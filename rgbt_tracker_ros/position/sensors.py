"""What the robot says of its cameras beside their images. The node hears it on topics, and `track` reads a bag."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from rgbt_tracker_ros.rig import decoding
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.lens import Lens
from rgbt_tracker_ros.rig.pairs import nanoseconds, stamp_of

DEPTH_LEAD = nanoseconds(0.02)  # A depth image this much newer than a frame is still of its moment.
_METRES_PER_UNIT = {"16uc1": 0.001, "mono16": 0.001, "32fc1": 1.0}


class DepthImage(NamedTuple):
    """values: (H, W), along the optical axis, in units of so many metres. 0 and what is not finite are holes."""

    stamp: int
    values: np.ndarray
    unit: float

    @classmethod
    def from_message(cls, message: Any) -> "DepthImage":
        if (unit := _METRES_PER_UNIT.get(getattr(message, "encoding", "").lower())) is None:
            kind = getattr(message, "encoding", "compressed")[:40]
            raise ValueError(f"the depth image is {kind}, not 16UC1 in millimetres or 32FC1 in metres")
        return cls(stamp_of(message), decoding.decode(message, "thermal"), unit)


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
