"""Rows of telemetry that some thermal cores send as part of the picture."""

import numpy as np

# (width, height) of a frame with telemetry -> rows of it: Lepton 2 and 3, Boson 320 and 640.
_TELEMETRY_ROWS = {(80, 63): 3, (160, 122): 2, (320, 258): 2, (640, 514): 2}


def without_telemetry(image: np.ndarray) -> np.ndarray:
    """An (H, W) image with its telemetry replaced by the nearest real row, so that the pixel grid stays.

    The cores can put it at either end. It is at the end that continues the picture less well.
    """
    rows = _TELEMETRY_ROWS.get((image.shape[1], image.shape[0]))
    if rows is None:
        return image
    cleaned = image.copy()
    end = max(cleaned, cleaned[::-1], key=lambda view: np.nansum(np.abs(view[:rows] - view[rows].astype(np.float32))))
    end[:rows] = end[rows]
    return cleaned
