"""Line plots as inline SVG. Titles and legends, which hold users' text, are the page's to write."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

# Okabe and Ito's palette, which stays distinct with colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777")
_GREY = "#808080"  # reads on a light page and a dark one
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "plot", "axes.grid": True, "grid.alpha": 0.25, "font.size": 9}
_STYLE |= dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color", "grid.color"), _GREY)
_PIXELS_AN_INCH = 96


@dataclass(frozen=True, eq=False)
class Line:
    """y is from 0 to 1, with NaN where there is no value."""

    label: str
    x: np.ndarray
    y: np.ndarray
    colour: str


@dataclass(frozen=True, eq=False)
class Plot:
    """size: pixels. marks: values of x that get a vertical line."""

    title: str
    x_label: str
    lines: Sequence[Line]
    size: tuple[int, int] = (360, 280)
    marks: Sequence[float] = ()

    def svg(self) -> str:
        from matplotlib import figure, rc_context  # slow to import, and most runs draw nothing

        (width, height), file = self.size, io.StringIO()
        with rc_context(_STYLE):
            picture = figure.Figure((width / _PIXELS_AN_INCH, height / _PIXELS_AN_INCH))
            axes = picture.add_axes((38 / width, 44 / height, 1 - 52 / width, 1 - 54 / height), xlabel=self.x_label)
            for line in self.lines:
                axes.plot(*_with_gaps(line), color=line.colour)
            axes.vlines(self.marks, 0, 1, _GREY, "dashed", linewidth=0.8)
            axes.set(xlim=(0, max(max(line.x.max() for line in self.lines), 1e-9)), ylim=(0, 1.02))
            unsaid = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            picture.savefig(file, format="svg", transparent=True, metadata=unsaid)
        return file.getvalue()[file.getvalue().index("<svg") :]


def _with_gaps(line: Line) -> tuple[np.ndarray, np.ndarray]:
    """Sparse labels are joined, and the line breaks only where far more are missing than usual."""
    known = np.flatnonzero(~np.isnan(line.y))
    steps = np.diff(known)
    breaks = np.flatnonzero(steps > 4 * np.median(steps)) + 1 if len(steps) else steps
    return np.insert(line.x[known].astype(float), breaks, np.nan), np.insert(line.y[known], breaks, np.nan)
