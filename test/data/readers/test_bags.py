import os
import shutil
import sqlite3
import tempfile

import numpy as np
import pytest
from recordings import EPOCH, PERIOD, boxes_on, images_on, path_of, picture, write_entries, write_rows

from rgbt_tracker_ros.data.bag_writer import header_of, message_of, write_bag
from rgbt_tracker_ros.data.readers.topics import IMAGE_TYPES, choose_cameras
from rgbt_tracker_ros.data.sources import SourceOptions, find_recordings, open_source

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
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(ValueError, match="run cannot be read as a bag"):
        open_source(bag)


def assert_starts_as_recorded(recording, least):
    frames = list(recording.frames())
    assert len(frames) >= least
    for frame, box in zip(frames, path_of(100), strict=False):
        np.testing.assert_array_equal(frame.thermal, picture(box, "thermal"))


@pytest.mark.parametrize(
    ("kind", "compression"),
    [("mcap", None), ("mcap", "STORAGE"), ("mcap", "FILE"), ("sqlite3", None), ("sqlite3", "MESSAGE"), ("ros1", None)],
)
def test_a_bag_that_lost_power_gives_its_whole_messages(tmp_path, caplog, kind, compression):
    boxes, random = path_of(100), np.random.default_rng(0)
    entries = images_on("/thermal/image_raw", "thermal", boxes)
    noise = [(time, "/log", message_of("std_msgs/String", data=random.bytes(8000).hex())) for time, _, _ in entries]
    bag = write_entries(
        tmp_path / ("run.bag" if kind == "ros1" else "run"), entries + noise * (kind != "ros1"), kind, compression
    )
    (bag / "metadata.yaml").unlink() if bag.is_dir() else None
    file = next(bag.iterdir()) if bag.is_dir() else bag
    os.truncate(file, int(0.8 * file.stat().st_size))
    before = file.read_bytes()
    assert_starts_as_recorded(open_source(bag), 70)
    assert "cut short" in caplog.text
    assert file.read_bytes() == before


def test_messages_that_are_still_in_sqlite_s_log_are_read(tmp_path):
    bag = write_entries(tmp_path / "run", images_on("/thermal/image_raw", "thermal", path_of(10)), "sqlite3")
    database = sqlite3.connect(next(bag.glob("*.db3")))
    later = database.execute("SELECT * FROM messages WHERE id > 4").fetchall()
    database.executescript("DELETE FROM messages WHERE id > 4; PRAGMA journal_mode = WAL")
    database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", later)
    database.commit()
    shutil.copytree(bag, tmp_path / "cut" / "run")
    database.close()
    assert_starts_as_recorded(open_source(tmp_path / "cut" / "run"), 10)


@pytest.mark.parametrize(("folder", "left", "least"), [("walk", 0.6, 70), ("walk", 0.0, 50), ("other", 0.6, 70)])
def test_a_split_bag_whose_last_part_is_cut_is_read_to_the_cut(tmp_path, folder, left, least):
    entries = images_on("/thermal/image_raw", "thermal", path_of(100))
    (tmp_path / folder).mkdir()
    for part in range(2):
        written = write_entries(tmp_path / f"part{part}", entries[50 * part : 50 * part + 50])
        file = next(written.glob("*.mcap")).rename(tmp_path / folder / f"walk_{part}.mcap")
    os.truncate(file, int(left * file.stat().st_size))
    assert_starts_as_recorded(open_source(tmp_path / folder), least)


def test_a_compressed_bag_is_unpacked_once_and_goes_when_the_next_is_read(tmp_path, monkeypatch):
    bags = [write_entries(tmp_path / name, rig(), "sqlite3", "FILE") for name in ("first", "second")]
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    seen = set()
    recording = open_source(bags[0])
    for pairs in (recording.pairs(), recording.with_options(recording.options).pairs_backwards(7)):
        seen.update(file for _ in pairs for file in scratch.glob("*/*"))
    assert len(seen) == 1
    assert len(open_source(bags[1])) == 8
    assert [file.name for file in scratch.glob("*/*")] == ["second.db3"]


def test_a_bag_for_humble_is_sqlite3(tmp_path):
    write_bag(open_source(write_entries(tmp_path / "run", rig())), tmp_path / "copy", storage="sqlite3")
    assert "storage_identifier: sqlite3" in (tmp_path / "copy" / "metadata.yaml").read_text()
    assert_starts_as_recorded(open_source(tmp_path / "copy"), 8)


@pytest.mark.parametrize(
    ("topics", "options", "rgb", "thermal"),
    [
        ("/rgb/image /rgb/image/compressed /ir/image /rgbt_tracker/overlay", {}, "/rgb/image", "/ir/image"),
        ("/kinect/rgb/image /kinect/ir/image /kinect/depth/image", {}, "/kinect/rgb/image", None),
        ("/usb_cam/image /thermal/image_color", {}, "/usb_cam/image", "/thermal/image_color"),
        ("/a /b /thermal/image", {"rgb_topic": "b"}, "/b", "/thermal/image"),
        ("/a/compressed /b", {"thermal_topic": "/a"}, "/b", "/a/compressed"),
        ("/a /b /c", {"thermal_topic": "/a", "camera": "thermal"}, None, "/a"),
        ("/left/rgb /right/rgb /thermal", {"camera": "thermal"}, None, "/thermal"),
    ],
)
def test_topics_are_found_where_there_is_no_doubt(topics, options, rgb, thermal):
    chosen = choose_cameras(dict.fromkeys(topics.split(), IMAGE_TYPES[0]), SourceOptions(**options), lambda _: True)
    assert (chosen.get("rgb"), chosen.get("thermal")) == (rgb, thermal)


@pytest.mark.parametrize(
    ("topics", "options"),
    [
        ("/a /b", {}),
        ("/left/rgb /right/rgb", {}),
        ("/flir/image /rgb", {}),
        ("/a /b", {"rgb_topic": "/c"}),
        ("/a /b /c", {"thermal_topic": "/a"}),
    ],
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
