from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from misalign import RIGS, Trial, grey_pairs, images_of

from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.rig.alignment.aligner import align
from rgbt_tracker_ros.rig.alignment.clips import collect
from rgbt_tracker_ros.rig.alignment.edges import transformed
from rgbt_tracker_ros.rig.lens import Lens

SCENE = Scene(size=(320, 256), hazards=False)
POINTS = np.array([(x, y) for x in (30, 160, 290) for y in (70, 150, 230)], float)


@pytest.fixture(scope="module")
def frames():
    return [(cv2.cvtColor(SCENE.rgb(i), cv2.COLOR_RGB2GRAY), SCENE.thermal(i)) for i in range(60, 120)]


def test_a_wider_thermal_camera_with_a_delay(frames):
    trial = Trial(frames, RIGS["wide thermal"], 0)
    found = align(*trial.clips).calibration
    assert abs(trial.late) > 0.1
    assert trial.pixels_off(found) < 1 and trial.frames_off(found) < 0.5


def test_celsius_with_holes_on_a_clock_that_counts_from_boot(frames):
    def celsius(image):
        degrees = image.astype(np.float32) / 20 - 5
        degrees[::37, ::41] = np.nan
        return degrees

    found = align(*collect(images_of(((rgb, celsius(heat)) for rgb, heat in frames), late=-1.7e9, thermal_step=3)))
    assert found.calibration.time_offset == pytest.approx(1.7e9, abs=1 / 60)
    assert np.abs(transformed(found.calibration.thermal_to_rgb, POINTS) - POINTS).max() < 1.5


def test_a_distorting_lens_is_allowed_for(frames):
    lens = Lens((320, 256), 300, 300, 159.5, 127.5, distortion=(-0.3, 0.08))
    rays = lens.rays(np.indices((256, 320))[::-1].reshape(2, -1).T + 0.5) @ lens.matrix.T
    source = np.float32(rays[:, :2] / rays[:, 2:] - 0.5).reshape(256, 320, 2)
    bent = ((rgb, cv2.remap(heat, source, None, cv2.INTER_LINEAR)) for rgb, heat in frames[::6])
    found = align(*collect(images_of(bent), lenses={"thermal": lens}), 0.0).calibration
    assert np.abs(found.to_rgb(POINTS) - source[POINTS[:, 1].astype(int), POINTS[:, 0].astype(int)]).max() < 1.5


@pytest.mark.parametrize("kind", ["another street", "darkness"])
def test_views_with_nothing_in_common_are_refused(frames, kind):
    random = np.random.default_rng(0)
    other = Scene(5, (320, 256), hazards=False)
    rgb = [random.integers(0, 3, (256, 320), np.uint8) if kind == "darkness" else other.rgb(i)[::-1] for i in range(8)]
    with pytest.raises(ValueError, match="too few edges"):
        align(*collect(images_of(zip(rgb, (heat for _, heat in frames), strict=False))), 0.0)


def test_a_still_scene_gives_no_time_offset(frames):
    random = np.random.default_rng(0)
    still = ([cv2.add(image, random.integers(0, 4, image.shape, np.uint8)) for image in frames[0]] for _ in range(45))
    with pytest.raises(ValueError, match=r"too little moves.*--time-offset"):
        align(*collect(images_of(still)))


def test_collecting_passes_over_bad_and_frozen_images_and_ends_at_a_loop(frames):
    def broken():
        raise ValueError("the JPEG is corrupt")

    bad = SimpleNamespace(camera="thermal", stamp=0.0, arrival=0.0, decode=broken)
    frozen = [(rgb, frames[min(index, 39)][1]) for index, (rgb, _) in enumerate(frames)]
    rgb, thermal = collect([bad, *images_of(frozen), *images_of(frames)])
    assert (len(rgb.images), len(thermal.images)) == (60, 40)
    with pytest.raises(ValueError, match=r"no usable thermal image.*corrupt"):
        collect([bad, next(images_of(frames))])


def test_real_pairs_at_other_resolutions_and_fields_of_view(shared_data):
    trial = Trial(grey_pairs(shared_data / "rgbt" / "gtot_Quarreling", 60), RIGS["160 wide"], 0)
    found = align(*trial.clips).calibration
    assert trial.pixels_off(found) < 3 and trial.frames_off(found) < 1
