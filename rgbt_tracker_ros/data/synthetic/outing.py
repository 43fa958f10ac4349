"""A walk around the square for a robot to follow: through smoke, behind a cart and past another walker."""

import math

import cv2
import numpy as np

from rgbt_tracker_ros.data.synthetic.world import Robot, Thing

_RADIUS, _SPEED, _START = 16.0, 0.9, 4.5
_ROUND = 40.0  # Seconds in which each hazard comes once, at these times:
_SMOKE, _CART, _STRANGER = 8.0, 19.0, 30.0
_CROSSING_SPEED, _BEHIND = 1.3, 1.3  # Each crosses the walker's path, so many metres behind them.
_MAP_METRES = 46.0


def outing(time: float) -> list[Thing]:
    things = [Thing("walker", *_on_path(_walked(time))[:2], stride=4.2 * _walked(time))]
    for lap in (math.floor(time / _ROUND) + each for each in (-1, 0, 1)):
        start, side = lap * _ROUND, 1 if lap % 2 else -1
        things.append(Thing("smoke", *_on_path(_walked(start + _SMOKE))[:2]))
        for kind, moment in (("cart", start + _CART), ("walker", start + _STRANGER)):
            (x, y, heading), across = _on_path(_walked(moment) - _BEHIND), side * _CROSSING_SPEED * (time - moment)
            if abs(across) < _RADIUS:
                things.append(
                    Thing(
                        kind,
                        x - across * math.sin(heading),
                        y + across * math.cos(heading),
                        (50, 120, 190),
                        4.2 * across,
                    )
                )
    return things


def draw_map(side: int, things: list[Thing], robots: list[Robot], estimate: np.ndarray | None) -> np.ndarray:
    """(side, side, 3) BGR from above: the robot's track, the things, and a cross where the target is thought to be."""
    picture, scale = np.full((side, side, 3), 48, np.uint8), side / _MAP_METRES

    def at(x: float, y: float) -> tuple[int, int]:
        return round(side / 2 + (x - _START) * scale), round(side / 2 - (y - _RADIUS) * scale)

    for thing in reversed(things):
        colour = {"smoke": (110, 110, 110), "cart": (96, 140, 180)}.get(thing.kind, thing.colour[::-1])
        cv2.circle(picture, at(thing.x, thing.y), max(round(thing.size[0] / 2 * scale), 4), colour, -1, cv2.LINE_AA)
    cv2.polylines(picture, [np.array([at(x, y) for x, y, _ in robots])], False, (200, 200, 200), 1, cv2.LINE_AA)
    cv2.arrowedLine(
        picture,
        at(*robots[-1][:2]),
        at(*robots[-1].driven(1.6, 0, 1)[:2]),
        (255, 255, 255),
        2,
        cv2.LINE_AA,
        tipLength=0.5,
    )
    if estimate is not None:
        cv2.drawMarker(picture, at(*estimate[:2]), (80, 230, 60), cv2.MARKER_CROSS, 12, 2)
    return picture


def _walked(time: float) -> float:
    """Metres. The pace varies."""
    return _SPEED * (time - 1.6 * math.sin(time / 3))


def _on_path(walked: float) -> tuple[float, float, float]:
    """x, y and the heading, on a winding circle."""
    angle = walked / _RADIUS
    radius = _RADIUS + 0.8 * math.sin(5 * angle)
    return _START + radius * math.sin(angle), _RADIUS - radius * math.cos(angle), angle
