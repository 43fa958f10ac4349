from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.rig.alignment.edges import transformed
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.lens import Lens

DISTORTIONS = {
    "plumb_bob": (-0.28, 0.09, 0.002, -0.001, -0.01),
    "rational_polynomial": (0.5, -0.1, 0.001, 0.002, 0.01, 0.8, -0.02, 0.01),
    "equidistant": (-0.03, 0.02, -0.01, 0.002),
}
THERMAL = Lens((384, 288), 520, 515, 190, 146, "plumb_bob", (-0.35, 0.1, 0, 0, -0.2))
TURN, SHIFT = np.array([0.02, -0.03, 0.04]), np.array([0.08, -0.02, 0.01])
FILE = "format_version: 1\nthermal_to_rgb: [[2, 0, 10], [0, 2, 20], [1e-5, 0, 1]]\ntime_offset: -0.15\n"


def wide(model):
    return Lens((1280, 720), 900, 905, 650, 350, model, DISTORTIONS[model])


def opencv_pixels(lens, points):
    """In Box coordinates, which are half a pixel from OpenCV's."""
    matrix = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1.0]])
    project = cv2.fisheye.projectPoints if lens.model == "equidistant" else cv2.projectPoints
    return project(points[None], np.zeros(3), np.zeros(3), matrix, np.array(lens.distortion))[0].reshape(-1, 2) + 0.5


def rig(model):
    return Calibration.from_cameras(wide(model), THERMAL, cv2.Rodrigues(TURN)[0], SHIFT, 4.0)


@pytest.mark.parametrize("model", DISTORTIONS)
def test_rays_and_pixels_agree_with_opencv(model):
    lens = wide(model)
    pixels = np.random.default_rng(0).uniform(0, lens.size, (100, 2))
    rays = lens.rays(pixels)
    assert np.allclose(np.linalg.norm(rays, axis=1), 1)
    assert np.allclose(opencv_pixels(lens, rays), pixels, atol=1e-5)
    assert np.allclose(lens.project(rays), pixels, atol=1e-5)
    assert lens.ray(lens.cx + 0.5, lens.cy + 0.5) == pytest.approx([0, 0, 1])


@pytest.mark.parametrize("model", DISTORTIONS)
def test_undistortion_maps_agree_with_the_lens_at_another_size(model):
    lens = wide(model)
    across, down = cv2.convertMaps(*lens.undistortion_maps((640, 360)), cv2.CV_32FC1)
    ray = np.linalg.solve(lens.matrix, (2 * 50.5, 2 * 30.5, 1))
    assert (across[30, 50] + 0.5, down[30, 50] + 0.5) == pytest.approx(lens.project(ray[None])[0] / 2, abs=0.05)


@pytest.mark.parametrize("reference", ["rgb", "thermal"])
@pytest.mark.parametrize("model", DISTORTIONS)
def test_the_local_homography_is_right_around_any_box(model, reference):
    random = np.random.default_rng(1)
    for centre in random.uniform((-1.2, -0.85), (1.2, 0.85), (20, 2)):
        points = np.c_[centre + random.uniform(-0.15, 0.15, (12, 2)), np.full(12, 4.0)]
        thermal = opencv_pixels(THERMAL, points)
        rgb = opencv_pixels(wide(model), points @ cv2.Rodrigues(TURN)[0].T + SHIFT)
        matrix = rig(model).homography(Box.around(rgb if reference == "rgb" else thermal), reference)
        assert np.abs(transformed(matrix, thermal) - rgb).max() < 0.7


@pytest.mark.parametrize("model", DISTORTIONS)
def test_a_box_outside_the_thermal_view_stays_outside(model):
    for centre in ((20, 20), (1270, 360), (60, 700), (-500, 9000)):
        matrix = rig(model).homography(Box.from_centre(*centre, 30, 30))
        x, y = transformed(np.linalg.inv(matrix), np.array([centre]))[0]
        assert not (0 < x < 384 and 0 < y < 288)


def test_camera_info_with_binning_and_a_region():
    region = SimpleNamespace(x_offset=100, y_offset=40, width=800, height=600)
    shared = {"width": 1280, "height": 720, "distortion_model": "plumb_bob", "binning_x": 2, "binning_y": 2}
    matrix = [900, 0, 650, 0, 905, 350, 0, 0, 1]
    for fields in ({"k": matrix, "d": DISTORTIONS["plumb_bob"]}, {"K": matrix, "D": DISTORTIONS["plumb_bob"]}):
        lens = Lens.from_camera_info(SimpleNamespace(roi=region, **shared, **fields))
        assert lens.size == (400, 300)
        assert lens.ray(30, 50) == pytest.approx(wide("plumb_bob").ray(160, 140))
    blank = SimpleNamespace(roi=region, k=[0] * 9, d=[], **shared)
    assert not Lens.is_in(blank)
    with pytest.raises(ValueError, match="not calibrated"):
        Lens.from_camera_info(blank)


def test_a_body_frame_in_place_of_an_optical_one_is_refused():
    with pytest.raises(ValueError, match="optical frames"):
        Calibration.from_cameras(THERMAL, THERMAL, np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]), SHIFT, 4.0)


def test_resized_images_are_allowed_for_and_other_shapes_refused():
    calibration, box = rig("plumb_bob"), Box(500, 300, 60, 80)
    halved = calibration.homography(Box(250, 150, 30, 40), "rgb", (640, 360), (384, 288))
    assert np.allclose(halved, np.diag([0.5, 0.5, 1]) @ calibration.homography(box))
    with pytest.raises(ValueError, match="1280 x 720, not 640 x 480"):
        calibration.homography(box, "rgb", (640, 480))


def test_a_saved_file_loads_the_same(tmp_path):
    rig("equidistant").save(tmp_path / "rig.yaml")
    loaded = Calibration.load(tmp_path / "rig.yaml")
    assert np.array_equal(loaded.thermal_to_rgb, rig("equidistant").thermal_to_rgb)
    assert (loaded.rgb_lens, loaded.thermal_lens, loaded.rgb_size) == (wide("equidistant"), THERMAL, (1280, 720))


@pytest.mark.parametrize(
    "content",
    [
        FILE.encode(),
        FILE.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        FILE.encode("utf-16"),
        FILE.replace("], [", ", ").replace("[[", "[").replace("]]", "]").encode(),
    ],
)
def test_version_1_as_people_save_it(tmp_path, content):
    (tmp_path / "rig.yaml").write_bytes(content)
    loaded = Calibration.load(tmp_path / "rig.yaml")
    assert loaded.homography().tolist() == [[2, 0, 10], [0, 2, 20], [1e-5, 0, 1]]
    assert loaded.time_offset == -0.15


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must hold the keys"),
        (FILE.replace("version: 1", "version: 2"), "format_version is 2"),
        (FILE.replace("time_offset", "time_ofset"), "did you mean 'time_offset'"),
        (FILE.replace("-0.15", "-0,15"), "time_offset must be a finite number"),
        (FILE.replace("[0, 2, 20]", "[4, 0, 20]"), "invertible"),
        (FILE.replace(", 20]", "]"), "9 finite numbers"),
        (FILE.replace("]]", "]"), "line 2"),
        (FILE + "rgb_size: [640.5, 480]", "whole pixels"),
        (FILE + "rgb_lens: {size: [640, 480]}", "rgb_lens lacks fx"),
        pytest.param("#" * 2**21, "larger than", id="large"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "rig.yaml").write_text(text)
    with pytest.raises(ValueError, match=f"rig.yaml.*{cause}"):
        Calibration.load(tmp_path / "rig.yaml")
