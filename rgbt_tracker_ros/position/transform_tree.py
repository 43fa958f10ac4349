"""A recording's transforms, for where there is no ROS to ask."""

from array import array
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from rgbt_tracker_ros.position.sensors import rigid
from rgbt_tracker_ros.rig.pairs import NANOSECONDS

_MAX_GAP = 10 * NANOSECONDS  # as long as tf2 remembers


@dataclass
class _Link:
    """A frame's pose in its parent. values: a quaternion and a translation for each stamp."""

    parent: str
    static: bool
    stamps: array = field(default_factory=lambda: array("q"))
    values: array = field(default_factory=lambda: array("d"))

    @cached_property
    def _sorted(self) -> tuple[list[int], np.ndarray]:
        order = np.argsort(self.stamps, kind="stable")
        return np.array(self.stamps)[order].tolist(), np.reshape(self.values, (-1, 7))[order]

    def at(self, stamp: int, slack: int) -> np.ndarray | None:
        stamps, values = self._sorted
        index = len(stamps) if self.static or not stamp else bisect_left(stamps, stamp)
        if index == len(stamps):
            recent = self.static or not stamp or stamp - stamps[-1] <= slack
            return rigid(values[-1, :4], values[-1, 4:]) if recent else None
        if stamps[index] == stamp:
            return rigid(values[index, :4], values[index, 4:])
        if not index or stamps[index] - stamps[index - 1] > _MAX_GAP:
            return None
        share, (before, after) = (
            (stamp - stamps[index - 1]) / (stamps[index] - stamps[index - 1]),
            values[index - 1 : index + 1],
        )
        first = Rotation.from_quat(before[:4])
        turned = first * Rotation.from_rotvec(share * (first.inv() * Rotation.from_quat(after[:4])).as_rotvec())
        return rigid(turned.as_quat(), before[4:] + share * (after[4:] - before[4:]))


class TransformTree:
    """Add all transforms first, in any order, and then look them up."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def add(self, parent: str, child: str, stamp: int, rotation: list[float], shift: list[float], static: bool) -> None:
        """One that is not finite, or has no rotation, is passed over, as tf2 does."""
        if np.isfinite(rotation + shift).all() and any(rotation):
            parent, child = parent.lstrip("/"), child.lstrip("/")
            link = self._links.setdefault(child, _Link(parent, static))
            if link.parent == parent:
                link.stamps.append(0 if static else stamp)
                link.values.extend(rotation + shift)

    def transform(self, target: str, source: str, stamp: int, slack: int = 0) -> np.ndarray:
        """See `Sensors`."""
        up, down = self._ancestors(source.lstrip("/")), self._ancestors(target.lstrip("/"))
        meeting = next((frame for frame in up if frame in down), None)
        if meeting is None:
            frames = ", ".join(sorted({*self._links, *(link.parent for link in self._links.values())})[:20]) or "none"
            raise ValueError(f"TF has no transform from '{source}' to '{target}'; its frames are {frames}")
        poses = []
        for chain in (up, down):
            poses.append(np.eye(4))
            for frame in chain[: chain.index(meeting)]:
                if (step := self._links[frame].at(stamp, slack)) is None:
                    raise ValueError(
                        f"TF has no transform from '{frame}' to '{self._links[frame].parent}' at that stamp"
                    )
                poses[-1] = step @ poses[-1]
        return np.linalg.solve(poses[1], poses[0])

    def _ancestors(self, frame: str) -> list[str]:
        chain = [frame]
        while chain[-1] in self._links and self._links[chain[-1]].parent not in chain:
            chain.append(self._links[chain[-1]].parent)
        return chain
