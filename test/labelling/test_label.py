"""`label`: with the real SAM 2.1; and its bookkeeping, with a carrier that reads the picture's bright square."""

import csv
import json
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
import torch
from recordings import path_of, write_sequence

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.cli import label
from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.data.labels.label_files import read_labels
from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.labelling import segmenter, sweeps
from rgbt_tracker_ros.labelling.carrier import DOUBTFUL, Carrier, Label
from rgbt_tracker_ros.tracking.normalisation import as_picture

BOXES = path_of(100)


class Square:
    """It is wrong on the frames that are `astray`, and is killed on the frame `fatal`."""

    def __init__(self):
        self.carried, self.astray, self.fatal, self.box = [], (), None, None

    def carry(self, pictures):
        box = Box(*cv2.boundingRect((pictures["rgb"].max(2) > 200).view(np.uint8)))
        if (frame := int(box.x) - 5) == self.fatal:
            raise KeyboardInterrupt
        self.carried.append(frame)
        return Label(box.moved(0, 20), 0.9) if frame in self.astray else Label(box, 0.1)


@pytest.fixture
def square(monkeypatch):
    made = Square()
    monkeypatch.setattr(sweeps, "Carrier", lambda *_: made)
    monkeypatch.setattr(label, "load_sam", lambda *_: None)
    return made


@pytest.fixture
def run(tmp_path):
    source = write_sequence(tmp_path / "car", BOXES)

    def running(frame, *more):
        box = ["--frame", frame, "--box", ",".join(map(str, BOXES[frame]))] if frame is not None else []
        return main([str(each) for each in ("label", source, *box, "--out", tmp_path / "labels.csv", *more)])

    return running


def frames_that_are_right(path):
    labels = read_labels(path)
    return [frame for frame, box in zip(labels.frames, labels.boxes, strict=True) if (box == BOXES[frame]).all()]


def test_a_box_goes_both_ways_within_the_span_and_the_report_names_the_model(run, square, tmp_path, capsys):
    assert run(41, "--start", 1, "--end", 85, "--every", 20) == 0
    assert frames_that_are_right(tmp_path / "labels.csv") == [1, 21, 41, 61, 81]
    assert main(["to-bag", str(tmp_path / "car"), str(tmp_path / "bag"), "--truth", str(tmp_path / "labels.csv")]) == 0
    assert main(["eval", str(tmp_path / "bag"), "--out", str(tmp_path / "out")]) == 0
    for text in (capsys.readouterr().out, (tmp_path / "out" / "report.html").read_text()):
        assert "model-labelled, by facebook/sam2.1-hiera-tiny" in text
    assert json.loads((tmp_path / "out" / "results.json").read_text())["results"][0]["scores"]["success"] > 70


@pytest.mark.parametrize("again", [0, None])
def test_a_killed_run_goes_on_where_it_was(run, square, tmp_path, again):
    square.fatal = 50
    assert run(0) == 130
    square.fatal = None
    assert run(again) == run(0) == 0
    assert [0, *square.carried] == frames_that_are_right(tmp_path / "labels.csv") == list(range(0, 100, 10))


def test_a_second_box_corrects_its_neighbours_and_keeps_the_users_edits(run, square, tmp_path):
    square.astray, path = range(30, 55), tmp_path / "labels.csv"
    assert run(0, "--every", 5) == 0
    sheet = cv2.imread(str(tmp_path / "labels-sheet.png"))
    doubtful = [bool((sheet[top : top + 160] == (0, 150, 255)).all(2).any()) for top in range(0, len(sheet), 160)]
    assert doubtful == [True, False, False, False]
    path.write_text(path.read_text().replace("95,100.00,20.00,16.00,20.00", "95,0,0,0,0").replace(",", ";"))
    square.astray, square.carried = (), []
    assert run(40, "--every", 5) == 0
    assert sorted(square.carried) == [20, 25, 30, 35, 45, 50, 55, 60]
    assert frames_that_are_right(path) == list(range(0, 95, 5))
    assert "95,0.00,0.00,0.00,0.00" in path.read_text()


def test_other_files_and_other_runs_are_not_written_over(run, square, tmp_path, capsys):
    (tmp_path / "labels.csv").write_text("mine")
    assert run(0) == 2 and (tmp_path / "labels.csv").read_text() == "mine"
    assert run(0, "--overwrite") == 0 and (tmp_path / "labels.csv.bak").read_text() == "mine"
    assert run(0, "--every", 3) == 2 and "differ in --every" in capsys.readouterr().err
    assert run(3, "--start", 5, "--overwrite") == 2 and "the frames are 5 to 99" in capsys.readouterr().err


def with_notes(path, separator):
    """As a spreadsheet saves it, with two more columns and a comment."""
    notes = {"frame": ["Note", "_Seen by"], "20": ['blurred; a "hat", 1,5 m', "007"], "40": ["n/a", "=A1"]}
    origin, *rows = csv.reader(path.read_text().splitlines())
    with path.open("w", newline="") as file:
        file.write(f"{origin[0]}\r\n# checked on Monday\r\n")
        csv.writer(file, delimiter=separator).writerows(row + notes.get(row[0], ["", ""]) for row in rows)
    return notes


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("options", [(), ("--overwrite", "--every", 3)])
def test_the_users_columns_and_comments_outlive_new_boxes(run, square, tmp_path, separator, options):
    assert run(0) == 0
    notes = with_notes(path := tmp_path / "labels.csv", separator)
    assert run(30, *options) == 0
    _, comment, *rows = csv.reader(path.read_text().splitlines())
    assert comment == ["# checked on Monday"]
    assert {row[0]: row[5:] for row in rows if any(row[5:])} == notes
    assert frames_that_are_right(path) == list(range(0, 100, 3 if options else 10))


def test_a_note_in_another_encoding_keeps_its_bytes(run, square, tmp_path):
    assert run(0) == 0
    text = (path := tmp_path / "labels.csv").read_text().replace("height\n", "height,_geprüft\n")
    path.write_bytes(text.replace("\n10,", ",Tür\n10,").encode("cp1252"))
    assert run(30) == 0
    assert all(word.encode("cp1252") in path.read_bytes() for word in (",_geprüft\n", ",Tür\n10,"))


def test_labels_are_replaced_only_by_a_whole_run_which_resumes(run, square, tmp_path):
    assert run(0, "--every", 5) == 0
    before = {path: path.read_bytes() for path in tmp_path.glob("labels*")}
    square.fatal, square.carried = 50, []
    assert run(0, "--overwrite") == 130
    assert {path: path.read_bytes() for path in tmp_path.glob("labels*")} == before
    square.fatal = None
    assert run(0, "--overwrite") == 0
    assert [0, *square.carried] == frames_that_are_right(tmp_path / "labels.csv") == list(range(0, 100, 10))
    assert sorted(tmp_path.glob("*labels*")) == sorted(before)


def test_a_box_is_drawn_in_the_window_on_any_frame(screen, tmp_path):
    pytest.importorskip("tkinter")
    source, out = write_sequence(tmp_path / "car", BOXES[:5]), tmp_path / "labels.csv"

    def xdotool(*words):
        return subprocess.run(["xdotool", *map(str, words)], env=screen, capture_output=True, text=True).stdout.strip()

    def window(title):
        deadline = time.monotonic() + 90
        while not (found := xdotool("search", "--name", title)):
            assert time.monotonic() < deadline and process.poll() is None
            time.sleep(0.1)
        return found

    with subprocess.Popen(
        [sys.executable, "-m", "rgbt_tracker_ros", "label", source, "--out", out], env=screen
    ) as process:
        try:
            shown = window("frame 0:")
            xdotool(
                "mousemove", "--window", shown, 35, 100, "windowfocus", shown, "sleep", 0.3, "key", "Right", "Right"
            )
            window("frame 2:")
            xdotool(
                "mousedown", 1, "mousemove", "--window", shown, 115, 200, "mouseup", 1
            )  # It is five times as large.
            assert process.wait(90) == 0
        finally:
            process.kill()
    assert frames_that_are_right(out) == [2]


def test_sam_follows_in_the_camera_that_sees_and_knows_when_the_target_has_gone(sam_folder):
    scene = Scene(size=(320, 256), hazards=False)
    model = segmenter.load_sam(sam_folder, torch.device("cpu"))
    smoke = np.full((256, 320, 3), 150, np.uint8)
    carrier = Carrier(model, {"rgb": scene.rgb(0), "thermal": as_picture(scene.thermal(0))}, scene.box(0))
    found = carrier.carry({"rgb": smoke, "thermal": as_picture(scene.thermal(10))})
    assert found.box.iou(scene.box(10)) > 0.7
    assert carrier.carry({"rgb": scene.rgb(20)}).box.iou(scene.box(20)) > 0.7
    gone = carrier.carry({"rgb": smoke})
    assert gone.box is None and gone.doubt >= DOUBTFUL


def test_sam_keeps_only_the_frames_that_it_attends_to(sam_folder, monkeypatch):
    monkeypatch.setattr(segmenter, "_REMEMBERED", 1)
    picture = np.zeros((512, 512, 3), np.uint8)
    picture[200:300, 220:280] = 255
    following = segmenter.Segmenter(
        segmenter.load_sam(sam_folder, torch.device("cpu")), picture, Box(220, 200, 60, 100)
    )
    assert min(following.follow(picture).box.iou(Box(220, 200, 60, 100)) for _ in range(2)) > 0.9
    assert len(following._past) == 1 and not following._session.processed_frames


def test_the_expected_box_keeps_out_a_neighbour_that_sams_best_mask_joins(sam_folder):
    picture, box = np.zeros((512, 512, 3), np.uint8), Box(220, 200, 60, 100)
    picture[200:300, 220:280] = 255
    following = segmenter.Segmenter(segmenter.load_sam(sam_folder, torch.device("cpu")), picture, box)
    picture[210:310, 283:340] = 255
    joined = following.follow(picture)
    following.take_back()
    alone = following.follow(picture, box)
    assert joined.box.iou(box) < 0.5 and alone.box.iou(box) > 0.9 and alone.quality < joined.quality


def test_a_folder_that_is_no_model_is_named(run, tmp_path, capsys):
    pytest.importorskip("transformers")
    assert run(0, "--model", tmp_path / "car") == 2
    assert str(tmp_path / "car") in capsys.readouterr().err and not (tmp_path / "labels.csv").exists()
