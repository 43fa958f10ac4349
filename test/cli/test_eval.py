import json

import numpy as np
import pytest
from recordings import path_of, write_rows, write_sequence

from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.weights.weight_files import resolve_weights, weights_hash


def command(*arguments):
    return main([str(argument) for argument in arguments])


def evaluated(out, *arguments, status=0):
    assert command("eval", *arguments, "--out", out, "--jobs", 1) == status
    return json.loads((out / "results.json").read_text())


def test_the_outputs_and_one_bad_sequence(tmp_path, capsys):
    write_sequence(tmp_path / "data" / "good")
    write_sequence(tmp_path / "data" / "short", labels=path_of(7))
    results = evaluated(tmp_path / "out", tmp_path / "data", "--set", "sync.slop=1e-2", status=1)
    printed = capsys.readouterr()
    assert f"{results['results'][0]['scores']['success']:.1f}" in printed.out
    assert "short" in printed.err
    assert "7 boxes, but there are 12" in printed.err
    assert results["format_version"] == 1
    assert results["trackers"]["rgbt"]["weights_sha256"] == weights_hash(resolve_weights())
    assert results["trackers"]["rgbt"]["settings"]["sync.slop"] == 0.01
    assert list(results["results"][0]["sequences"]) == ["good"]


@pytest.mark.parametrize(("benchmark", "compress"), [("generic", []), ("gtot", ["--compress", "png"]), ("vot", [])])
def test_a_sequence_scores_the_same_as_a_folder_and_as_a_bag(tmp_path, benchmark, compress):
    labels = path_of(14, 2) + np.random.default_rng(0).uniform(-1, 1, (14, 4))
    labels[5], labels[7] = np.nan, 0
    folder = write_sequence(tmp_path / "folder" / "car", path_of(14, 2), labels)
    write_rows(folder / "groundtruth_ir.txt", labels * 1.01)
    write_rows(folder / "occlusion.tag", [[0], [1], [1], [0], [1]])
    assert command("to-bag", folder, tmp_path / "bag" / "car", "--benchmark", benchmark, *compress) == 0
    trackers = ("--tracker", "rgbt", "ramct")
    from_folder = evaluated(tmp_path / "one", folder, *trackers, "--benchmark", benchmark)["results"]
    from_bag = evaluated(tmp_path / "two", tmp_path / "bag", *trackers)["results"]
    for one, two in zip(from_folder, from_bag, strict=True):
        for key in ("benchmark", "protocol", "attributes", "curves"):
            assert one.get(key) == two.get(key)
        file = f"boxes/{one['tracker']}/car.csv"
        assert (tmp_path / "one" / file).read_text() == (tmp_path / "two" / file).read_text()


def test_a_bag_gives_the_boxes_of_track_and_those_score_the_same(tmp_path):
    bag = tmp_path / "bag"
    assert command("to-bag", write_sequence(tmp_path / "car"), bag) == 0
    assert command("track", bag, "--box", "5,20,16,20", "--out", tmp_path / "tracked") == 0
    live, read = evaluated(tmp_path / "out", bag, "--tracker", "rgbt", "--results", tmp_path / "tracked")["results"]
    files = (tmp_path / "tracked/boxes.csv", tmp_path / "out/boxes/rgbt/bag.csv")
    np.testing.assert_allclose(*(np.loadtxt(f, delimiter=",", skiprows=1, usecols=range(7)) for f in files), atol=0.01)
    assert read["scores"]["success"] == pytest.approx(live["scores"]["success"], abs=0.5)


def test_to_bag_overwrites_nothing_and_leaves_nothing_when_it_fails(tmp_path, capsys):
    folder = write_sequence(tmp_path / "car")
    assert command("to-bag", folder, folder) == 2
    assert "exists" in capsys.readouterr().err
    (folder / "visible" / "0007.png").write_bytes(b"broken")
    assert command("to-bag", folder, tmp_path / "bag") == 2
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "sync.slob=1"], "did you mean 'sync.slop'"),
        (["--set", "sync.slop"], "NAME=VALUE"),
        (["--weights", "gone.safetensors"], "gone.safetensors"),
        (["--results", "gone"], "does not exist"),
        (["--results", "..=."], "cannot be a tracker's name"),
        (["--results", ".", "--starts", "2"], "give --tracker too"),
        (["--results", ".", "--realtime"], "no times"),
        (["--jobs", "0"], "at least 1"),
        (["--rate", "nan"], "rate"),
    ],
)
def test_bad_options_stop_before_anything_is_written(tmp_path, capsys, arguments, cause):
    assert command("eval", write_sequence(tmp_path / "car", path_of(2)), "--out", tmp_path / "out", *arguments) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
