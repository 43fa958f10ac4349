import json
import tracemalloc
from fractions import Fraction

import av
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


@pytest.mark.parametrize(
    "text",
    [
        "frame,t\n0,0\n1,0.04\n2,0.12\n",
        "frame;seconds\n1;0\n2;0,04\n3;0,12\n",
        "time_msec\n0\n40\n120\n",
        "Timestamp [us],gain\n0,2\n40000,2\n120000,2\n",
        "0 0\n1 0.04\n2 0.12\n",
        "0\n0.04\n0.12\n",
        "0.00 rgb/0.png\n0.04 rgb/1.png\n0.12 rgb/2.png\n",
    ],
)
def test_times_as_people_save_them(tmp_path, text):
    (write_sequence(tmp_path, path_of(3)) / "times.csv").write_text(text)
    assert open_source(tmp_path).timeline.times.tolist() == [0, 40_000_000, 120_000_000]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0\n33\n67\n", "name the unit"),
        ("frame,time\n0,0\n1,33\n2,67\n", "name the unit"),
        ("0\n1\n2\n", "name the unit"),
        ("frame,when\n0,0\n1,0.1\n2,0.2\n", "column 'when'"),
        ("frame\n0\n1\n2\n", "none is a time"),
        ("5,7\n9,8\n14,9\n", "name them in a header"),
        ("time_s\n0\n0.2\n0.1\n", "line 4: times must rise"),
        ("time_s\n0\n0.2\n", "2 times, but there are 3"),
    ],
)
def test_doubtful_times_are_refused_with_the_cause(tmp_path, text, cause):
    (write_sequence(tmp_path, path_of(3)) / "times.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        open_source(tmp_path)


def assert_paired_by_moment(recording, matched):
    pairs = [pair for pair in recording.pairs() if pair.matched]
    edges = [[left_edge(each.message.decode()) for each in pair.captures] for pair in pairs]
    assert len(pairs) >= matched and all(rgb == thermal for rgb, thermal in edges)


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("lacking", [([3], [7]), ([], [3, 4]), ([0], [5]), ([11], [2, 3])])
def test_folders_that_lack_frames_are_paired_by_number(tmp_path, lacking, listed):
    write_sequence(tmp_path)
    for folder, numbers in zip(("visible", "infrared"), lacking, strict=True):
        for number in numbers:
            (tmp_path / folder / f"{number:04d}.png").unlink()
    if listed:
        write_rows(tmp_path / "times.csv", [[0.1 * index] for index in range(12)])
    recording = open_source(tmp_path)
    assert_paired_by_moment(recording, 12 - sum(map(len, lacking)))
    np.testing.assert_array_equal(recording.truth.of(), path_of(12))


def test_frames_named_by_their_stamps_are_paired_by_time(tmp_path):
    for camera, every in (("rgb", 1), ("thermal", 3)):
        (tmp_path / camera).mkdir()
        for index, box in list(enumerate(path_of(12)))[::every]:
            stamp = 1_700_000_000_000_000_000 + 40_000_000 * index + 1_000_000 * every
            cv2.imwrite(str(tmp_path / camera / f"{stamp}.png"), picture(box, camera))
    assert_paired_by_moment(open_source(tmp_path), 3)  # The slower camera is not awaited until its rate is known.
    assert open_source(tmp_path).rate == pytest.approx(25, rel=1e-3)


def test_folders_that_count_on_their_own_pair_only_if_they_are_of_one_length(tmp_path):
    write_frames(tmp_path / "visible", path_of(12), "rgb")
    write_frames(tmp_path / "infrared", path_of(12), "thermal", "7{:02d}.png")
    assert_paired_by_moment(open_source(tmp_path), 12)
    write_frames(tmp_path / "visible", path_of(30), "rgb")
    with pytest.raises(ValueError, match="30 RGB frames but 12 thermal"):
        open_source(tmp_path)


def write_stamped_video(path, images, milliseconds, codec="ffv1", layout="bgr0"):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25)
        stream.height, stream.width = images[0].shape[:2]
        stream.pix_fmt, stream.codec_context.time_base = layout, Fraction(1, 1000)
        for image, stamp in zip(images, milliseconds, strict=True):
            frame = av.VideoFrame.from_ndarray(image, "bgr24" if image.ndim == 3 else layout)
            frame.pts, frame.time_base = stamp, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@pytest.mark.parametrize("kept", [[*range(10), *range(35, 60)], [0, 1, 3, 4, 8, 9, 10, 20, 21, 59], range(20, 60)])
def test_videos_with_dropouts_are_paired_by_their_stamps(tmp_path, kept):
    pictures = [picture(box, "rgb") for box in path_of(60)]
    write_stamped_video(tmp_path / "visible.mkv", pictures, range(0, 2400, 40))
    write_stamped_video(tmp_path / "infrared.mkv", [pictures[i] for i in kept], [40 * i for i in kept])
    recording = open_source(tmp_path)
    assert (recording.timeline.image_stamps["thermal"] == 40_000_000 * np.array(kept)).all()
    assert_paired_by_moment(recording, 0.7 * len(kept))


def test_a_video_of_16_bits_gives_the_counts(tmp_path):
    counts = [picture(box, "thermal")[:, :126].astype(np.uint16) + 7900 for box in path_of(3)]
    write_stamped_video(tmp_path / "raw.mkv", counts, [0, 40, 80], layout="gray16le")
    np.testing.assert_array_equal([frame.thermal for frame in open_source(tmp_path / "raw.mkv").frames()], counts)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "h264"), ("a.avi", "mpeg4"), ("a.mkv", "h264")])
def test_a_video_gives_the_same_frames_in_any_order(tmp_path, name, codec):
    boxes = path_of(100)
    write_stamped_video(tmp_path / name, [picture(b, "rgb") for b in boxes], range(0, 4000, 40), codec, "yuv420p")
    pairs = open_source(tmp_path / name).pairs_backwards(99)
    assert [left_edge(pair.rgb.message.decode()) for pair in pairs] == boxes[::-1, 0].tolist()


def test_an_image_beyond_the_limit_is_refused_from_its_header(tmp_path):
    write_frames(tmp_path / "infrared", path_of(2), "thermal")
    cv2.imwrite(str(tmp_path / "infrared" / "0000.png"), np.zeros((2000, 16000), np.uint8))
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"0000\.png is 16000 x 2000"):
        next(open_source(tmp_path).images()).decode()
    assert tracemalloc.get_traced_memory()[1] < 5e6
    tracemalloc.stop()


@pytest.mark.parametrize("as_video", [False, True])
def test_anti_uav_is_read_as_thermal(tmp_path, as_video):
    boxes = path_of(3)
    write_video(tmp_path / "IR.mp4", boxes, "thermal") if as_video else write_frames(tmp_path, boxes, "thermal")
    labels = {"exist": [1, 0, 1], "gt_rect": [boxes[0].tolist(), [], boxes[2].tolist()]}
    (tmp_path / "IR_label.json").write_text(json.dumps(labels))
    recording = open_source(tmp_path)
    assert recording.cameras == ("thermal",)
    np.testing.assert_array_equal(recording.truth.boxes["thermal"], boxes * [[1], [0], [1]])


@pytest.mark.parametrize(("name", "camera"), [("car01", "thermal"), ("car_S_001", "thermal"), ("Car24", "rgb")])
def test_lsotb_is_told_from_otb_by_its_names(tmp_path, name, camera):
    write_frames(tmp_path / name / "img", path_of(3), "thermal")
    write_rows(tmp_path / name / "groundtruth_rect.txt", path_of(3))
    assert open_source(tmp_path / name).cameras == (camera,)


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
