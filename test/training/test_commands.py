"""`train` and `compare` as users run them."""

import json
import subprocess
import sys
import time

import pytest
import torch
from scene_files import write_scene_bag
from training_tools import ENVIRONMENT, PATIENCE, QUICK_OPTIONS, torchrun, write_sequence

from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.training.checkpoint import Checkpoint
from rgbt_tracker_ros.weights.store import load_network, untrained_network
from rgbt_tracker_ros.weights.weight_files import weights_hash


@pytest.fixture
def arguments(footage_folder, cached):
    def build(out, *changes):
        settings = [word for change in ("checks.keep=last", *changes) for word in ("--set", change)]
        words = ["train", footage_folder, "--out", out, "--cache", cached.cache, "--device", "cpu"]
        return [*map(str, words), *QUICK_OPTIONS, *settings]

    return build


def test_a_bag_trains_weights_that_a_running_node_tracks_with(tmp_path, capsys):
    from ros_rig import Rig

    bag, weights = write_scene_bag(tmp_path / "bag"), tmp_path / "out" / "weights.safetensors"
    assert main(["train", bag, "--out", str(weights.parent), *QUICK_OPTIONS, "--set", "checks.keep=last"]) == 0
    assert "the shipped weights on your data" in capsys.readouterr().out
    boxes = []
    for parameters in ({"weights": str(weights)}, {}):
        rig = Rig(**parameters)
        try:
            assert rig.follows(range(10))["state"] == "TRACKING"
            boxes.append(rig.step(10)[0])
        finally:
            rig.close()
    assert boxes[0] != boxes[1]


def test_a_killed_run_resumes_to_the_same_file(arguments, tmp_path):
    changes = "schedule.epochs=15", "views.pixels=32"
    checkpoint = tmp_path / "killed" / "checkpoint.safetensors"
    command = [sys.executable, "-m", "rgbt_tracker_ros", *arguments(tmp_path / "killed", *changes)]
    with subprocess.Popen(command, env=ENVIRONMENT) as process:
        end = time.monotonic() + PATIENCE
        while not (checkpoint.exists() and Checkpoint.load(checkpoint).step):
            assert process.poll() is None and time.monotonic() < end
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "killed" / "weights.safetensors").exists()
    assert main(arguments(tmp_path / "killed", *changes)) == 0
    assert main([*arguments(tmp_path / "whole", *changes), "--workers", "1"]) == 0
    assert weights_hash(tmp_path / "killed/weights.safetensors") == weights_hash(tmp_path / "whole/weights.safetensors")


def test_two_processes_under_torchrun_learn_what_one_does(arguments, tmp_path):
    # SOAP's first basis is arbitrary where gradients have no variance, so rounding would change its path.
    adam = "schedule.optimiser=adam"
    command = [sys.executable, *torchrun(), "-m", "rgbt_tracker_ros", *arguments(tmp_path / "two", adam)]
    finished = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=PATIENCE)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("Wrote") == 1
    assert main(arguments(tmp_path / "one", adam)) == 0

    networks = untrained_network(), *(load_network(tmp_path / name / "weights.safetensors") for name in ("one", "two"))
    first, one, two = (torch.cat([p.flatten() for p in each.parameters() if p.ndim > 1]) for each in networks)
    assert torch.dist(one, two) < 0.02 * torch.dist(one, first)


def test_compare_trains_and_scores_recipes_over_seeds(footage_folder, tmp_path, capsys):
    labelled = write_sequence(tmp_path / "labelled", frames=6, seed=5)
    (tmp_path / "wild.yaml").write_text("schedule.learning_rate: 1e9\nchecks.collapse: 1.0")
    common = ["compare", str(footage_folder), "--out", str(tmp_path / "out"), "--seeds", "0", "1", *QUICK_OPTIONS]
    assert main([*common, "--recipes", "default", str(tmp_path / "wild.yaml"), "--score", str(labelled)]) == 1
    printed = capsys.readouterr()
    trials = json.loads((tmp_path / "out" / "comparison.json").read_text())["trials"]
    successes = [trial["figures"]["labelled success"] for trial in trials if trial["recipe"] == "default"]
    assert len(successes) == 2 and min(successes) > 60
    assert f"{sum(successes) / 2:.1f} ±" in printed.out
    assert "stopped: wild, seed 1" in printed.err

    assert main([*common, "--recipes", "default", "--score", str(footage_folder / "first")]) == 2
    assert "both trained on and scored" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (["--recipe", "papper"], "neither a file nor one of"),
        (["--set", "schedule.batch"], "NAME=VALUE"),
        (["--set", "start=missing.safetensors"], "does not exist"),
        (["--seed", "-1"], "seed"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(arguments, tmp_path, capsys, extra, cause):
    assert main([*arguments(tmp_path / "out"), *extra]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
