"""Image and CompressedImage messages, from rclpy or rosbags, as the arrays that `Frame` takes."""

import io
import struct
import warnings
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin, PpmImagePlugin, TiffImagePlugin, WebPImagePlugin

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
    "nv24": (1, None, None),
}
PLANAR = {"nv12": 1.5, "nv21": 1.5, "nv24": 3.0}  # bytes a pixel: a plane of brightness, then one of colour
# BT.601 in video range, as OpenCV reads the other YUV layouts.
_YUV_TO_RGB = np.array([[1.164, 0, 1.596, -222.912], [1.164, -0.391, -0.813, 135.488], [1.164, 2.018, 0, -276.928]])
# Each encoding's layout and sample type.
ENCODINGS: dict[str, tuple[str, str]] = {
    **{
        f"{layout}{bits}": (layout, f"uint{bits}")
        for layout in ("mono", "rgb", "bgr", "rgba", "bgra", *_BAYER)
        for bits in (8, 16)
    },
    **{layout: (layout, "uint8") for layout in ("uyvy", "yuyv", *PLANAR)},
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

_FILE_FORMATS = (
    JpegImagePlugin.JpegImageFile.format,
    PngImagePlugin.PngImageFile.format,
    BmpImagePlugin.BmpImageFile.format,
    PpmImagePlugin.PpmImageFile.format,
    WebPImagePlugin.WebPImageFile.format,
)
_MEASURED = ("mono16", "16uc1", "16sc1", "32fc1")
_MIN_LEVELS = 32
_GREY_SPREAD = 8  # between the channels of a pixel
_ONE_CHANNEL = {"uint8": "mono8", "uint16": "mono16", "int16": "16SC1", "float32": "32FC1", "float64": "64FC1"}


def decode(message: Any, camera: str) -> np.ndarray:
    """The message's picture as `Frame` takes it for `camera`. It may be a read-only view of the message.

    rgb: (H, W, 3) uint8 in RGB order. thermal: (H, W) uint8, uint16, int16 or float32, with its values untouched.
    A message that cannot be decoded raises ValueError with the cause.
    """
    if hasattr(message, "format"):
        return convert(*_decompressed(message, camera), camera)
    return convert(_view(message), message.encoding, camera)


def image_size(message: Any) -> tuple[int, int]:
    """Width and height, read without decoding. A size beyond the limit raises ValueError."""
    if hasattr(message, "format"):
        return stored_size(io.BytesIO(message.data), f"the compressed image ({message.format[:60]!r})")
    return checked_size(int(message.width), int(message.height))


def stored_size(file: BinaryIO, name: str) -> tuple[int, int]:
    """Width and height from an image file's header, because a few kilobytes can unpack to gigabytes."""
    head = file.read(16)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if head[:2] in (b"II", b"MM"):  # Pillow would not open every type of sample that OpenCV reads.
                tags = TiffImagePlugin.ImageFileDirectory_v2(head if 43 in head[2:4] else head[:8])
                file.seek(tags.next)
                tags.load(file)
                size = tags[TiffImagePlugin.IMAGEWIDTH], tags[TiffImagePlugin.IMAGELENGTH]
            else:
                size = Image.open(file, formats=_FILE_FORMATS).size
    except Image.DecompressionBombError:
        raise ValueError(f"{name} is too large; each side must be 1 to {MAX_IMAGE_SIDE} pixels") from None
    except (OSError, KeyError, SyntaxError, ValueError, struct.error) as error:
        raise ValueError(f"{name} is not a readable image: it is corrupt, or not JPEG, PNG or TIFF") from error
    return checked_size(*size, name)


def checked_size(width: int, height: int, name: str = "the image") -> tuple[int, int]:
    if not (1 <= width <= MAX_IMAGE_SIDE and 1 <= height <= MAX_IMAGE_SIDE):
        raise ValueError(f"{name} is {width} x {height}; each side must be 1 to {MAX_IMAGE_SIDE} pixels")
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
        if layout == "nv24":
            brightness, colour = np.split(pixels, [len(pixels) // 3])
            planes = brightness, colour.reshape(*brightness.shape, 2)
            return cv2.transform(np.dstack(planes), _YUV_TO_RGB) if camera == "rgb" else brightness
        pixels = pixels if code is None else cv2.cvtColor(pixels, code)
        return _to_8_bits(pixels) if camera == "rgb" and sample == "uint16" else pixels
    except cv2.error as error:
        raise ValueError(f"an array of shape {pixels.shape} is not a valid {encoding} image") from error


def from_opencv(pixels: np.ndarray, camera: str) -> np.ndarray:
    """An image as OpenCV loads it, in the form that `decode` returns."""
    if pixels.ndim == 2:
        return convert(pixels, _ONE_CHANNEL.get(pixels.dtype.name, pixels.dtype.name), camera)
    return convert(pixels, f"{'bgra' if pixels.shape[2] == 4 else 'bgr'}{8 * pixels.itemsize}", camera)


def is_grey(pixels: np.ndarray) -> bool:
    """Whether no pixel has more colour than compression can give it. A black picture is the night's, not grey."""
    spread = _GREY_SPREAD * (257 if pixels.dtype == np.uint16 else 1)
    return pixels.ndim == 2 or bool(pixels.any() and np.ptp(pixels[..., :3], axis=2).max() <= spread)


def _described(encoding: str) -> tuple[str, str]:
    if encoding.lower() not in _BY_LOWER_CASE:
        raise ValueError(f"unknown encoding {encoding[:40]!r}; the known ones are {', '.join(ENCODINGS)}")
    return _BY_LOWER_CASE[encoding.lower()]


def _to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Drivers put 10, 12 or 16 bits in 16 without saying which, so white is set by the picture.

    It is the brightest region, unless that is a lamp far above the rest. Single hot pixels do not count.
    """
    sample = pixels[:: len(pixels) // 48 | 1, :: pixels.shape[1] // 48 | 1]
    sample = cv2.medianBlur(sample.max(2), 3)
    top = min(float(sample.max()), 4 * float(np.percentile(sample, 95)))
    # Twelve bits, the most usual, keep their own white. There is no step, which would make the picture flicker.
    white = np.interp(top, (255, 1023, 2047, 4095, 65535), (255, 1023, 4095, 4095, 65535))
    return cv2.convertScaleAbs(pixels, alpha=255 / float(white))


def _view(message: Any) -> np.ndarray:
    encoding, step = message.encoding, int(message.step)
    layout, sample = _described(encoding)
    width, rows = image_size(message)
    channels = _LAYOUTS[layout][0]
    dtype = np.dtype(sample).newbyteorder(">" if message.is_bigendian else "<")
    data = np.frombuffer(message.data, np.uint8)
    halved = PLANAR.get(layout) == 1.5
    if (channels == 2 or halved) and (width % 2 or (halved and rows % 2)):
        raise ValueError(f"{encoding} shares colour between pairs of pixels, so it cannot be {width} x {rows}")
    if layout in PLANAR:
        if data.size == step * rows and step >= PLANAR[layout] * width:  # the step counts the colour plane too
            step = int(step / PLANAR[layout])
        if layout == "nv24" and step >= width and data.size >= 3 * rows * step:  # its rows of colour are twice as long
            brightness, colour = data[: rows * step], data[rows * step : 3 * rows * step]
            planes = brightness.reshape(rows, -1)[:, :width], colour.reshape(rows, -1)[:, : 2 * width]
            return np.vstack([plane.reshape(-1, width) for plane in planes])
        rows = int(rows * PLANAR[layout])
    pixel_bytes = channels * dtype.itemsize
    if step < width * pixel_bytes:
        raise ValueError(f"step is {step}, but a row of {width} {encoding} pixels takes {width * pixel_bytes} bytes")
    if data.size < step * (rows - 1) + width * pixel_bytes:
        raise ValueError(
            f"the data is too short: {data.size} bytes, where {rows} rows of step {step} take {step * rows}"
        )
    pixels = np.ndarray((rows, width, channels), dtype, data, strides=(step, pixel_bytes, dtype.itemsize))
    return pixels[..., 0] if channels == 1 else pixels


def _decompressed(message: Any, camera: str) -> tuple[np.ndarray, str]:
    """The pixels and their encoding, by compressed_image_transport's "ORIGINAL; CODEC compressed STORED"."""
    image_size(message)
    data = bytes(message.data)
    # Some OpenCV builds fill the missing part of a JPEG with grey and report success.
    if data.startswith(b"\xff\xd8") and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):
        raise ValueError("the JPEG is corrupt: it is cut short")
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise ValueError(f"the compressed image ({message.format[:60]!r}) is corrupt")
    original, _, compression = (part.strip() for part in message.format.lower().partition(";"))
    if camera == "thermal" and original in _MEASURED and pixels.itemsize == 1 and np.ptp(pixels) < _MIN_LEVELS:
        raise ValueError(
            f"{message.format[:60]!r} has cut the counts to 8 bits, which leaves a blank image: have the camera "
            "send PNG (compressed_image_transport's parameter format), or raw images"
        )
    # TIFF is written from the original's channels as they lie.
    stored = original if compression.startswith("tiff") else compression.partition("compressed")[2].strip()
    if pixels.ndim == 2 and pixels.dtype.kind != "u":
        return pixels, _ONE_CHANNEL.get(pixels.dtype.name, original)
    if pixels.ndim == 3:
        layout = ("rgb" if stored.startswith("rgb") else "bgr") + ("a" if pixels.shape[2] == 4 else "")
    else:
        mosaic = original.rstrip("0123456789")
        layout = mosaic if mosaic in _BAYER and not stored.startswith("mono") else "mono"
    return pixels, f"{layout}{8 * pixels.itemsize}"
