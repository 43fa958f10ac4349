"""track and eval with MOTChallenge's files."""

import json

import cv2
import numpy as np
import pytest
from tracker_tools import stage, texture

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.data.labels.mot import read_detections, read_mot

FRAMES = 24


def boxes(index):
    return [Box(30 + 2 * index, 30, 24, 48), Box(260 - index, 130, 24, 48)]


def rows(every=1, ids=(1, 2), tail="1,1,1"):
    return "".join(
        f"{index + 1},{number},{box.x},{box.y},{box.width},{box.height},{tail}\n"
        for index in range(0, FRAMES, every)
        for number, box in zip(ids, boxes(index), strict=True)
    )


@pytest.fixture
def sequence(tmp_path):
    stage.random = np.random.default_rng(0)
    folder, looks = tmp_path / "street", [0.4 * texture(seed, 24, 48, 3.0) for seed in (1, 2)]
    for name in ("infrared", "gt"):
        (folder / name).mkdir(parents=True)
    for index in range(FRAMES):
        cv2.imwrite(str(folder / "infrared" / f"{index:03}.png"), stage(*zip(looks, boxes(index), strict=True)).thermal)
    (folder / "gt" / "gt.txt").write_text(rows())
    return folder


@pytest.mark.parametrize("source", ["--detections", "--detector"])
def test_track_writes_what_eval_scores(sequence, tmp_path, capsys, source):
    (tmp_path / "det.txt").write_text(rows(5, (-1, -1), "0.9,-1,-1,-1"))
    given = [source, str(tmp_path / "det.txt") if source == "--detections" else "warm"]
    assert main(["track", str(sequence), "--tracker", "ramct", *given, "--out", str(tmp_path / "ours")]) == 0
    assert "and 2 targets" in capsys.readouterr().out
    assert (tmp_path / "ours" / "boxes.csv").read_text().endswith("TRACKING\n")
    assert read_mot(tmp_path / "ours" / "tracks.txt").frames.max() == FRAMES - 1

    command = ["eval", str(sequence), "--results", str(tmp_path / "ours"), "--out", str(tmp_path / "scores")]
    assert main(command) == 0
    figures = json.loads((tmp_path / "scores" / "results.json").read_text())["many_targets"]["ours"]["street"]
    assert figures["HOTA"] > 80 and figures["IDF1"] > 90
    assert f"{figures['HOTA']:.1f}" in capsys.readouterr().out
    assert main(command) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_to_find_a_distractor_is_no_error(sequence, tmp_path, capsys):
    (sequence / "gt" / "gt.txt").write_text(rows() + "3,9,100,100,20,20,0,7,1\n")
    (tmp_path / "street.txt").write_text(rows(ids=(5, 6), tail="1,-1,-1,-1") + "3,7,100,100,20,20,1,-1,-1,-1\n")
    assert main(["eval", str(sequence), "--results", f"perfect={tmp_path}", "--out", str(tmp_path / "scores")]) == 0
    assert capsys.readouterr().out.count("100.0") == 4


@pytest.mark.parametrize(
    "text",
    [
        "1,-1,10,20,30,40,0.5,-1,-1,-1\n",
        "\ufeff1;-1;10;20;30;40;0,5\r\n\r\n",
        "# from my detector\n1 -1 10 20 30 40 0.5\n",
        "Score,Frame,X1,Y1,X2,Y2,label\n0.5,1,10,20,40,60,person\n",
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n1,-1,10,20,30,40,0.5,-1,-1,-1\n",
    ],
)
def test_detections_as_people_save_them(tmp_path, text):
    (tmp_path / "det.txt").write_text(text, encoding="utf-8")
    ((frame, (detection,)),) = read_detections(tmp_path / "det.txt").items()
    assert (frame, detection.box, detection.score) == (0, Box(10, 20, 30, 40), 0.5)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,-1,nan,20,30,40,0.5", "line 2: a value is missing or not finite"),
        ("2,-1,10,20,0,40,0.5", "line 2: the box's size must be positive"),
        ("2,-1,10,20,30,40,67.5", "line 2: a detection's score must be from 0 to 1"),
        ("0,-1,10,20,30,40,0.5", "line 2: frames and ids are whole numbers, and frames count from 1"),
        ("2,-1,10,20", "line 2: 4 values"),
        ("99,-1,10,20,30,40,0.5", "has frame 99"),
    ],
)
def test_a_bad_detection_names_its_line_and_nothing_is_written(sequence, tmp_path, capsys, row, cause):
    (tmp_path / "det.txt").write_text(f"1,-1,10,20,30,40,0.5\n{row}\n")
    assert main(["track", str(sequence), "--detections", str(tmp_path / "det.txt"), "--out", str(tmp_path / "o")]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "o").exists()
