"""Line plots as inline SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

# Okabe and Ito's palette, which stays distinct with colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777")
_LEFT, _RIGHT, _TOP, _BOTTOM = 38, 14, 10, 40
_MOST_POINTS = 400


@dataclass(frozen=True, eq=False)
class Line:
    """y is from 0 to 1, with NaN where there is no value."""

    label: str
    x: np.ndarray
    y: np.ndarray
    colour: str


def plot(
    title: str,
    x_label: str,
    lines: Sequence[Line],
    size: tuple[int, int] = (360, 280),
    marks: Sequence[float] = (),
) -> str:
    """A figure with a legend. `marks` are values of x that get a vertical line."""
    width, height = size
    x_end = max(max(float(line.x.max()) for line in lines), 1e-9)
    right, bottom = width - _RIGHT, height - _BOTTOM

    def across(x: float) -> float:
        return _LEFT + x / x_end * (right - _LEFT)

    def down(y: float) -> float:
        return bottom - y * (bottom - _TOP)

    parts = []
    for y in np.linspace(0, 1, 6 if height > 200 else 3):
        parts.append(f'<path class="grid" d="M{_LEFT} {down(y):.1f}H{right}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{down(y) + 4:.1f}" text-anchor="end">{y:g}</text>')
    for x in _ticks(x_end):
        parts.append(f'<path class="grid" d="M{across(x):.1f} {_TOP}V{bottom}"/>')
        parts.append(f'<text x="{across(x):.1f}" y="{bottom + 15}" text-anchor="middle">{x:g}</text>')
    parts.append(f'<text x="{(_LEFT + right) / 2}" y="{height - 6}" text-anchor="middle">{escape(x_label)}</text>')
    parts += [f'<path class="mark" d="M{across(x):.1f} {_TOP}V{bottom}"/>' for x in marks]
    for line in lines:
        pieces = (" ".join(f"{across(x):.1f},{down(y):.1f}" for x, y in piece) for piece in _pieces(line))
        parts.append(f'<path class="line" stroke="{line.colour}" d="{"".join(f"M{piece}h0" for piece in pieces)}"/>')
    legend = "".join(
        f'<li><svg viewBox="0 0 16 4"><path stroke="{line.colour}" d="M0 2H16"/></svg>{escape(line.label)}</li>'
        for line in lines
    )
    return (
        f'<figure class="plot"><figcaption>{escape(title)}</figcaption>'
        f'<svg role="img" aria-label="{escape(title)}" viewBox="0 0 {width} {height}" width="{width}">'
        f"{''.join(parts)}</svg><ul>{legend}</ul></figure>"
    )


def _ticks(end: float) -> np.ndarray:
    power = 10 ** np.floor(np.log10(end / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if end / (power * factor) <= 6.001)
    return np.arange(0, end * 1.0001, step).round(9)


def _pieces(line: Line) -> list[np.ndarray]:
    """The unbroken stretches, (points, 2) each. A long line keeps the lowest point of each part, so dips show."""
    known = np.flatnonzero(~np.isnan(line.y))
    if not len(known):
        return []
    if len(known) > _MOST_POINTS:
        known = np.array([part[line.y[part].argmin()] for part in np.array_split(known, _MOST_POINTS)])
    steps = np.diff(known)
    breaks = np.flatnonzero(steps > 4 * np.median(steps)) + 1 if len(steps) else steps
    return np.split(np.column_stack([line.x[known], line.y[known].clip(0, 1)]), breaks)
