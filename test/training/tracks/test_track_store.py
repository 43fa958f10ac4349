"""From labelled pictures, recordings and public sets to the store. A public set is a git repository made here."""

import re
import subprocess
from random import Random

import cv2
import numpy as np
import pytest
import yaml
from recordings import picture, write_frames, write_rows, write_video
from scipy.io import savemat
from training_tools import VOC

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.data.recording import SourceOptions
from rgbt_tracker_ros.resources import resource_path
from rgbt_tracker_ros.training.tracks import manifest
from rgbt_tracker_ros.training.tracks.library import whole
from rgbt_tracker_ros.training.tracks.sources import find_sources

BOXES = [Box(20 + 2 * index, 16, 20, 24) for index in range(6)]


def stored(source, cache):
    (found,) = find_sources([source], SourceOptions())
    return found.store(cache)


def boxes_of(store):
    return [[store.box(row) for row in track] for track in store.tracks]


def bright_box(patch, camera):
    """Where the target is seen, in the frame's pixels."""
    grey = patch.images[camera].reshape(*patch.images[camera].shape[:2], -1).max(2)
    x, y, width, height = np.multiply(cv2.boundingRect((grey > 125).view(np.uint8)), patch.window.width / grey.shape[1])
    return Box(patch.window.x + x, patch.window.y + y, width, height)


def commit(folder):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        return subprocess.check_output(["git", "-C", folder, *identity, *words], text=True).strip()

    git("init", "--quiet")
    git("add", ".")
    git("commit", "--quiet", "--message", "files")
    return git("rev-parse", "HEAD")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setattr(manifest, "HOST", str(tmp_path / "host"))
    (folder := tmp_path / "host" / "owner" / "set").mkdir(parents=True)
    return folder


def listed(folder, **fields):
    entry = {"name": "A set", "repository": "owner/set", "commit": commit(folder), "terms": "CC0"} | fields
    (path := folder.parents[2] / "sets.yaml").write_text(yaml.safe_dump({"format_version": 1, "sets": [entry]}))
    return path


def write_clip(folder, form):
    """Returns the manifest's pattern for its labels."""
    write_frames(folder / "img", BOXES, "thermal")
    if form in ("masks", "yolo"):
        (folder / "labels").mkdir()
        for path, box in zip(sorted((folder / "img").iterdir()), BOXES, strict=True):
            if form == "masks":
                cv2.imwrite(str(folder / "labels" / path.name), np.uint8(255 * (cv2.imread(str(path)) > 125)))
            else:
                shares = np.divide([*box.centre, box.width, box.height], (128, 64, 128, 64))
                np.savetxt(folder / "labels" / f"{path.stem}.txt", [[0, *shares]])
        return "{}/labels/*"
    rows = {
        "boxes": BOXES,
        "corners": [(x, y, x + width, y + height) for x, y, width, height in BOXES],
        "mot": [(frame, 7, x + 1, y + 1, *sides, 1, -1, -1, -1) for frame, (x, y, *sides) in enumerate(BOXES, 1)],
    }
    write_rows(folder / "gt.txt", rows[form])
    return "{}/gt.txt"


@pytest.mark.parametrize("form", ["boxes", "corners", "mot", "masks", "yolo"])
def test_each_form_of_labels_gives_the_same_track(repository, tmp_path, form):
    labels = write_clip(repository / "walk", form)
    store = stored(listed(repository, thermal="{}/img/*.png", labels=labels, form=form), tmp_path / "cache")
    assert boxes_of(store) == [BOXES]
    assert all(bright_box(store.patch(row), "thermal").iou(box) > 0.9 for row, box in enumerate(BOXES))


def test_a_set_is_read_at_its_commit_without_the_clips_that_are_left_out(repository, tmp_path):
    for name in ("a1", "a2", "a3", "a4", "b1"):
        labels = write_clip(repository / name, "boxes")
    fields = {"names": r"a\d", "without": [["a2", "a3"]], "every": 2}
    path = listed(repository, thermal="{}/img/*.png", labels=labels, form="boxes", **fields)
    write_clip(repository / "a5", "boxes")
    commit(repository)
    assert boxes_of(stored(path, tmp_path / "cache")) == [BOXES[::2]] * 2


def test_a_padded_video_is_brought_back_to_the_frames_that_were_labelled(repository, tmp_path):
    write_video(repository / "walk.avi", [BOXES[-1], *BOXES], "rgb")
    wanted = [Box(2 * (x - 16), 2 * y, 2 * width, 2 * height) for x, y, width, height in BOXES]
    write_rows(repository / "walk.txt", wanted)
    fields = {"skip": 1, "padded": True, "labelled_sizes": {"walk": [192, 128]}}
    store = stored(listed(repository, rgb="{}.avi", labels="{}.txt", form="boxes", **fields), tmp_path / "cache")
    assert all(bright_box(store.patch(row), "rgb").iou(box) > 0.85 for row, box in enumerate(wanted))


def test_a_stack_of_masks_may_lie_in_another_repository(repository, tmp_path):
    write_video(repository / "walk.avi", BOXES, "rgb")
    (labels := repository.with_name("labels")).mkdir()
    masks = [picture(box, "thermal") > 125 for box in BOXES]
    savemat(labels / "walk.mat", {"part_mask": np.dstack(masks).astype(np.uint8)})
    fields = {"labels": "{}.mat", "form": "mask stack", "labels_at": ["owner/labels", commit(labels)]}
    store = stored(listed(repository, rgb="{}.avi", **fields), tmp_path / "cache")
    assert boxes_of(store) == [BOXES] and store.patch(3).mask.min() == 255


def test_only_what_is_in_view_with_a_users_target_is_its_rival(tmp_path):
    for name, spans in {"one": [range(3), range(3, 6)], "two": [range(6), range(2, 4)]}.items():
        write_frames(tmp_path / "walks" / name / "infrared", BOXES, "thermal")
        rows = [
            (frame + 1, id, 30 * id, 17, 20, 24, 1, -1, -1, -1) for id, span in enumerate(spans, 1) for frame in span
        ]
        write_rows(tmp_path / "walks" / name / "gt.txt", sorted(rows))
    store, random = stored(tmp_path / "walks", tmp_path / "cache"), Random(0)
    rivals = [{whole([store], [1.0]).rival(random, store, track) for _ in range(20)} - {None} for track in store.tracks]
    assert rivals == [set(), set(), {store.tracks[3]}, {store.tracks[2]}]


def test_a_still_keeps_both_cameras(repository, tmp_path):
    for camera in ("rgb", "thermal"):
        cv2.imwrite(str(repository / f"p_{camera}.png"), picture(Box(40, 30, 40, 60), camera, (160, 120)))
    (repository / "p.xml").write_text(VOC)
    path = listed(repository, rgb="{}_rgb.png", thermal="{}_thermal.png", labels="{}.xml", form="voc")
    patch = stored(path, tmp_path / "cache").patch(0)
    assert (patch.images["rgb"].ndim, patch.images["thermal"].ndim) == (3, 2)
    assert all(bright_box(patch, camera).iou(Box(40, 30, 40, 60)) > 0.9 for camera in patch.images)


def test_a_store_is_built_once(repository, tmp_path):
    path = listed(repository, thermal="{}/img/*.png", labels=write_clip(repository / "walk", "boxes"), form="boxes")
    stored(path, tmp_path / "cache")
    repository.rename(tmp_path / "gone")
    (tmp_path / "cache" / "clones").rename(tmp_path / "gone too")
    assert boxes_of(stored(path, tmp_path / "cache")) == [BOXES]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"repository": "--upload-pack=x/y"}, "OWNER/NAME"),
        ({"repository": "../set"}, "OWNER/NAME"),
        ({"commit": "main"}, "hash in quotes"),
        ({"labels_at": ["--upload-pack=x/y", "0123456"]}, "OWNER/NAME"),
        ({"commit": 1234567}, "hash in quotes"),
        ({"commit": "0123456789ab"}, "A set: git -C"),
        ({"repository": "owner/other"}, "A set: git clone"),
        ({"form": "coco"}, "must be one of"),
        ({"labels": "gt.txt"}, "one {}"),
        ({"names": "("}, "regular expression"),
        ({"names": "none"}, "it has no box"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(repository, tmp_path, fields, cause):
    good = {"thermal": "{}/img/*.png", "labels": write_clip(repository / "walk", "boxes"), "form": "boxes"}
    path = listed(repository, **good | fields)
    with pytest.raises(ValueError, match=re.escape(cause)):
        stored(path, tmp_path / "cache")
    assert not list(tmp_path.glob("cache/*.patches"))


def test_the_shipped_list_leaves_out_the_scored_sequences(shared_data):
    def is_taken(sequence):
        dataset, name = sequence.split("_", 1)
        name = name.upper() if dataset == "halmstad" else name
        own = [each for each in sets if each.name.lower().startswith(dataset)]
        assert own
        return any(each.place_of(each.labels.format(name).replace("*", "0")) for each in own)

    sets = manifest.read_manifest(resource_path("config", "public_data.yaml"))
    scored = [path.name for path in shared_data.glob("*/*") if path.name.startswith(("halmstad_", "otb_"))]
    scored += re.findall(r"(?m)^(?:davis|otb|mot15)_\S+", (shared_data.parent / "bench" / "wide.tsv").read_text())
    assert len(scored) > 40 and list(filter(is_taken, scored)) == []
    assert all(map(is_taken, ["halmstad_drone_010", "davis_bear", "otb_Car4", "mot15_ADL-Rundle-6"]))


@pytest.mark.parametrize("folder", ["masked", "classes", "boxed"])
def test_a_users_pictures_are_tracks_of_one_frame(pictures, tmp_path, folder):
    store = stored(pictures / folder, tmp_path)
    assert boxes_of(store) == [[Box(40, 30, 40, 60)]] * 4
    assert (store.has(0, "thermal"), store.has(0, "mask")) == (folder == "classes", folder != "boxed")


def test_a_users_recording_gives_a_track_for_each_id_and_new_labels_are_noticed(tmp_path):
    write_frames(tmp_path / "walk" / "infrared", BOXES, "thermal")
    for ids in ((1, 2), (1, 2, 3)):
        rows = [
            (frame, id, x + 1 + 20 * (id - 1), 17, 20, 24, 1, -1, -1, -1)
            for frame, (x, *_) in enumerate(BOXES, 1)
            for id in ids
        ]
        write_rows(tmp_path / "walk" / "gt.txt", rows)
        store = stored(tmp_path / "walk", tmp_path / "cache")
        assert len(store.tracks) == len(ids) and boxes_of(store)[0] == BOXES
        assert store.row_at(store.tracks[1], 3) == store.tracks[1][3]


def test_a_source_without_labels_is_refused(pictures, tmp_path):
    with pytest.raises(ValueError, match="has no labels"):
        stored(pictures / "plain", tmp_path)
