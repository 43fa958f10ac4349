"""Arrays as the fields of Image and CompressedImage messages, less the header. `data` is a flat uint8 array."""

import sys
from typing import Any

import cv2
import numpy as np

_NATURAL_ENCODINGS = {
    ("uint8", (3,)): "rgb8",
    ("uint8", ()): "mono8",
    ("uint16", ()): "mono16",
    ("int16", ()): "16SC1",
    ("float32", ()): "32FC1",
}


def image_fields(image: np.ndarray, encoding: str | None = None) -> dict[str, Any]:
    """Image fields of an array in one of `Frame`'s forms, or of one that is already laid out as `encoding`."""
    encoding = encoding or _natural_encoding(image)
    pixels = np.ascontiguousarray(image, image.dtype.newbyteorder("="))
    return {
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "encoding": encoding,
        "is_bigendian": int(sys.byteorder == "big"),
        "step": pixels[0].nbytes,
        "data": pixels.reshape(-1).view(np.uint8),
    }


def compressed_fields(image: np.ndarray, codec: str = "png") -> dict[str, Any]:
    """CompressedImage fields of an array in one of `Frame`'s forms, as compressed_image_transport writes them."""
    encoding = _natural_encoding(image)
    if encoding not in {"jpeg": ("rgb8", "mono8"), "png": ("rgb8", "mono8", "mono16")}.get(codec, ()):
        raise ValueError(f"{codec} cannot hold {encoding}: jpeg holds rgb8 and mono8, and png holds mono16 too")
    colour = encoding == "rgb8"
    _, data = cv2.imencode(f".{codec}", cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if colour else image)
    return {"format": f"{encoding}; {codec} compressed {'bgr8' if colour else ''}", "data": data.reshape(-1)}


def _natural_encoding(image: np.ndarray) -> str:
    form = (image.dtype.name, image.shape[2:])
    if image.ndim < 2 or form not in _NATURAL_ENCODINGS:
        raise ValueError(f"no image encoding holds {image.dtype} of shape {image.shape}")
    return _NATURAL_ENCODINGS[form]
