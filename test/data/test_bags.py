import sqlite3

import numpy as np
import pytest
from recordings import EPOCH, PERIOD, boxes_on, images_on, path_of, picture, write_entries, write_rows

from rgbt_tracker_ros.data.bag_writer import header_of, message_of
from rgbt_tracker_ros.data.sources import SourceOptions, find_recordings, open_source
from rgbt_tracker_ros.data.topics import IMAGE_TYPES, choose_cameras

BOXES = path_of(8)


def rig(codec=None, thermal_every=1):
    ending = "/compressed" if codec else ""
    rgb = images_on(f"/cam/color/image_raw{ending}", "rgb", BOXES, codec=codec)
    return rgb + images_on(
        f"/boson/image_raw{ending}", "thermal", BOXES[::thermal_every], PERIOD * thermal_every, codec
    )


@pytest.mark.parametrize(
    ("kind", "compression", "codec"),
    [
        ("ros1", None, None),
        ("ros1", "LZ4", "png"),
        ("ros1", "BZ2", None),
        ("sqlite3", None, "png"),
        ("sqlite3", "FILE", None),
        ("sqlite3", "MESSAGE", None),
        ("mcap", None, None),
        ("mcap", "STORAGE", "png"),
    ],
)
def test_every_storage_gives_the_same_frames_and_labels(tmp_path, kind, compression, codec):
    path = tmp_path / ("run.bag" if kind == "ros1" else "run")
    recording = open_source(write_entries(path, rig(codec) + boxes_on("/ground_truth", BOXES), kind, compression))
    assert (recording.name, len(recording), recording.rate) == ("run", 8, 25)
    np.testing.assert_array_equal(recording.truth.of(), BOXES)
    for frame, box in zip(recording.frames(), BOXES, strict=True):
        np.testing.assert_array_equal(frame.rgb, picture(box, "rgb"))
        np.testing.assert_array_equal(frame.thermal, picture(box, "thermal"))
    for pair, box in zip(recording.pairs_backwards(6), BOXES[6::-1], strict=True):
        np.testing.assert_array_equal(pair.thermal.message.decode(), picture(box, "thermal"))


@pytest.mark.parametrize("kind", ["ros1", "mcap"])
def test_split_files_join_but_separate_runs_do_not(tmp_path, kind):
    def write(stem, chosen):
        entries = [entry for entry in rig() if (entry[0] - EPOCH) // PERIOD in chosen]
        if kind == "ros1":
            return write_entries(tmp_path / "bags" / f"{stem}.bag", entries, kind)
        (tmp_path / "bags").mkdir(exist_ok=True)
        return next(write_entries(tmp_path / stem, entries).glob("*.mcap")).rename(tmp_path / "bags" / f"{stem}.mcap")

    parts = [write("walk_0", range(4)), write("walk_1", range(4, 8))]
    write("take_1", range(3)), write("take_2", range(5))
    assert {r.name: len(r) for r in find_recordings(tmp_path / "bags")} == {"take_1": 3, "take_2": 5, "walk": 8}
    assert len(open_source(parts[::-1])) == 8


def test_labels_by_stamp_reach_only_their_own_frames(tmp_path):
    bag = write_entries(tmp_path / "run", rig())
    rows = [[(EPOCH + frame * PERIOD) / 1e9 + 0.004, *BOXES[frame]] for frame in (1, 5)]
    truth = open_source(bag, SourceOptions(truth=write_rows(tmp_path / "labels.csv", rows))).truth
    assert np.flatnonzero(~np.isnan(truth.of()[:, 0])).tolist() == [1, 5]
    with pytest.raises(ValueError, match=r"stamps from 0\.500 to 0\.500 s, and none"):
        _ = open_source(bag, SourceOptions(truth=write_rows(tmp_path / "labels.csv", [[0.5, 1, 1, 1, 1]]))).truth


def test_labels_by_frame_follow_the_camera_whose_count_they_have(tmp_path):
    bag = write_entries(tmp_path / "run", rig(thermal_every=2))
    write_rows(bag / "groundtruth.txt", BOXES[::2])
    truth = open_source(bag).truth
    assert list(truth.boxes) == ["thermal"]
    np.testing.assert_array_equal(truth.of()[::2], BOXES[::2])
    assert np.isnan(truth.of()[1::2]).all()
    write_rows(bag / "groundtruth.txt", BOXES)
    np.testing.assert_array_equal(open_source(bag, SourceOptions(camera="thermal")).truth.of(), BOXES[::2])


def test_detections_are_labels_even_in_a_bag_without_definitions(tmp_path):
    def detections(frame, found):
        header = header_of(EPOCH + frame * PERIOD, "rgb")
        centre = message_of("vision_msgs/Pose2D", position=message_of("vision_msgs/Point2D", x=20, y=30), theta=0)
        box = message_of("vision_msgs/BoundingBox2D", center=centre, size_x=10, size_y=20)
        one = message_of("vision_msgs/Detection2D", header=header, results=[], bbox=box, id="")
        return EPOCH, "/gt", message_of("vision_msgs/Detection2DArray", header=header, detections=[one] * found)

    bag = write_entries(tmp_path / "run", [*rig(), detections(0, 1), detections(1, 0)], "sqlite3")
    database = sqlite3.connect(next(bag.glob("*.db3")))
    database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    database.close()
    assert open_source(next(bag.glob("*.db3"))).truth.of()[:2].tolist() == [[15, 20, 10, 20], [0, 0, 0, 0]]


def test_a_damaged_message_is_left_out_and_a_damaged_bag_is_named(tmp_path, caplog):
    bag = write_entries(tmp_path / "run", [*rig(), (EPOCH + 1, "/boson/image_raw", b"\0\1\0\0broken")])
    assert len(open_source(bag)) == 8
    assert "/boson/image_raw" in caplog.text
    file = next(bag.glob("*.mcap"))
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(ValueError, match="run cannot be read as a bag"):
        open_source(bag)


@pytest.mark.parametrize(
    ("topics", "options", "rgb", "thermal"),
    [
        ("/rgb/image /rgb/image/compressed /ir/image /rgbt_tracker/overlay", {}, "/rgb/image", "/ir/image"),
        ("/kinect/rgb/image /kinect/ir/image /kinect/depth/image", {}, "/kinect/rgb/image", None),
        ("/usb_cam/image /thermal/image_color", {}, "/usb_cam/image", "/thermal/image_color"),
        ("/a /b /thermal/image", {"rgb_topic": "b"}, "/b", "/thermal/image"),
        ("/a/compressed /b", {"thermal_topic": "/a"}, None, "/a/compressed"),
        ("/left/rgb /right/rgb /thermal", {"camera": "thermal"}, None, "/thermal"),
    ],
)
def test_topics_are_found_where_there_is_no_doubt(topics, options, rgb, thermal):
    chosen = choose_cameras(dict.fromkeys(topics.split(), IMAGE_TYPES[0]), SourceOptions(**options), lambda _: True)
    assert (chosen.get("rgb"), chosen.get("thermal")) == (rgb, thermal)


@pytest.mark.parametrize(
    ("topics", "options"),
    [("/a /b", {}), ("/left/rgb /right/rgb", {}), ("/flir/image /rgb", {}), ("/a /b", {"rgb_topic": "/c"})],
)
def test_doubt_lists_the_topics(topics, options):
    with pytest.raises(ValueError, match=f"topics are {topics.replace(' ', ', ')}"):
        choose_cameras(dict.fromkeys(topics.split(), IMAGE_TYPES[0]), SourceOptions(**options), lambda _: True)


def test_every_image_in_other_peoples_bags_decodes(shared_data):
    bags = find_recordings(shared_data / "bags")
    assert len(bags) == 5
    for bag in bags:
        for topic in (topic for topic, kind in bag.types.items() if kind in IMAGE_TYPES):
            for camera in ("rgb", "thermal"):
                recording = bag.with_options(SourceOptions(**{f"{camera}_topic": topic}, camera=camera))
                frames = list(recording.frames())
                assert len(frames) == len(recording) > 0
                assert all(frame.image(camera) is not None for frame in frames)
