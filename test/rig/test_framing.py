import cv2
import numpy as np
import pytest
from pair_tools import capture, colour, grey, pair

from rgbt_tracker_ros.data.sources import open_source
from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.rig import decoding
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.framing import Framer
from rgbt_tracker_ros.tracking.telemetry import without_telemetry

SCENE = Scene(size=(320, 256), hazards=False)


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


def zoomed(image, zoom, shift=0.0):
    matrix = cv2.getRotationMatrix2D((image.shape[1] / 2, len(image) / 2), 0, zoom)
    matrix[0, 2] += shift * image.shape[1]
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def uses_both(framer, seconds, rgb=None, thermal=None):
    images = SCENE.rgb(0) if rgb is None else rgb, SCENE.thermal(0) if thermal is None else thermal
    return len(framer.frame(pair(round(30 * seconds), *images)).images()) == 2


@pytest.mark.parametrize("reference", ["rgb", "thermal"])
@pytest.mark.parametrize(("zoom", "shift"), [(1.4, 0), (0.75, 0), (1.15, 0), (1, 0.06), (3, 0)])
def test_cameras_of_one_size_are_used_together_only_if_their_pictures_agree(reference, zoom, shift):
    aligned, unaligned = (Framer(reference, alignment="auto") for _ in range(2))
    assert uses_both(aligned, 0) and not aligned.unaligned and not aligned.unconfirmed
    assert not uses_both(unaligned, 0, thermal=zoomed(SCENE.thermal(0), zoom, shift))
    assert "rgbt-tracker align" in unaligned.unaligned


@pytest.mark.parametrize("options", [{"alignment": "auto"}, {"calibration": Calibration(np.eye(3))}])
def test_a_camera_that_is_knocked_is_dropped_and_taken_back(options):
    framer, knocked = Framer(**options), zoomed(SCENE.thermal(0), 1, 0.12)
    assert uses_both(framer, 0)
    assert [uses_both(framer, seconds, thermal=knocked) for seconds in (2, 4, 6)] == [True, True, False]
    assert not uses_both(framer, 8, rgb=colour(320, 256), thermal=knocked)
    assert uses_both(framer, 10)


@pytest.mark.parametrize("noise", [9, 256])
def test_in_the_dark_both_are_used_on_trust_until_the_pictures_can_tell(noise):
    framer = Framer(alignment="auto")
    assert uses_both(framer, 0, rgb=np.random.default_rng(0).integers(0, noise, (256, 320, 3), np.uint8))
    assert "on trust" in framer.unconfirmed
    assert not uses_both(framer, 1, thermal=zoomed(SCENE.thermal(0), 1.4))


def test_real_rigs_are_seen_to_be_aligned_and_other_lenses_are_not(shared_data):
    for folder in [*(shared_data / "rgbt").iterdir(), *(shared_data / "unlabelled").iterdir()]:
        rgb, thermal = next(open_source(folder).frames()).images().values()
        assert uses_both(Framer(alignment="auto"), 0, rgb, thermal), folder.name
        if folder.name != "m3svd_0117_1620":  # It starts in thick smoke.
            assert not uses_both(Framer(alignment="auto"), 0, rgb, zoomed(thermal, 1.4)), folder.name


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
    assert (result != clean).any(axis=1).sum() == 4
