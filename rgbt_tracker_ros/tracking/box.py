"""An upright box in pixels."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

POINT_AREA = 64.0  # Pixels. A smaller target shows a place, and hardly a shape.


@dataclass(frozen=True)
class Box:
    """The origin is the outer corner of the top-left pixel, so the centre is x + width / 2."""

    x: float
    y: float
    width: float
    height: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if type(value) is float and math.isfinite(value):
                continue
            try:
                finite = math.isfinite(value)
            except TypeError:
                finite = False
            if not finite:
                raise ValueError(f"the box's {name} must be a finite number, not {value!r}")
            object.__setattr__(self, name, float(value))
        if self.width <= 0 or self.height <= 0:
            raise ValueError(f"the box's size must be positive, not {self.width:g} x {self.height:g}")

    @classmethod
    def from_centre(cls, x: float, y: float, width: float, height: float) -> Box:
        return cls(x - width / 2, y - height / 2, width, height)

    @classmethod
    def around(cls, points: Iterable[Iterable[float]]) -> Box:
        """The smallest box that holds two or more (x, y) points, in any order."""
        pairs = [tuple(point) for point in points]
        if len(pairs) < 2:
            raise ValueError(f"a box needs two or more corners, not {len(pairs)}")
        xs, ys = zip(*pairs, strict=True)
        if not all(map(math.isfinite, xs + ys)):
            raise ValueError(f"the box's corners must be finite, not {pairs}")
        return cls(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))

    def __iter__(self) -> Iterator[float]:
        return iter((self.x, self.y, self.width, self.height))

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def corners(self) -> tuple[tuple[float, float], ...]:
        """Clockwise from the top left."""
        right, bottom = self.x + self.width, self.y + self.height
        return (self.x, self.y), (right, self.y), (right, bottom), (self.x, bottom)

    @property
    def area(self) -> float:
        return self.width * self.height

    def moved(self, along_x: float, along_y: float) -> Box:
        return Box(self.x + along_x, self.y + along_y, self.width, self.height)

    def resized(self, width: float, height: float) -> Box:
        """About the same centre."""
        return Box.from_centre(*self.centre, width, height)

    def intersection(self, other: Box) -> Box | None:
        x, y = max(self.x, other.x), max(self.y, other.y)
        width = min(self.x + self.width, other.x + other.width) - x
        height = min(self.y + self.height, other.y + other.height) - y
        return Box(x, y, width, height) if width > 0 and height > 0 else None

    def iou(self, other: Box) -> float:
        shared = self.intersection(other)
        return shared.area / (self.area + other.area - shared.area) if shared else 0.0
