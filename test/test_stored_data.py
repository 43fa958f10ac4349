"""What earlier releases wrote still opens."""

import json
import shutil

import numpy as np
import pytest
from recordings import write_sequence
from tracker_tools import follow, walk

from rgbt_tracker_ros import Box, create_tracker
from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.data.labels.label_files import read_labels
from rgbt_tracker_ros.data.labels.mot import read_mot
from rgbt_tracker_ros.pipeline.settings import NodeSettings, load_settings, read_parameters
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.training import run_folder
from rgbt_tracker_ros.training.checkpoint import Checkpoint
from rgbt_tracker_ros.training.features.feature_recipe import load_recipe
from rgbt_tracker_ros.training.features.objective import Objective
from rgbt_tracker_ros.training.optimiser import Soap
from rgbt_tracker_ros.weights import store, weight_files


@pytest.fixture
def stored(shared_data):
    return shared_data.parent / "stored-0.1.0"


@pytest.mark.parametrize("tracker", ["rgbt", "ramct"])
def test_old_parameters_are_read_in_todays_terms(tracker):
    old = {tracker: {"lost_after": 45, "size_search": "Separate", "resnet": "timm/resnet18.a1_in1k"}}
    own = getattr(NodeSettings().with_parameters(old), tracker)
    assert (own.lost_after_seconds, own.size_search) == (1.5, "network")
    both = NodeSettings().with_parameters(old | {f"{tracker}.lost_after_seconds": 2.0})
    assert getattr(both, tracker).lost_after_seconds == 2.0


def test_its_parameters_open_whole_and_mean_the_defaults(stored):
    old, settings = read_parameters(stored / "parameters.yaml"), load_settings(stored / "parameters.yaml")
    assert settings == NodeSettings().updated({"initial_box": old["initial_box"]})


def test_its_weights_track(stored):
    tracker = create_tracker("rgbt", "cpu", stored / "train" / "weights.safetensors")
    assert follow(tracker, walk()[:10])[1].min() > 0.6


def test_its_recipe_and_checkpoint_resume(stored, tmp_path):
    out = shutil.copytree(stored / "train", tmp_path / "train")
    recipe, identity = load_recipe(str(out / "recipe.yaml")), Checkpoint.load(out / "checkpoint.safetensors").identity
    start = weight_files.resolve_weights(recipe.start)
    today = recipe.values() | {"start": weight_files.weights_hash(start), "seed": identity["seed"]}
    _, state = run_folder.resume(out, today, overwrite=False, inputs=[])
    objective = Objective(store.load_network(start), recipe.loss)
    optimiser = Soap(objective.parameters(), 0.001)
    state.restore(objective, optimiser)
    assert {int(moments["step"]) for moments in optimiser.state.values()} == {state.step}


def test_its_calibration_opens(stored):
    assert Calibration.load(stored / "rig.yaml") is not None


def test_its_boxes_get_the_score_of_its_results(stored, shared_data, tmp_path):
    sequence, boxes = shared_data / "rgbt" / "rgbt234_elecbike3", stored / "eval" / "boxes" / "rgbt"
    assert main(["eval", str(sequence), "--results", str(boxes), "--jobs", "1", "--out", str(tmp_path)]) == 0
    then, now = (json.loads((each / "results.json").read_text()) for each in (stored / "eval", tmp_path))
    assert now["format_version"] == then["format_version"]
    # The file's boxes are rounded, and one overlap that crosses a threshold is worth 0.033.
    assert now["results"][0]["scores"]["success"] == pytest.approx(then["results"][0]["scores"]["success"], abs=0.04)


def test_the_tracks_and_labels_of_90e5ac7_open_and_score_as_they_did(stored, tmp_path):
    """Its tracks counted pixels from 0. Scored against a MOTChallenge file, both move alike."""
    later = stored.with_name("stored-90e5ac7")
    rows = np.loadtxt(later / "many" / "tracks.txt", delimiter=",")
    assert read_mot(later / "many" / "tracks.txt").boxes == pytest.approx(rows[:, 2:6] - (1, 1, 0, 0))
    sequence = write_sequence(tmp_path / "clip", [Box(5, 20, 16, 20)] * 40)
    command = ["eval", sequence, "--truth", tmp_path / "gt.txt", "--results", later / "many" / "tracks.txt"]
    rows[:, 6] = 1
    np.savetxt(tmp_path / "gt.txt", rows, "%g", ",")
    assert main([*map(str, command), "--out", str(tmp_path / "out")]) == 0
    assert json.loads((tmp_path / "out" / "results.json").read_text())["many_targets"]["tracks"]["clip"]["HOTA"] == 100
    assert read_labels(later / "labels.csv").boxes[0].tolist() == [105, 111, 30, 93]
