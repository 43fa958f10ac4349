import numpy as np
import pytest

from rgbt_tracker_ros import Box, Frame, TargetResult, TrackResult, TrackState
from rgbt_tracker_ros.pipeline.overlay import Overlay

BOX = Box(200, 150, 12, 12)
RESULT = TrackResult(BOX, 0.9, TrackState.TRACKING, np.zeros((4, 4), np.float32), {"thermal": 1.0})


def green(picture):
    return (picture[..., 1].astype(int) - picture[..., 2]) > 60


@pytest.mark.parametrize(
    ("kind", "level", "unit"), [(np.uint16, 7900, 1), (np.int16, -900, 1), (np.float32, -12, 0.05)]
)
def test_a_small_faint_target_is_readable_among_extreme_pixels(kind, level, unit):
    counts = np.tile(np.linspace(0, 60, 320), (256, 1))
    counts[150:162, 200:212] = 200
    counts[100, ::16] = 30000
    thermal = (level + unit * counts).astype(kind)
    if kind is np.float32:
        thermal[::7, ::9] = np.nan
    picture = Overlay().draw(Frame(thermal=thermal, reference="thermal"), RESULT)
    assert np.median(picture[153:159, 203:209]) > 240
    assert 50 < np.median(picture[200:, 300:]) - np.median(picture[200:, :20]) < 100


@pytest.mark.parametrize(("layout", "width"), [("inset", 320), ("none", 320), ("side_by_side", 640)])
def test_the_reference_camera_keeps_its_pixels(layout, width):
    rgb = np.full((256, 320, 3), (90, 20, 10), np.uint8)
    frame = Frame(rgb, np.zeros((128, 160), np.uint8), np.diag([2.0, 2.0, 1.0]))
    picture = Overlay(layout).draw(frame, RESULT)
    assert picture.shape == (256, width, 3)
    assert picture[100, 100].tolist() == [10, 20, 90]
    rows, columns = np.nonzero(green(picture[30:175, :320]))
    assert (columns.mean(), rows.mean() + 30) == pytest.approx(BOX.centre, abs=1.5)


def test_the_other_camera_is_shown_in_the_reference_grid_while_that_one_is_away():
    overlay, zoom = Overlay("inset"), np.diag([2.0, 2.0, 1.0])
    thermal = np.zeros((128, 160), np.uint8)
    thermal[50:60, 50:60] = 255
    overlay.draw(Frame(np.zeros((256, 320, 3), np.uint8), thermal, zoom), None)
    picture = overlay.draw(Frame(None, thermal, zoom), None)
    assert picture.shape == (256, 320, 3)
    assert picture[110, 110, 0] == 255


def test_a_lost_target_has_no_box():
    lost = TrackResult(BOX, 0.0, TrackState.LOST, RESULT.response, {})
    assert not Overlay().draw(Frame(np.zeros((256, 320, 3), np.uint8)), lost)[30:].any()


def test_the_banner_fits_a_small_image():
    result = TargetResult(BOX, 0.55, TrackState.UNCERTAIN, RESULT.response, {"rgb": 0.5, "thermal": 0.5}, id=128)
    picture = Overlay("none", many=True).draw(Frame(np.zeros((120, 160, 3), np.uint8)), result)
    assert picture[:30, :100].any() and not picture[:, -4:].any()


def test_each_target_has_a_trail_of_its_own_colour():
    overlay = Overlay("none", many=True)
    for x in range(20, 200, 10):
        targets = [TargetResult(**vars(RESULT) | {"box": Box(x, 60 * n, 12, 12)}, id=n) for n in (1, 2)]
        picture = overlay.draw(Frame(np.zeros((256, 320, 3), np.uint8)), targets[0], targets)
    assert picture[66, 100].any() and picture[126, 100].any() and (picture[66, 100] != picture[126, 100]).any()
