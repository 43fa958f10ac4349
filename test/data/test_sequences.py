import cv2
import numpy as np
import pytest
from recordings import path_of, picture, write_frames, write_rows, write_sequence, write_video

from rgbt_tracker_ros.data.sources import SourceOptions, find_recordings, open_source


def left_edge(image):
    return cv2.boundingRect((np.atleast_3d(image).max(axis=2) > 150).astype(np.uint8))[0]


def test_frames_sort_by_number_and_strays_are_ignored(tmp_path):
    write_frames(tmp_path / "Infrared", path_of(12), "thermal", "frame{}.PNG")
    for stray in ("._frame3.png", "Thumbs.db", "preview.png", "frame3 (1).png", "frame4 - Copy.png", "frame5.jpg"):
        (tmp_path / "Infrared" / stray).write_bytes(b"not an image")
    assert [left_edge(frame.thermal) for frame in open_source(tmp_path).frames()] == list(range(5, 17))


def test_frames_named_by_stamp_sort_by_value(tmp_path):
    for name, box in zip(("9.9", "10.25", "10.5", "11"), path_of(4), strict=True):
        cv2.imwrite(str(tmp_path / f"{name}.png"), picture(box, "rgb"))
    assert [left_edge(frame.rgb) for frame in open_source(tmp_path).frames()] == [5, 6, 7, 8]


def test_16_bit_frames_keep_their_values_and_times(tmp_path):
    (tmp_path / "infrared").mkdir()
    for frame in range(3):
        cv2.imwrite(str(tmp_path / "infrared" / f"{frame}.tiff"), np.full((8, 8), 7900 + frame, np.uint16))
    (tmp_path / "times.csv").write_text("time_on_ms,last_ffc_ms\n1000,5\n1100,5\n1200,5\n")
    recording = open_source(tmp_path)
    assert [(f.thermal[0, 0], f.thermal_stamp) for f in recording.frames()] == [(7900, 1.0), (7901, 1.1), (7902, 1.2)]
    assert recording.rate == 10


def test_unequal_frame_counts_are_an_error(tmp_path):
    (write_sequence(tmp_path) / "infrared" / "0003.png").unlink()
    with pytest.raises(ValueError, match="12 RGB frames but 11 thermal"):
        open_source(tmp_path)


def test_a_camera_whose_folder_is_empty_is_not_taken_for_absent(tmp_path):
    for path in (write_sequence(tmp_path) / "infrared").iterdir():
        path.unlink()
    with pytest.raises(ValueError, match="infrared holds no numbered images"):
        open_source(tmp_path)


def test_a_pair_of_videos_in_either_order_forwards_and_backwards(tmp_path):
    boxes = path_of(40, 2)
    paths = [write_video(tmp_path / f"a_{camera}.mp4", boxes, camera) for camera in ("thermal", "rgb")]
    recording = open_source(paths)
    assert (len(recording), recording.rate, recording.cameras) == (40, 25, ("rgb", "thermal"))
    frames = list(recording.frames())
    assert np.ptp(frames[0].rgb, axis=2).max() > 50
    assert [left_edge(frame.thermal) for frame in frames] == boxes[:, 0].tolist()
    backwards = list(recording.pairs_backwards(37))
    assert [left_edge(pair.rgb.message.decode()) for pair in backwards] == boxes[37::-1, 0].tolist()
    assert (np.diff([pair.lead.time for pair in backwards]) == 40_000_000).all()


@pytest.mark.parametrize("camera", ["rgb", "thermal"])
def test_a_lone_video_is_known_by_its_colour(tmp_path, camera):
    assert open_source(write_video(tmp_path / "x" / "clip.mp4", path_of(3), camera)).cameras == (camera,)


def test_a_hidden_camera_keeps_its_labels(tmp_path):
    write_rows(write_sequence(tmp_path) / "groundtruth_ir.txt", path_of(12) + 1)
    recording = open_source(tmp_path, SourceOptions(camera="thermal"))
    assert next(recording.frames()).rgb is None
    np.testing.assert_array_equal(recording.truth.boxes["rgb"], path_of(12))
    np.testing.assert_array_equal(recording.truth.of("thermal"), path_of(12) + 1)


def test_a_tree_gives_every_recording_once_with_its_own_name(tmp_path):
    for folder in ("day/run", "night/run", "night/deeper/other"):
        write_sequence(tmp_path / folder, path_of(2))
    found = find_recordings([tmp_path, tmp_path / "day"])
    assert sorted(recording.name for recording in found) == ["day-run", "night-run", "other"]
    with pytest.raises(ValueError, match="3 recordings"):
        open_source(tmp_path)


@pytest.mark.parametrize(
    ("name", "cause"), [("gone", "does not exist"), ("a.txt", "not a folder"), ("", "no recording")]
)
def test_what_is_no_source_says_so(tmp_path, name, cause):
    (tmp_path / "a.txt").touch()
    with pytest.raises(ValueError, match=cause):
        open_source(tmp_path / name)
