"""Targets as RViz draws them."""

from collections.abc import Mapping

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from rgbt_tracker_ros.pipeline.trails import Trails, colour_of
from rgbt_tracker_ros.tracking.result import TargetResult

_LIFETIME = Duration(sec=1)


class Markers:
    def __init__(self) -> None:
        self._trails = Trails()

    def message(self, header: Header, places: Mapping[TargetResult, tuple[float, ...]], size: float) -> MarkerArray:
        """A label and a trail for each target. `places` and `size`, the text's, are in metres."""
        self._trails.extend({target.id: place for target, place in places.items()})
        markers = [Marker(header=header, action=Marker.DELETEALL)]
        for target in places:
            red, green, blue = colour_of(target.id)
            shared = {"header": header, "id": target.id, "lifetime": _LIFETIME}
            shared["color"] = ColorRGBA(r=red, g=green, b=blue, a=1.0)
            points = [Point(x=x, y=y, z=z) for x, y, z in self._trails[target.id]]
            label = Marker(ns="ids", type=Marker.TEXT_VIEW_FACING, text=f"{target.id}:{target.state.value}", **shared)
            trail = Marker(ns="trails", type=Marker.LINE_STRIP, points=points, **shared)
            label.pose.position, label.scale.z, trail.scale.x = points[-1], size, size / 8
            markers += [label, trail] if len(points) > 1 else [label]
        return MarkerArray(markers=markers)
