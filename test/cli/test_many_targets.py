"""track and eval with MOTChallenge's files."""

import json

import cv2
import numpy as np
import pytest
from scene_files import write_scene_bag
from tracker_tools import stage, texture

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.data.labels.mot import read_detections, read_mot

FRAMES = 24


def boxes(index):
    return [Box(30 + 2 * index, 30, 24, 48), Box(260 - index, 130, 24, 48)]


def rows(every=1, ids=(1, 2), tail="1,1,1"):
    return "".join(
        f"{index + 1},{number},{box.x + 1},{box.y + 1},{box.width},{box.height},{tail}\n"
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
        "1,-1,11,21,30,40,0.5,-1,-1,-1\n",
        "\ufeff1;-1;11;21;30;40;0,5\r\n\r\n",
        "# from my detector\n1 -1 11 21 30 40 0.5\n",
        "Score,Frame,X1,Y1,X2,Y2,label\n0.5,1,10,20,40,60,person\n",
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n1,-1,11,21,30,40,0.5,-1,-1,-1\n",
        "frame,bb_left,bb_top,bb_width,bb_height,conf\n1,11,21,30,40,0.5\n",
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


def track(sequence, detections, *options, out="ours"):
    """Returns the rows of tracks.txt."""
    (path := sequence.parent / "det.txt").write_text(detections)
    command = ["track", sequence, "--tracker", "ramct", "--no-video", "--detections", path, *options]
    assert main([*map(str, command), "--out", str(sequence.parent / out)]) == 0
    return (sequence.parent / out / "tracks.txt").read_text().split()


def score(sequence, *options):
    """Returns results.json."""
    out = sequence.parent / "scores"
    assert main([*map(str, ("eval", sequence, *options, "--out", out)), "--overwrite"]) == 0
    return json.loads((out / "results.json").read_text())


def test_tracks_count_pixels_from_1_and_boxes_from_0(sequence):
    assert track(sequence, rows(ids=(-1, -1)), "--box", "30,30,24,48")[0].startswith("1,1,31.00,31.00,24.00,48.00")
    assert "\n0,0.000000000,30.0000,30.0000," in (sequence.parent / "ours" / "boxes.csv").read_text()


@pytest.mark.parametrize(
    "row", ["1,30,30,24,48,0.9", "1,30,30,24,48,90", "1,30,30,24,48,0.9,0", "1,-1,0.1,0.2,0.1,0.3,0.9"]
)
def test_detections_in_another_order_or_unit_are_refused(tmp_path, row):
    (tmp_path / "det.txt").write_text(row)
    with pytest.raises(ValueError, match="name the columns"):
        read_detections(tmp_path / "det.txt")


@pytest.mark.parametrize(
    ("classes", "names"), [(("Person", "car"), ""), (("0", "2"), "person,bicycle,car"), (("1", "3"), ",person")]
)
def test_a_column_of_classes_is_filtered(sequence, caplog, classes, names):
    lines = [
        f"{i + 1},{b.x},{b.y},24,48,0.9,{c}" for i in range(FRAMES) for b, c in zip(boxes(i), classes, strict=True)
    ]
    settings = "--set=detection.classes=person", f"--set=detection.class_names={names}"
    found = track(sequence, "\n".join(["frame,x,y,w,h,score,class", *lines]), *settings)
    assert len(found) == FRAMES and all(float(row.split(",")[2]) < 100 for row in found)
    assert "24 of 48 detections were used; 24 of another class" in caplog.text


@pytest.mark.parametrize(
    ("detections", "setting", "cause"),
    [
        (rows(tail="0.28"), "targets.max=8", "0 of 48 detections were used; 48 with a score under targets.start_above"),
        (rows(tail="0.9"), "detection.min_size=50", "48 smaller than detection.min_size"),
        (rows(tail="0.9,3,1"), "detection.classes=person", "48 of another class than detection.classes, such as '3'"),
        ("1,-1,500,400,20,20,0.9", "targets.max=8", "1 outside the image"),
        ("", "targets.max=8", "0 of 0 detections"),
    ],
)
def test_where_no_detection_is_used_it_gives_the_count_and_the_cause(sequence, caplog, detections, setting, cause):
    assert track(sequence, detections, "--set", setting) == []
    assert any(cause in each.message and each.levelname == "WARNING" for each in caplog.records)


@pytest.mark.parametrize(("count", "last"), [(1, 16), (2, 14)])
def test_a_track_on_a_wall_ends_when_its_detections_do(sequence, count, last):
    """At 4 Hz the recording lasts 6 s. The target is the selected one."""
    wall = "".join(f"{index + 1},-1,150,20,40,60,0.8\n" for index in range(count))
    assert count <= len(track(sequence, wall, "--rate", 4)) <= last


def test_results_of_one_name_get_a_row_each(sequence, tmp_path, capsys):
    for name, text in (("a", rows()), ("b", rows(2))):
        (tmp_path / name).mkdir()
        (tmp_path / name / "tracks.txt").write_text(text)
    figures = score(sequence, "--results", tmp_path / "a/tracks.txt", tmp_path / "b/tracks.txt")["many_targets"]
    assert [round(figures[name]["street"]["DetA"]) for name in "ab"] == [100, 50]
    twice = [f"x={tmp_path / name}" for name in "ab"]
    assert main(["eval", str(sequence), "--results", *twice, "--out", str(tmp_path / "other")]) == 2
    assert "two trackers are named x" in capsys.readouterr().err


def test_only_the_frames_that_track_went_through_are_scored(sequence, tmp_path, capsys):
    track(sequence, rows(ids=(-1, -1)), "--start", 8, "--end", 19)
    figures = score(sequence, "--results", tmp_path / "ours")["many_targets"]["ours"]["street"]
    assert figures["boxes"] == 24 and figures["HOTA"] > 90
    assert "run on frames 8 to 19 of 0 to 23" in capsys.readouterr().err


def test_a_track_of_one_target_that_ends_early_is_scored_up_to_there(sequence, tmp_path, capsys):
    (tmp_path / "one.txt").write_text("".join(f"{b.x},{b.y},24,48\n" for b, _ in map(boxes, range(FRAMES))))
    track(sequence, "", "--box", "30,30,24,48", "--end", 9)
    (result,) = score(sequence, "--truth", tmp_path / "one.txt", "--results", tmp_path / "ours")["results"]
    assert result["evidence"]["overall"]["frames"] == 9 and result["scores"]["success"] > 80
    assert (result["scores"]["sure"], result["scores"]["misled"]) == (100, 0)
    assert "run on frames 0 to 9 of 0 to 23" in capsys.readouterr().err


def test_others_tracks_and_labels_that_do_not_span_the_recording_are_named(sequence, tmp_path):
    (tmp_path / "late.txt").write_text("\n".join(rows().split()[24:]))
    (tmp_path / "long.txt").write_text(rows() + "99,1,10,10,20,20,1,1,1\n")
    found = score(sequence, "--results", tmp_path / "late.txt", "--truth", tmp_path / "long.txt")
    assert found["many_targets"]["late"]["street"]["boxes"] == 48
    assert "the recording ends at 23" in found["notes"][0] and "give --start 12 --end 23" in found["notes"][1]


def test_warm_says_when_it_is_blind(tmp_path, caplog):
    bag = write_scene_bag(tmp_path / "bag", seconds=0.5, thermal_size=(160, 120))
    assert main(["track", str(bag), "--detector", "warm", "--no-video", "--out", str(tmp_path / "out")]) == 0
    assert "the detector is blind: it looks through the thermal camera" in caplog.text
