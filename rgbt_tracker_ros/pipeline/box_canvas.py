"""A window's picture, on which a box is dragged. It is Tk's, because headless builds of OpenCV have no windows."""

import tkinter as tk
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box

_MIN_DRAG = 3  # window pixels; less is a click
_MIN_SIDE = 640  # of the window, so that a Lepton's picture can be drawn on
_SCREEN_SHARE = 0.85


def open_window(name: str, remedy: str) -> tk.Tk:
    try:
        window = tk.Tk(className=name)
    except tk.TclError as error:
        raise OSError(f"cannot open a window ({error}): {remedy}") from error
    window.resizable(False, False)
    return window


class BoxCanvas:
    """`chosen` is given each box, in the picture's pixels. Esc cancels a drag."""

    def __init__(self, window: tk.Tk, chosen: Callable[[Box], None]) -> None:
        self._window, self._chosen = window, chosen
        self._size, self._zoom = np.zeros(2), np.ones(2)
        self._anchor: tuple[int, int] | None = None
        self._photo = tk.PhotoImage(master=window)
        self._canvas = tk.Canvas(window, width=_MIN_SIDE, height=480, highlightthickness=0, cursor="crosshair")
        self._canvas.create_image(0, 0, anchor="nw", image=self._photo)
        self._canvas.pack()
        self._canvas.bind("<ButtonPress-1>", self._press)
        self._canvas.bind("<B1-Motion>", self._drag)
        self._canvas.bind("<ButtonRelease-1>", self._release)
        window.bind("<Escape>", lambda _: self._end_drag())

    @property
    def is_dragging(self) -> bool:
        return self._anchor is not None

    def show(self, picture: np.ndarray) -> None:
        """(H, W, 3) uint8, in RGB order."""
        size = np.array(picture.shape[1::-1])
        screen = np.array([self._window.winfo_screenwidth(), self._window.winfo_screenheight()])
        zoom = min(max(1.0, _MIN_SIDE / size.max()), (_SCREEN_SHARE * screen / size).min())
        width, height = np.maximum(size * zoom, 1).astype(int).tolist()
        pixels = cv2.resize(picture, (width, height)).tobytes()
        self._photo.configure(data=b"P6 %d %d 255 " % (width, height) + pixels, width=width, height=height)
        self._canvas.configure(width=width, height=height)
        self._size, self._zoom = size, np.array([width, height]) / size

    def _press(self, event: Any) -> None:
        if self._size.any():
            self._anchor = event.x, event.y

    def _drag(self, event: Any) -> None:
        if self._anchor is not None:
            self._canvas.delete("outline")
            self._canvas.create_rectangle(*self._anchor, event.x, event.y, outline="cyan", width=2, tags="outline")

    def _release(self, event: Any) -> None:
        anchor = self._anchor
        self._end_drag()
        if anchor is not None:
            corners = np.clip([anchor, (event.x, event.y)], 0, self._zoom * self._size)
            if np.ptp(corners, axis=0).min() >= _MIN_DRAG:
                self._chosen(Box.around(corners / self._zoom))

    def _end_drag(self) -> None:
        self._anchor = None
        self._canvas.delete("outline")
