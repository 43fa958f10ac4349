"""Rows of telemetry that some thermal cores send as part of the picture, at either end of it."""

import numpy as np

# (height, width) of a frame with telemetry -> rows of it: Lepton 2 and 3, Boson 320 and 640.
_ROWS: dict[tuple[int, ...], int] = {(61, 80): 1, (63, 80): 3, (122, 160): 2, (258, 320): 2, (514, 640): 2}


def picture_rows(image: np.ndarray) -> tuple[np.ndarray, int]:
    """The image without the rows that may be telemetry, and how many went from each end."""
    rows = _ROWS.get(image.shape, 0)
    return (image[rows:-rows], rows) if rows else (image, 0)


def without_telemetry(image: np.ndarray) -> np.ndarray:
    """The image with those rows replaced by the nearest real one, so that the pixel grid stays."""
    picture, rows = picture_rows(image)
    return np.pad(picture, ((rows, rows), (0, 0)), "edge") if rows else image
