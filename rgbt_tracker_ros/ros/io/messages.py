"""Arrays and boxes as ROS messages."""

import array
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point32, Polygon, PolygonStamped
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from rgbt_tracker_ros.rig.encoding import image_fields
from rgbt_tracker_ros.rig.pairs import NANOSECONDS


def header(stamp: int, frame_id: str) -> Header:
    """`stamp` is in nanoseconds."""
    seconds, rest = divmod(max(stamp, 0), NANOSECONDS)
    return Header(stamp=Time(sec=seconds, nanosec=rest), frame_id=frame_id)


def polygon(head: Header, corners: Iterable[tuple[float, float]]) -> PolygonStamped:
    return PolygonStamped(header=head, polygon=Polygon(points=[Point32(x=float(x), y=float(y)) for x, y in corners]))


def image(head: Header, pixels: np.ndarray, encoding: str | None = None) -> Image:
    return from_fields(head, image_fields(pixels, encoding))


def from_fields(head: Header, fields: Mapping[str, Any]) -> Image | CompressedImage:
    """A message from what `rig.encoding` gives."""
    data = array.array("B")  # any other type is checked or copied byte by byte
    data.frombytes(fields["data"])
    return (CompressedImage if "format" in fields else Image)(header=head, **{**fields, "data": data})


def diagnostics(head: Header, name: str, level: bytes, message: str, values: Mapping[str, Any]) -> DiagnosticArray:
    entries = [KeyValue(key=k, value=str(round(v, 6) if isinstance(v, float) else v)) for k, v in values.items()]
    status = DiagnosticStatus(level=level, name=name, message=message, hardware_id=head.frame_id, values=entries)
    return DiagnosticArray(header=head, status=[status])
