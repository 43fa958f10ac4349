"""Width and height, from how the target's edges line up with their remembered layout.

The layout is a small grid of oriented edge strengths. Its derivatives by width, height and position come from
the same pooling, so one Gauss-Newton step measures all four, with no stack of rescaled crops.
"""

import cv2
import numpy as np

PATCH = 40
CONTEXT = 1.5  # The patch's side, in target sizes.
_SPAN = 1.2  # The layout's side, in target sizes.
_CELLS = 8
_BINS = 8
_MAX_STEP = 0.1
_LAYOUT_RATE = 0.015
# A layout that learns only from itself lets the box grow without end. That takes hundreds of frames to matter.
_ANCHOR_RATE, _ANCHOR_AFTER = 0.005, 400
_SCALE_STIFFNESS, _SHAPE_STIFFNESS = 10.0, 70.0
_MOMENTUM = 0.5
_SMALL_AREA = 900.0  # pixels


def _pooling() -> np.ndarray:
    """(3 * cells, patch): Gaussian pooling, then its derivatives by log size and by position in target sizes."""
    target = PATCH / CONTEXT

    def weights(scale: float, shift: float) -> np.ndarray:
        cell = target * _SPAN * scale / _CELLS
        centres = (np.arange(_CELLS)[:, None] - (_CELLS - 1) / 2) * cell + shift * target
        rows = np.exp(-2 * ((np.arange(PATCH) - (PATCH - 1) / 2 - centres) / cell) ** 2)
        return rows / rows.sum(1, keepdims=True)

    small = 1e-3
    by_size = (weights(1 + small, 0) - weights(1 - small, 0)) / (2 * small)
    by_position = (weights(1, small) - weights(1, -small)) / (2 * small)
    return np.concatenate([weights(1, 0), by_size, by_position]).astype(np.float32)


_POOLING = _pooling()
_ANGLES = np.arange(_BINS) * 2 * np.pi / _BINS
_VOTING = np.stack([np.cos(_ANGLES), np.sin(_ANGLES), np.full(_BINS, -np.cos(_ANGLES[1]))], 1).astype(np.float32)
_TAPER = np.sqrt(np.hanning(_CELLS + 2)[1:-1])
_WINDOW = np.tile(np.outer(_TAPER, _TAPER).ravel(), _BINS).astype(np.float32)
# Where the layout and its four derivatives lie in the pooled (bins, 3, cells, 3, cells) array.
_PICK = np.arange(_BINS * 9 * _CELLS**2).reshape(_BINS, 3, _CELLS, 3, _CELLS)[:, [0, 0, 1, 0, 2], :, [0, 1, 0, 2, 0]]
_PICK = _PICK.reshape(5, -1)


def describe(patch: np.ndarray) -> np.ndarray:
    """(5, N): the unit layout of a grey float32 patch, then its derivatives by log width, log height, x and y."""
    gradients = np.empty((3, PATCH, PATCH), np.float32)
    cv2.Sobel(patch, -1, 1, 0, gradients[0])
    cv2.Sobel(patch, -1, 0, 1, gradients[1])
    # cv2.magnitude rounds by memory alignment, so runs would not repeat.
    np.sqrt(gradients[0] ** 2 + gradients[1] ** 2, out=gradients[2])
    votes = np.maximum(_VOTING @ gradients.reshape(3, -1), 0)
    layout = (_POOLING @ (votes.reshape(-1, PATCH) @ _POOLING.T).reshape(_BINS, PATCH, -1)).take(_PICK)
    count = layout.shape[1]
    # The square root keeps one strong edge from deciding alone.
    root = np.sqrt(layout[0] + (0.1 * float(layout[0].sum()) / count + 1e-9))
    layout /= root
    layout[0] = 2 * root
    layout -= layout.sum(1, keepdims=True) / count
    layout *= _WINDOW
    layout /= float(layout[0] @ layout[0]) ** 0.5 + 1e-3
    layout[1:] -= (layout[1:] @ layout[0])[:, None] * layout[0]
    return layout


class EdgeLayout:
    """What one camera remembers of the target's edges, and how much each of them wavers."""

    def __init__(self, layout: np.ndarray) -> None:
        self._mean, self._first = layout.copy(), layout.copy()
        self._variance = np.full(layout.shape[1], 1e-6, np.float32)
        self._count = 1

    def similarity(self, layout: np.ndarray) -> float:
        """Cosine to the remembered layout or, if that is higher, to the first: a target may go back to its old look."""
        return max(self._cosine(layout), float(self._first[0] @ layout[0]))

    def _cosine(self, layout: np.ndarray) -> float:
        return float(self._mean[0] @ layout[0]) / (float(self._mean[0] @ self._mean[0]) ** 0.5 + 1e-6)

    def normal_equations(self, layout: np.ndarray) -> np.ndarray:
        """(4, 5): the Gauss-Newton matrix beside its right-hand side."""
        similarity = self._cosine(layout)
        terms = np.empty_like(layout)
        terms[:4] = (self._mean[1:] + layout[1:]) / 2
        terms[4] = self._mean[0] * (similarity / (float(self._mean[0] @ self._mean[0]) ** 0.5 + 1e-6)) - layout[0]
        # Edges that waver (limbs, passing background) or that disagree now (an occluder) count less.
        errors, count = terms[4] ** 2, len(self._variance)
        wavering = 0.25 + self._variance * (0.75 * count / (float(self._variance.sum()) + 1e-12))
        outlying = 1 + errors * (count / (2 * float(errors.sum()) + 1e-12))
        return (terms[:4] / (wavering * outlying)) @ terms.T / (1.1 - similarity**2)

    def learn(self, layout: np.ndarray, step: np.ndarray) -> None:
        """Take in a layout that was measured `step` away from the target."""
        self._count += 1
        change = layout - self._mean
        change[0] += step.astype(np.float32) @ layout[1:]
        self._variance += max(0.03, 1 / self._count) * (change[0] ** 2 - self._variance)
        self._mean += _LAYOUT_RATE * change
        if self._count > _ANCHOR_AFTER:
            self._mean += _ANCHOR_RATE * (self._first - self._mean)


def best_step(equations: np.ndarray, area: float, growth: float, boldness: float) -> np.ndarray:
    """Change of log width and log height, then of x and y in target sizes, for the cameras' summed `equations`.

    A prior holds the shape, and holds the size to its recent `growth`; `boldness` loosens the latter. It is
    stiffer for a target of few pixels (`area`), whose edges are mostly blur and noise.
    """
    coarseness = 1 + (_SMALL_AREA / area) ** 2
    scale, shape = coarseness * _SCALE_STIFFNESS / boldness, coarseness * _SHAPE_STIFFNESS
    together, apart, trend = (scale + shape) / 2, (scale - shape) / 2, scale * _MOMENTUM * growth
    prior = [[together, apart, 0, 0, trend], [apart, together, 0, 0, trend], [0, 0, 10, 0, 0], [0, 0, 0, 10, 0]]
    system = equations + prior
    return cv2.solve(system[:, :4], system[:, 4:])[1].ravel().clip(-_MAX_STEP, _MAX_STEP)
