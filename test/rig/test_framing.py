import numpy as np
import pytest
from pair_tools import capture, colour, grey, pair

from rgbt_tracker_ros.rig import decoding
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.framing import Framer
from rgbt_tracker_ros.rig.telemetry import without_telemetry


def counting_framer(*args, **options):
    decoded = []
    framer = Framer(*args, decode=lambda m, camera: decoded.append(camera) or decoding.decode(m, camera), **options)
    return framer, decoded


def test_a_reused_capture_is_decoded_once():
    framer, decoded = counting_framer()
    held = capture("thermal", 0, grey())
    frames = [framer.frame(pair(index, colour(), held)) for index in range(3)]
    assert decoded.count("thermal") == 1
    assert frames[2].thermal is frames[0].thermal
    assert frames[2].rgb_stamp - frames[2].thermal_stamp == pytest.approx(2 / 30)


@pytest.mark.parametrize(("reference", "other"), [("rgb", "thermal"), ("thermal", "rgb")])
def test_unequal_sizes_are_never_taken_as_aligned(reference, other):
    framer, decoded = counting_framer(reference)
    frames = [framer.frame(pair(index, colour(640, 480), grey(640, 512))) for index in range(3)]
    assert all(frame.image(reference) is not None and frame.image(other) is None for frame in frames)
    assert "rgbt-tracker align" in framer.unaligned
    assert decoded.count(other) == 1
    alone = framer.frame(pair(3, **{other: colour(640, 480) if other == "rgb" else grey(640, 512)}))
    assert alone.rgb is None and alone.thermal is None


def test_a_calibration_for_another_shape_is_not_used():
    framer = Framer(calibration=Calibration(np.eye(3), rgb_size=(64, 48), thermal_size=(32, 24)))
    assert framer.frame(pair(0, colour(), grey(32, 24))).thermal is not None
    assert framer.frame(pair(1, colour(64, 32), grey(32, 24))).thermal is None
    assert "64 x 32" in framer.unaligned


def test_a_bad_image_of_a_new_size_changes_nothing():
    framer = Framer()
    framer.frame(pair(0, colour(), grey()))
    frame = framer.frame(pair(1, capture("rgb", 1, colour(), width=100), grey()))
    assert frame.rgb is None and frame.thermal is not None
    assert framer.refused == {"rgb": 1}
    assert "step" in framer.refusals["rgb"]
    assert framer.sizes["rgb"] == (64, 48)


@pytest.mark.parametrize("size", [(160, 122), (640, 514)])
@pytest.mark.parametrize("rows", [slice(0, 2), slice(-2, None)])
def test_telemetry_is_replaced_at_whichever_end_it_is(size, rows):
    random = np.random.default_rng(0)
    clean = random.integers(7900, 8100, size[::-1]).astype(np.uint16)
    image = clean.copy()
    image[rows] = random.integers(0, 65536, image[rows].shape)
    result = without_telemetry(image)
    assert result.min() >= 7900 and result.max() < 8100
    assert (result != clean).any(axis=1).sum() == 2
