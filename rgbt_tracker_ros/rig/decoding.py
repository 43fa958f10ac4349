"""Image and CompressedImage messages, from rclpy or rosbags, as the arrays that `Frame` takes."""

import struct
from typing import Any

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.frame import CAMERAS, MAX_IMAGE_SIDE

# OpenCV names a mosaic by its second row and column, ROS by its first: rggb is OpenCV's BG.
_BAYER = {
    "bayer_rggb": (cv2.COLOR_BayerBG2RGB, cv2.COLOR_BayerBG2GRAY),
    "bayer_bggr": (cv2.COLOR_BayerRG2RGB, cv2.COLOR_BayerRG2GRAY),
    "bayer_gbrg": (cv2.COLOR_BayerGR2RGB, cv2.COLOR_BayerGR2GRAY),
    "bayer_grbg": (cv2.COLOR_BayerGB2RGB, cv2.COLOR_BayerGB2GRAY),
}
# Each layout's channels, and its conversions to RGB and to grey (None where there is nothing to do).
_LAYOUTS: dict[str, tuple[int, int | None, int | None]] = {
    "mono": (1, cv2.COLOR_GRAY2RGB, None),
    "rgb": (3, None, cv2.COLOR_RGB2GRAY),
    "bgr": (3, cv2.COLOR_BGR2RGB, cv2.COLOR_BGR2GRAY),
    "rgba": (4, cv2.COLOR_RGBA2RGB, cv2.COLOR_RGBA2GRAY),
    "bgra": (4, cv2.COLOR_BGRA2RGB, cv2.COLOR_BGRA2GRAY),
    **{name: (1, *codes) for name, codes in _BAYER.items()},
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY, cv2.COLOR_YUV2GRAY_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2, cv2.COLOR_YUV2GRAY_YUY2),
    "nv12": (1, cv2.COLOR_YUV2RGB_NV12, cv2.COLOR_YUV2GRAY_NV12),
    "nv21": (1, cv2.COLOR_YUV2RGB_NV21, cv2.COLOR_YUV2GRAY_NV21),
}
_PLANAR = ("nv12", "nv21")
# Each encoding's layout and sample type.
ENCODINGS: dict[str, tuple[str, str]] = {
    **{
        f"{layout}{bits}": (layout, f"uint{bits}")
        for layout in ("mono", "rgb", "bgr", "rgba", "bgra", *_BAYER)
        for bits in (8, 16)
    },
    **{layout: (layout, "uint8") for layout in ("uyvy", "yuyv", *_PLANAR)},
    "yuv422": ("uyvy", "uint8"),
    "yuv422_yuy2": ("yuyv", "uint8"),
    "8UC1": ("mono", "uint8"),
    "8UC3": ("bgr", "uint8"),
    "8UC4": ("bgra", "uint8"),
    "16UC1": ("mono", "uint16"),
    "16SC1": ("mono", "int16"),
    "32FC1": ("mono", "float32"),
    "64FC1": ("mono", "float64"),
}
_BY_LOWER_CASE = {name.lower(): entry for name, entry in ENCODINGS.items()}

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MAX_JPEG_SEGMENTS = 1000


def decode(message: Any, camera: str) -> np.ndarray:
    """The message's picture as `Frame` takes it for `camera`. It may be a read-only view of the message.

    rgb: (H, W, 3) uint8 in RGB order. thermal: (H, W) uint8, uint16, int16 or float32, with its values untouched.
    A message that cannot be decoded raises ValueError with the cause.
    """
    if hasattr(message, "format"):
        return convert(*_decompressed(message), camera)
    return convert(_view(message), message.encoding, camera)


def image_size(message: Any) -> tuple[int, int]:
    """Width and height, read without decoding. A size beyond the limit raises ValueError."""
    if hasattr(message, "format"):
        width, height = _compressed_size(memoryview(message.data).cast("B"), message.format)
    else:
        width, height = int(message.width), int(message.height)
    if not (1 <= width <= MAX_IMAGE_SIDE and 1 <= height <= MAX_IMAGE_SIDE):
        raise ValueError(f"the image is {width} x {height}; each side must be 1 to {MAX_IMAGE_SIDE} pixels")
    return width, height


def convert(pixels: np.ndarray, encoding: str, camera: str) -> np.ndarray:
    """An array laid out as `encoding` (what cv_bridge's passthrough gives) in the form that `decode` returns."""
    if camera not in CAMERAS:
        raise ValueError(f"camera must be rgb or thermal, not {camera!r}")
    layout, sample = _described(encoding)
    if camera == "rgb" and not sample.startswith("uint"):
        raise ValueError(f"{encoding} holds measurements, not colour: are the RGB and thermal topics swapped?")
    wanted = np.float32 if sample == "float64" else np.dtype(sample)
    pixels = np.require(pixels, wanted, "A")  # OpenCV needs aligned samples in this machine's byte order
    _, to_rgb, to_grey = _LAYOUTS[layout]
    code = to_rgb if camera == "rgb" else to_grey
    try:
        if camera == "rgb" and sample == "uint16":
            pixels = _to_8_bits(pixels)
        return pixels if code is None else cv2.cvtColor(pixels, code)
    except cv2.error as error:
        raise ValueError(f"an array of shape {pixels.shape} is not a valid {encoding} image") from error


def _described(encoding: str) -> tuple[str, str]:
    if encoding.lower() not in _BY_LOWER_CASE:
        raise ValueError(f"unknown encoding {encoding[:40]!r}; the known ones are {', '.join(ENCODINGS)}")
    return _BY_LOWER_CASE[encoding.lower()]


def _to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Drivers put 10, 12 or 16 bits in 16 without saying which, so white is the brightest sample, or 12 bits."""
    return cv2.convertScaleAbs(pixels, alpha=255 / max(int(pixels.max()), 4095))


def _view(message: Any) -> np.ndarray:
    encoding, step = message.encoding, int(message.step)
    layout, sample = _described(encoding)
    width, rows = image_size(message)
    channels = _LAYOUTS[layout][0]
    dtype = np.dtype(sample).newbyteorder(">" if message.is_bigendian else "<")
    data = np.frombuffer(message.data, np.uint8)
    if (channels == 2 or layout in _PLANAR) and (width % 2 or (layout in _PLANAR and rows % 2)):
        raise ValueError(f"{encoding} shares colour between pairs of pixels, so it cannot be {width} x {rows}")
    if layout in _PLANAR:
        if data.size == step * rows and 2 * step >= 3 * width:  # the driver counted the colour plane in its step
            step = step * 2 // 3
        rows += rows // 2
    pixel_bytes = channels * dtype.itemsize
    if step < width * pixel_bytes:
        raise ValueError(f"step is {step}, but a row of {width} {encoding} pixels takes {width * pixel_bytes} bytes")
    if data.size < step * (rows - 1) + width * pixel_bytes:
        raise ValueError(
            f"the data is too short: {data.size} bytes, where {rows} rows of step {step} take {step * rows}"
        )
    pixels = np.ndarray((rows, width, channels), dtype, data, strides=(step, pixel_bytes, dtype.itemsize))
    return pixels[..., 0] if channels == 1 else pixels


def _decompressed(message: Any) -> tuple[np.ndarray, str]:
    """The pixels and their encoding, by compressed_image_transport's "ORIGINAL; CODEC compressed STORED"."""
    image_size(message)
    try:
        pixels = cv2.imdecode(np.frombuffer(message.data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise ValueError(f"the compressed image ({message.format[:60]!r}) is corrupt")
    original, _, compression = message.format.lower().partition(";")
    stored = compression.partition("compressed")[2].strip()
    if pixels.ndim == 3:
        layout = ("rgb" if stored.startswith("rgb") else "bgr") + ("a" if pixels.shape[2] == 4 else "")
    else:
        mosaic = original.strip().rstrip("0123456789")
        layout = mosaic if mosaic in _BAYER and not stored.startswith("mono") else "mono"
    return pixels, f"{layout}{8 * pixels.itemsize}"


def _compressed_size(data: memoryview, format_name: str) -> tuple[int, int]:
    """Read from the header, because a few kilobytes can unpack to gigabytes."""
    if data[:8] == _PNG_SIGNATURE:
        if len(data) < 24 or data[12:16] != b"IHDR":
            raise ValueError("the PNG is corrupt: it has no header")
        return struct.unpack_from(">II", data, 16)
    if data[:2] == b"\xff\xd8":
        return _jpeg_size(data)
    raise ValueError(f"the {len(data)} bytes of format {format_name[:60]!r} are corrupt, or neither JPEG nor PNG")


def _jpeg_size(data: memoryview) -> tuple[int, int]:
    position = 2
    for _ in range(_MAX_JPEG_SEGMENTS):
        if position + 9 > len(data) or data[position] != 0xFF:
            break
        marker = data[position + 1]
        if marker in _JPEG_FRAME_MARKERS:
            # Some OpenCV builds fill the missing part of a JPEG with grey and report success.
            if bytes(data[position:]).rfind(b"\xff\xd9") < 0:
                raise ValueError("the JPEG is corrupt: it is cut short")
            height, width = struct.unpack_from(">HH", data, position + 5)
            return width, height
        position += 1 if marker == 0xFF else 2 + struct.unpack_from(">H", data, position + 2)[0]
    raise ValueError("the JPEG is corrupt: it has no frame header")
