"""Asking for a box in a window, on any frame."""

import tkinter as tk
from collections.abc import Mapping

import cv2
import numpy as np

from rgbt_tracker_ros.labelling.stills import Stills
from rgbt_tracker_ros.pipeline.box_canvas import BoxCanvas, open_window
from rgbt_tracker_ros.tracking.box import Box

_HELP = "drag a box around the target; arrows step, c changes camera, q quits"


def ask_for_box(stills: Stills, first: int, labels: Mapping[int, Box | None]) -> tuple[int, Box] | None:
    """A frame's number and the box drawn on it, or None if the window was closed. It shows the `labels` so far."""
    window, answers = open_window("label", "give the box as --box X,Y,W,H"), list[tuple[int, Box]]()
    place, turn = tk.IntVar(window, stills.numbers.index(first)), tk.IntVar(window, 0)

    def chosen(box: Box) -> None:
        answers.append((stills.numbers[place.get()], box))
        window.destroy()

    def show(*_: object) -> None:
        number = stills.numbers[place.get()]
        pictures = list(stills.at(number).values()) or [np.zeros((3, 4, 3), np.uint8)]
        picture = pictures[turn.get() % len(pictures)].copy()
        if box := labels.get(number):
            cv2.rectangle(picture, [round(value) for value in box], (255, 150, 0))
        canvas.show(picture)
        window.title(f"frame {number}: {_HELP}")

    canvas, last = BoxCanvas(window, chosen), len(stills.numbers) - 1
    tk.Scale(window, variable=place, to=last, orient="horizontal", showvalue=False).pack(fill="x")
    window.bind("<Left>", lambda _: place.set(max(place.get() - 1, 0)))
    window.bind("<Right>", lambda _: place.set(min(place.get() + 1, last)))
    window.bind("c", lambda _: turn.set(turn.get() + 1))
    window.bind("q", lambda _: window.destroy())
    for variable in (place, turn):
        variable.trace_add("write", show)
    show()
    window.mainloop()
    return answers[0] if answers else None
