import re
import tracemalloc

import cv2
import numpy as np
import pytest
from scene_files import write_scene_bag
from training_tools import SIZE, write_sequence

from rgbt_tracker_ros.data.sources import SourceOptions, find_recordings, open_source
from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.training.examples import clip_cache, frame_windows
from rgbt_tracker_ros.training.examples.mining import ClipSettings

FEW = ClipSettings(count=16, gap=2)


def cut(source, tmp_path, settings=FEW):
    return clip_cache.cache_recordings(find_recordings(source), settings, tmp_path / "clips")


def test_validation_is_split_off_by_recording(recordings, cached, caplog):
    taught, held_out = clip_cache.split(clip_cache.cache_recordings(recordings, FEW, cached.cache))
    assert [[reel.name for reel, _ in clips.parts] for clips in (taught, held_out)] == [["first"], ["second"]]
    assert len(taught.first(0.5)) == len(taught) // 2 == 4
    assert not caplog.records


@pytest.mark.parametrize("settings", [FEW, ClipSettings("centre", 16, 1)])
def test_a_single_recording_is_split_by_time(footage_folder, tmp_path, settings):
    (reel,) = cut(footage_folder / "first", tmp_path, settings)
    taught, held_out = ([reel.spans[index] for index in clips.parts[0][1]] for clips in clip_cache.split([reel]))
    assert np.max(taught) < np.min(held_out)


def test_a_recording_too_short_to_split_says_so(tmp_path):
    with pytest.raises(ValueError, match="too short"):
        clip_cache.split(cut(write_sequence(tmp_path / "brief", frames=5), tmp_path))


def test_clips_are_reused_until_the_recording_or_the_cache_changes(tmp_path):
    folder = write_sequence(tmp_path / "walk", frames=7)
    (reel,) = cut(folder, tmp_path)
    written, size = reel.path.stat().st_mtime_ns, reel.path.stat().st_size
    assert cut(folder, tmp_path)[0].path.stat().st_mtime_ns == written
    reel.path.write_bytes(b"cut short")
    assert cut(folder, tmp_path)[0].path.stat().st_size == size
    cv2.imwrite(str(folder / "infrared" / "0003.png"), Scene(size=SIZE).thermal(4))
    assert cut(folder, tmp_path)[0].path != reel.path


def test_problem_recordings_are_named_with_the_remedy(tmp_path, caplog):
    data = tmp_path / "data"
    write_sequence(data / "good", frames=7)
    write_sequence(data / "still", frames=7, still=True)
    write_sequence(data / "offset", frames=7, alter=lambda image: np.roll(image, (8, -15), (0, 1)))
    write_sequence(data / "zoomed", frames=7, alter=lambda image: cv2.resize(image[70:200, 30:200], SIZE))
    write_sequence(data / "smaller", frames=7, thermal_size=(160, 120))
    write_sequence(data / "brief", frames=2)
    assert [reel.name for reel in cut(data, tmp_path)] == ["good", "still", "zoomed"]
    said = {message.removeprefix("Left out ").partition(":")[0]: message for message in caplog.messages}
    assert said.keys() == {"still", "offset", "zoomed", "smaller", "brief"}
    assert "move the rig" in said["still"]
    assert re.search(r"\(-15, [78]\)", said["offset"])  # It is measured on a smaller picture.
    assert all("rgbt-tracker align" in said[name] for name in ("offset", "zoomed", "smaller"))
    with pytest.raises(ValueError, match=r"nothing to train on.*smaller.*--calibration"):
        cut(data / "smaller", tmp_path)


def test_a_calibrated_bag_with_unequal_rates_gives_aligned_pairs_of_one_moment(tmp_path):
    bag = write_scene_bag(tmp_path / "bag", 1.0, (("rgb", 30.0), ("thermal", 10.0)), thermal_size=(160, 120))
    homography = Scene(size=SIZE, thermal_size=(160, 120)).thermal_to_rgb
    Calibration(homography, rgb_size=SIZE, thermal_size=(160, 120)).save(tmp_path / "rig.yaml")
    recording = open_source(bag, SourceOptions(calibration=tmp_path / "rig.yaml"))
    assert 9 <= frame_windows.count_pictures(recording) <= 11

    ((_, window),) = frame_windows.windows(recording, [4], 2)
    scene, top = Scene(size=SIZE, hazards=False), int(homography[1, 2])

    def errors(index):
        rgb, heat = (image[top : top + 240].astype(float) for image in (scene.rgb(index), scene.thermal(index)))
        return np.abs(window[0].image[..., :3] - rgb).mean(), np.abs(window[0].heat - heat).mean()

    found = np.array([errors(index) for index in range(9, 22)])
    assert found[:, 0].min() < 0.5
    assert found[:, 0].argmin() == found[:, 1].argmin()


def test_raw_thermal_gives_the_clips_of_its_8_bit_picture(tmp_path):
    plain = write_sequence(tmp_path / "a" / "walk", frames=7)
    raw = write_sequence(tmp_path / "b" / "walk", frames=7, alter=lambda image: image.astype(np.uint16) + 7900)
    first, second = (cut(folder, tmp_path)[0].path for folder in (plain, raw))
    assert np.abs(np.fromfile(first, np.uint8).astype(int) - np.fromfile(second, np.uint8)).mean() < 0.1


def test_memory_does_not_grow_with_the_recording(tmp_path):
    peaks = []
    for seconds, count in ((0.5, 40), (3.0, 240)):
        bag = write_scene_bag(tmp_path / f"bag{count}", seconds)
        tracemalloc.start()
        cut(bag, tmp_path, ClipSettings(count=count, gap=2))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
