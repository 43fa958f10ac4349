"""Each benchmark in the layout in which it is downloaded, under a folder whose name gives nothing away."""

import shutil

import numpy as np
import pytest
from recordings import path_of, write_frames, write_rows

from rgbt_tracker_ros.data.labels.label_files import outlines_of
from rgbt_tracker_ros.data.labels.matlab import save_mat
from rgbt_tracker_ros.data.sources import SourceOptions, find_recordings, open_source

BOXES = path_of(3)
FROM_ONE = BOXES + np.array([1, 1, 0, 0])


@pytest.fixture
def root(tmp_path):
    return tmp_path / "a" / "b" / "c"


def pair(folder, rgb="visible", thermal="infrared", boxes=BOXES, name="{:05d}.jpg"):
    write_frames(folder / rgb, boxes, "rgb", name)
    write_frames(folder / thermal, boxes, "thermal", name.replace("v", "i"))


def check(path, benchmark, cameras, labelled, attributes=(), options=None):
    recording = open_source(path, options)
    assert (recording.benchmark, recording.cameras, tuple(recording.truth.boxes)) == (benchmark, cameras, labelled)
    for boxes in recording.truth.boxes.values():
        np.testing.assert_array_equal(boxes, BOXES)
    assert sorted(recording.truth.attributes) == sorted(attributes)
    return recording


def test_gtot_gives_two_corners(root):
    pair(root / "Car", "v", "i", name="{:05d}v.bmp")
    for camera in "vi":
        write_rows(root / "Car" / f"groundTruth_{camera}.txt", outlines_of(BOXES)[:, ::2].reshape(-1, 4), " ")
    write_rows(root / "Car" / "init.txt", BOXES, "\t")
    check(root, "gtot", ("rgb", "thermal"), ("rgb", "thermal"))


def test_rgbt234_with_tags_and_the_toolkits_attributes(root):
    pair(root / "car")
    for name in ("visible", "infrared", "init"):
        write_rows(root / "car" / f"{name}.txt", BOXES)
    write_rows(root / "car" / "occlusion.tag", [[0], [1]])
    write_rows(root / "attr_txt" / "HO.txt", [[0], [1]])
    write_rows(root / "attr_txt" / "FM.txt", [[1], [0]])
    (root / "attr_txt" / "SequencesName.txt").write_text("bike\r\ncar\r\n")
    recording = check(root, "rgbt234", ("rgb", "thermal"), ("rgb", "thermal"), ["HO", "occlusion"])
    assert recording.truth.attributes["occlusion"].tolist() == [False, True, False]
    shutil.copytree(root / "car", root / "RGB-T210" / "car")
    check(root / "RGB-T210", "rgbt210", ("rgb", "thermal"), ("rgb",), ["HO", "occlusion"])


def test_rgbt210_has_one_set_of_labels(root):
    pair(root / "car")
    write_rows(root / "car" / "init.txt", BOXES)
    check(root, "rgbt210", ("rgb", "thermal"), ("rgb",))


def test_lasher_is_scored_on_init(root, tmp_path):
    pair(root / "boy", name="v{:03d}.jpg")
    for name, boxes in (("visible", FROM_ONE), ("infrared", FROM_ONE), ("init", BOXES)):
        write_rows(root / "boy" / f"{name}.txt", boxes)
    write_rows(tmp_path / "kit" / "AttriSeqsTxt" / "boy.txt", [[0, 1, *[0] * 16, 1]])
    check(root, "lasher", ("rgb", "thermal"), ("rgb",), ["PO", "ARC"], SourceOptions(attributes=tmp_path / "kit"))


def test_vtuav_labels_every_tenth_frame(root):
    pair(root / "test_ST_001" / "bus_001", "rgb", "ir", path_of(25))
    for name in ("rgb", "ir"):
        write_rows(root / "test_ST_001" / "bus_001" / f"{name}.txt", BOXES, " ")
    names = np.array(["car_001", "bus_001"], object)
    save_mat(root / "AttrMat_ST.mat", "attrs", {"SequencesName": names, "TC": [0, 1], "FM": [1, 0]})
    truth = open_source(root).truth
    assert np.flatnonzero(~np.isnan(truth.of()[:, 0])).tolist() == [0, 10, 20]
    assert list(truth.attributes) == ["TC"]


@pytest.mark.parametrize(
    ("name", "frames", "benchmark", "camera", "folder", "flags", "attribute"),
    [
        ("Bolt", "{:04d}.jpg", "otb", "rgb", "anno", 11, "OPR"),
        ("campus1", "{:08d}.jpg", "ptb-tir", "thermal", "tiranno", 10, "OCC"),
        ("cat_H_001", "{:04d}.jpg", "lsotb-tir", "thermal", "anno", 16, "OCC"),
    ],
)
def test_the_otb_family_counts_pixels_from_one(root, name, frames, benchmark, camera, folder, flags, attribute):
    sequence = root / "sequences" / name
    write_frames(sequence / "img", BOXES, "thermal", frames)
    write_rows(root / folder / "att" / f"{name}.txt", [np.arange(flags) == 1])
    labels = write_rows(sequence / "groundtruth_rect.txt", FROM_ONE)
    check(sequence, benchmark, (camera,), (camera,), [attribute])
    labels.rename(root / folder / f"{name}.txt")
    check(root, benchmark, (camera,), (camera,), [attribute])


def test_otb_sequences_with_two_targets_or_spare_images(root):
    for name, second in (("Jogging", FROM_ONE), ("Human4", [])):
        write_frames(root / name / "img", BOXES, "rgb")
        write_rows(root / name / "groundtruth_rect.1.txt", second)
        write_rows(root / name / "groundtruth_rect.2.txt", FROM_ONE)
    (root / "David" / "img").mkdir(parents=True)
    for number in range(1, 771):
        (root / "David" / "img" / f"{number:04d}.jpg").touch()
    write_rows(root / "David" / "groundtruth_rect.txt", path_of(471))
    found = find_recordings(root)
    assert {r.name: len(r.truth) for r in found} == {"David": 471, "Human4": 3, "Jogging-1": 3, "Jogging-2": 3}
    assert found[0].files()[0].name == "0300.jpg"


@pytest.mark.parametrize("images", [".", "ir"])
def test_vot_gives_polygons_and_tags(root, images):
    write_frames(root / "horse" / images, BOXES, "thermal", "{:08d}.png")
    write_rows(root / "horse" / "groundtruth.txt", outlines_of(BOXES)[:, ::-1].reshape(-1, 8))
    write_rows(root / "horse" / "camera_motion.label", [[1], [1], [0]])
    (root / "list.txt").write_text("horse\n")
    assert check(root, "vot", ("thermal",), ("thermal",), ["camera_motion"]).truth.outlines["thermal"].shape == (
        3,
        4,
        2,
    )


def test_the_makers_own_label_files(shared_data, tmp_path):
    for source, benchmark, folders in (
        ("rgbt/gtot_Quarreling", "gtot", {"visible": "v", "infrared": "i"}),
        ("rgbt/rgbt234_aftertree", "rgbt234", {"visible": "visible", "infrared": "infrared"}),
        ("tir_ground/vottir_horse", "vot", {"infrared": "ir"}),
        ("tir_ground/ptbtir_airplane", "ptb-tir", {"infrared": "img"}),
    ):
        folder = tmp_path / source
        folder.mkdir(parents=True)
        for file in (shared_data / source / "original").iterdir():
            (folder / file.name).symlink_to(file)
        for ours, theirs in folders.items():
            (folder / theirs).symlink_to(shared_data / source / ours)
        recording, plain = open_source(folder), open_source(shared_data / source)
        assert recording.benchmark == benchmark
        for camera, boxes in plain.truth.boxes.items():
            origin = np.array([1, 1, 0, 0]) * (benchmark == "ptb-tir")
            np.testing.assert_allclose(recording.truth.boxes[camera] + origin, boxes, atol=0.011)
