import array
import struct
import tracemalloc
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from rgbt_tracker_ros import Frame
from rgbt_tracker_ros.rig.decoding import ENCODINGS, convert, decode, image_size
from rgbt_tracker_ros.rig.encoding import compressed_fields, image_fields

ORANGE = (200, 120, 40)
YUV = {"y": 131, "u": 81, "v": 169}  # ORANGE by BT.601, in video range


def raw(pixels, encoding, padding=0, big_endian=False, **changes):
    ordered = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">" if big_endian else "<"))
    rows = np.pad(ordered.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)), constant_values=99)
    fields = {"height": len(pixels), "width": pixels.shape[1], "step": rows.shape[1], "is_bigendian": big_endian}
    return SimpleNamespace(**{**fields, "encoding": encoding, "data": array.array("B", rows.tobytes()), **changes})


def compressed(pixels, suffix, format_name=""):
    return SimpleNamespace(format=format_name, data=cv2.imencode(suffix, pixels)[1].tobytes())


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).uniform(0, 255 if dtype == np.uint8 else 30000, shape).astype(dtype)


def mosaic(pattern):
    return np.tile(np.uint8([ORANGE["rgb".index(letter)] for letter in pattern]).reshape(2, 2), (4, 6))


@pytest.mark.parametrize("padding", [0, 1, 6])
@pytest.mark.parametrize("encoding", ["rgb8", "bgr8", "rgba8", "bgra8"])
def test_colour_comes_out_in_rgb_order(encoding, padding):
    rgba = noise(5, 7, 4)
    pixels = rgba[..., ["rgba".index(letter) for letter in encoding[:-1]]]
    assert np.array_equal(decode(raw(pixels, encoding, padding), "rgb"), rgba[..., :3])


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("padding", [0, 1, 8])
@pytest.mark.parametrize("encoding", ["mono8", "8UC1", "mono16", "16UC1", "16SC1", "32FC1"])
def test_thermal_values_are_untouched(encoding, padding, big_endian):
    pixels = noise(5, 7, dtype=np.dtype(ENCODINGS[encoding][1]))
    if pixels.dtype.kind != "u":
        pixels[0, :2] = -40, np.nan if pixels.dtype.kind == "f" else -1
    decoded = decode(raw(pixels, encoding, padding, big_endian), "thermal")
    assert decoded.dtype == pixels.dtype
    np.testing.assert_array_equal(cv2.flip(decoded, 0), pixels[::-1])  # and OpenCV takes the array


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_names_give_the_first_two_rows(pattern):
    assert (decode(raw(mosaic(pattern), f"bayer_{pattern}8", 3), "rgb") == ORANGE).all()
    twelve_bits = np.uint16(mosaic(pattern) * (4095 / 255))
    assert (decode(raw(twelve_bits, f"bayer_{pattern}16", big_endian=True), "rgb") == ORANGE).all()


@pytest.mark.parametrize(
    ("encoding", "order"), [("yuv422", "uyvy"), ("uyvy", "uyvy"), ("yuv422_yuy2", "yuyv"), ("yuyv", "yuyv")]
)
def test_packed_yuv(encoding, order):
    message = raw(np.tile(np.uint8([YUV[letter] for letter in order]).reshape(2, 2), (3, 4, 1)), encoding, 2)
    assert np.allclose(decode(message, "rgb"), ORANGE, atol=2)
    assert (decode(message, "thermal") == YUV["y"]).all()


@pytest.mark.parametrize("step", [8, 12])
@pytest.mark.parametrize(("encoding", "order"), [("nv12", "uv"), ("nv21", "vu")])
def test_planar_yuv(encoding, order, step):
    planes = np.vstack([np.full((4, 8), YUV["y"]), np.tile([YUV[letter] for letter in order], (2, 4))])
    decoded = decode(raw(np.uint8(planes), encoding, height=4, step=step), "rgb")
    assert decoded.shape == (4, 8, 3) and np.allclose(decoded, ORANGE, atol=2)


@pytest.mark.parametrize(("padding", "step"), [(0, 6), (0, 18), (2, 8)])
def test_nv24(padding, step):
    rows = [[YUV["y"]] * 6 + [0] * padding] * 3, [[YUV["u"], YUV["v"]] * 6 + [0] * 2 * padding] * 3
    data = array.array("B", [value for plane in rows for row in plane for value in row])
    message = raw(noise(3, 6), "nv24", step=step, data=data)
    assert np.abs(decode(message, "rgb") - np.array(ORANGE)).max() <= 2
    assert (decode(message, "thermal") == np.full((3, 6), YUV["y"])).all()


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("hot_pixel", [False, True])
def test_deep_colour_is_as_bright_as_its_8_bit_version(bits, hot_pixel):
    picture = cv2.resize(noise(6, 8, 3), (160, 120), interpolation=cv2.INTER_NEAREST)
    deep = picture.astype(np.uint16) << (bits - 8)
    deep[0, 0] = deep[60, 60] = 65535 if hot_pixel else 0
    assert np.median(np.abs(decode(raw(deep, "rgb16"), "rgb") - picture.astype(int))) <= 2


@pytest.mark.parametrize(
    ("encoding", "pixels"),
    [("rgb8", noise(5, 7, 3)), ("mono16", noise(5, 7, dtype=np.uint16)), ("32FC1", noise(5, 7, dtype=np.float32))],
)
def test_tiff_holds_the_original_as_it_was(encoding, pixels):
    message = compressed(pixels, ".tiff", f"{encoding}; tiff compressed ")
    assert np.array_equal(decode(message, "rgb" if pixels.ndim == 3 else "thermal"), pixels)


@pytest.mark.parametrize(("name", "level"), [("16UC1; jpeg compressed ", 255), ("mono16; jpeg compressed mono8", 31)])
def test_counts_that_jpeg_has_flattened_are_refused_with_the_remedy(name, level):
    with pytest.raises(ValueError, match=r"blank image.*PNG"):
        decode(compressed(np.full((16, 16), level, np.uint8), ".jpg", name), "thermal")
    assert decode(compressed(noise(16, 16), ".jpg", name), "thermal").shape == (16, 16)


def test_grey_published_as_colour_is_the_same_thermal_image():
    grey = np.arange(256, dtype=np.uint8).reshape(16, 16)
    assert np.array_equal(decode(raw(np.dstack([grey] * 3), "bgr8"), "thermal"), grey)


def test_frame_forms_are_views_of_the_message():
    for pixels, camera in ((noise(4, 6, 3), "rgb"), (noise(4, 6, dtype=np.uint16), "thermal")):
        message = SimpleNamespace(**image_fields(pixels))
        assert np.array_equal(decode(message, camera), pixels)
        assert np.shares_memory(decode(message, camera), pixels)


def test_png_is_lossless_and_jpeg_keeps_the_colours():
    for pixels, camera in ((noise(9, 8, 3), "rgb"), (noise(9, 8, dtype=np.uint16), "thermal")):
        assert np.array_equal(decode(SimpleNamespace(**compressed_fields(pixels)), camera), pixels)
    message = SimpleNamespace(**compressed_fields(np.full((16, 24, 3), ORANGE, np.uint8), "jpeg"))
    assert image_size(message) == (24, 16)
    assert np.allclose(decode(message, "rgb"), ORANGE, atol=3)
    with pytest.raises(ValueError, match="jpeg cannot hold mono16"):
        compressed_fields(noise(4, 4, dtype=np.uint16), "jpeg")


@pytest.mark.parametrize(
    ("format_name", "stored"),
    [
        ("png", ORANGE[::-1]),
        ("", (*ORANGE[::-1], 255)),
        ("rgb8; png compressed bgr8", ORANGE[::-1]),
        ("rgb8; png compressed rgb8", ORANGE),
    ],
)
def test_the_format_gives_the_stored_order(format_name, stored):
    pixels = np.full((4, 4, len(stored)), stored, np.uint8)
    assert (decode(compressed(pixels, ".png", format_name), "rgb") == ORANGE).all()


def test_a_compressed_mosaic_is_demosaiced_unless_it_was_made_grey():
    assert (decode(compressed(mosaic("grbg"), ".png", "bayer_grbg8; png compressed "), "rgb") == ORANGE).all()
    grey = noise(8, 8)
    assert np.array_equal(decode(compressed(grey, ".png", "bayer_grbg8; png compressed mono8"), "rgb")[..., 0], grey)


JPEG, PNG = (compressed(noise(32, 32), suffix).data for suffix in (".jpg", ".png"))
HUGE = b"IHDR" + struct.pack(">II", 30000, 30000) + PNG[24:29]
SIZE_AT = JPEG.index(b"\xff\xc0") + 5


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (raw(noise(4, 6, dtype=np.uint16), "mono16", step=6), "step is 6"),
        (raw(noise(4, 6), "mono8", height=5), "too short"),
        (raw(noise(4, 6), "mono12"), "unknown encoding 'mono12'"),
        (raw(noise(4, 6), "mono8", width=0), "0 x 4"),
        (raw(noise(4, 5, 2), "yuyv"), "pairs of pixels"),
        (raw(noise(4, 6, dtype=np.float32), "32FC1"), "swapped"),
        (raw(noise(4, 6), "mono8", width=60000, height=60000), "1 to 8192"),
        (SimpleNamespace(format="jpeg", data=b""), "corrupt"),
        (SimpleNamespace(format="h264", data=b"\0\0\0\1" * 9), "not JPEG, PNG or TIFF"),
        (SimpleNamespace(format="jpeg", data=JPEG[:-200]), "cut short"),
        (SimpleNamespace(format="png", data=PNG[:-200]), "corrupt"),
        (SimpleNamespace(format="jpeg", data=JPEG[:SIZE_AT] + b"\x70\0\x70\0" + JPEG[SIZE_AT + 4 :]), "1 to 8192"),
        (
            SimpleNamespace(format="png", data=PNG[:12] + HUGE + struct.pack(">I", zlib.crc32(HUGE)) + PNG[33:]),
            "1 to 8192",
        ),
    ],
)
def test_bad_messages_are_refused_with_the_cause_and_without_allocating(message, cause):
    Image.init()  # Pillow would import its readers on the first header that it does not know.
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=cause):
            decode(message, "rgb")
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_any_message_gives_a_frame_or_a_value_error():
    random = np.random.default_rng(1)
    accepted = 0
    for _ in range(1500):
        width, height, step, length = random.integers(0, (9, 9, 70, 600)).tolist()
        encoding, camera = random.choice(list(ENCODINGS)), random.choice(["rgb", "thermal"])
        message = raw(noise(1, 1), encoding, width=width, height=height, step=step, data=bytes(length))
        if random.random() < 0.2:
            damaged = bytearray(JPEG)
            damaged[random.integers(200)] = random.integers(256)
            message = SimpleNamespace(format="jpeg", data=damaged[: random.choice([len(JPEG), length])])
        try:
            image = decode(message, camera)
        except ValueError:
            continue
        assert Frame(**{camera: image}).image(camera).shape[1::-1] == image_size(message)
        accepted += 1
    assert accepted > 200


@pytest.mark.parametrize("encoding", ["bayer_rggb8", "bayer_grbg8", "yuv422", "yuv422_yuy2", "bgra8", "mono8"])
def test_colours_equal_cv_bridges(encoding):
    bridge = pytest.importorskip("cv_bridge").CvBridge()
    message = raw(noise(8, 12, bridge.encoding_to_dtype_with_channels(encoding)[1]), encoding)
    theirs = bridge.imgmsg_to_cv2(message, "rgb8")
    assert np.array_equal(decode(message, "rgb"), theirs)
    assert np.array_equal(convert(bridge.imgmsg_to_cv2(message), encoding, "rgb"), theirs)
