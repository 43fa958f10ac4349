"""The box network's training, on small drawn pictures."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tracker_tools import follow, walk
from training_tools import ENVIRONMENT, PATIENCE, torchrun, write_pictures

from rgbt_tracker_ros import Box, create_tracker
from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.step.boxes.trunk import Trunk
from rgbt_tracker_ros.tracking.targets.region import SearchRegion
from rgbt_tracker_ros.training.boxes import box_loop
from rgbt_tracker_ros.training.scenes.layers import Layer, Pose, rounded_outline
from rgbt_tracker_ros.training.scenes.library import Library
from rgbt_tracker_ros.training.scenes.pictures import find_pictures, read_boxes, read_cut_outs
from rgbt_tracker_ros.training.scenes.short_scene import Scene
from rgbt_tracker_ros.weights import store, weight_files
from rgbt_tracker_ros.weights.pretrained import load_trunk

QUICK = {"start": "boxes.safetensors", "checks.scenes": 4, "checks.interval": 1}
QUICK |= {"schedule.rounds": 2, "schedule.frames": 3, "schedule.batches": 1, "schedule.batch": 4}


def arguments(pictures, out, **changes):
    values = QUICK | {name.replace("__", "."): value for name, value in changes.items()}
    settings = [word for name, value in values.items() for word in ("--set", f"{name}={value}")]
    return ["train", str(pictures), "--recipe", "boxes", "--out", str(out), "--device", "cpu", *settings]


def test_each_picture_gets_its_own_label_and_camera(pictures):
    found = {picture.path.parts[-3]: picture for picture in find_pictures([pictures])}
    assert {name: (each.kind, each.thermal) for name, each in found.items()} == {
        "masked": ("masks", False),
        "classes": ("masks", True),
        "boxed": ("boxes", False),
        "plain": ("plain", True),
    }
    boxes = [each.box for name in ("masked", "classes") for each in read_cut_outs(found[name])]
    assert boxes + read_boxes(found["boxed"]) == [Box(40, 30, 40, 60)] * 3


@pytest.mark.parametrize("seed", range(10))
def test_the_label_is_where_a_bent_and_turned_layer_is_drawn(seed):
    random = np.random.default_rng(seed)
    outline, image = rounded_outline(Box(2, 2, 60, 40)), np.zeros((44, 64, 2), np.uint8)
    cv2.fillPoly(image, [np.rint(16 * (outline - 0.5)).astype(np.int32)], (255, 255), shift=4)
    layer = Layer(image, np.array([32, 22]), 49, Pose(random, 1.0, 0.5), *random.normal(0, 0.03, (3, 2)), growth=0.02)
    canvas, view = np.zeros((128, 128, 1), np.float32), np.array([[50.0, 0, 64], [0, 50, 64]])
    layer.draw(canvas, view, 2, 7, None)
    wanted = Box.around(50 * layer.locate(outline, 2, 7) + 64)
    assert Box(*cv2.boundingRect((canvas > 127).view(np.uint8))).iou(wanted) > 0.88


@pytest.mark.parametrize("only", ["masked", "classes", "boxed", ""])
def test_any_kind_of_labels_makes_scenes_for_both_cameras(pictures, only):
    library, seen = Library(find_pictures([pictures / only])), []
    for seed in range(60):
        scene = Scene(np.random.default_rng(seed), library, thermal := seed % 2 == 1, 6)
        for frame in (0, 6):
            crop, truth = scene.crop(frame, SearchRegion.around(scene.box(frame), CommonSettings()), 128)
            assert crop.shape == ((128, 128) if thermal else (128, 128, 3))
            seen.append(truth.visibility)
    assert min(seen[::2]) > 0.5 and min(seen[1::2]) == 0


def test_training_raises_the_overlap_and_its_weights_track(pictures, tmp_path, capsys):
    store.save_box_network(start := tmp_path / "untrained", store.untrained_box_network(), {})
    budget = {"schedule__rounds": 20, "schedule__batch": 8, "checks__scenes": 16, "checks__interval": 20}
    budget["schedule__learning_rate"] = 0.02  # The whole run lies within the warm-up.
    assert main(arguments(pictures, tmp_path / "out", start=start, **budget)) == 0
    assert "box_weights:=" in capsys.readouterr().out
    weights = tmp_path / "out" / "weights.safetensors"
    first, last = weight_files.read_provenance(weights, weight_files.BOX_KIND)["scores"]
    assert last > first  # The filter leads, so even an untrained network overlaps well.
    losses = EventAccumulator(str(tmp_path / "out" / "tensorboard")).Reload().Scalars("loss/total")
    assert losses[-1].value < 0.7 * losses[0].value
    assert follow(create_tracker("ramct", "cpu", box_weights=weights, runtime="torch"), walk()[:3])[1].min() > 0.5


def test_a_stopped_run_resumes_to_the_same_file(pictures, tmp_path, monkeypatch):
    def stop_in_the_second_round(figures, step):
        if step == 4:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(box_loop, "check_finite", stop_in_the_second_round)
        assert main(arguments(pictures, tmp_path / "stopped")) != 0
    assert not (tmp_path / "stopped" / "weights.safetensors").exists()
    assert main(arguments(pictures, tmp_path / "stopped", schedule__rounds=3)) == 2
    hashes = set()
    for name in ("stopped", "whole"):
        assert main(arguments(pictures, tmp_path / name)) == 0
        hashes.add(weight_files.weights_hash(tmp_path / name / "weights.safetensors"))
    assert len(hashes) == 1


def test_two_processes_under_torchrun_take_the_steps_of_one(pictures, tmp_path):
    changes = {"schedule__rounds": 1, "schedule__learning_rate": 1e-7}
    command = [sys.executable, *torchrun(), "-m", "rgbt_tracker_ros", *arguments(pictures, tmp_path / "two", **changes)]
    finished = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=PATIENCE)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("Wrote") == 1
    assert main(arguments(pictures, tmp_path / "one", **changes)) == 0
    one, two = (EventAccumulator(str(tmp_path / name / "tensorboard")).Reload() for name in ("one", "two"))
    for curve in ("loss/total", "optimiser/gradient"):
        assert two.Scalars(curve)[0].value == pytest.approx(one.Scalars(curve)[0].value, rel=0.01)


@pytest.mark.parametrize("fault", ["no labels", "no pictures", "not VOC", "mask of another size", "odd batch"])
def test_bad_pictures_are_named(tmp_path, capsys, fault):
    root = write_pictures(tmp_path / "in", {"no labels": None, "not VOC": "box"}.get(fault, "mask"))
    for label in (root / "GT_Masks").iterdir() if fault in ("not VOC", "mask of another size") else ():
        label.write_bytes(
            b"<a>" if fault == "not VOC" else cv2.imencode(".png", np.zeros((9, 9), np.uint8))[1].tobytes()
        )
    source = tmp_path / "in" / "GT_Masks" / "P0.png" if fault == "no pictures" else root
    assert main(arguments(source, tmp_path / "out", schedule__batch=3 if fault == "odd batch" else 4)) == 2
    cause = {"no labels": "have labels", "no pictures": "not a folder", "not VOC": "not a Pascal VOC file"}
    cause |= {"mask of another size": "not of the size", "odd batch": "schedule.batch"}
    assert cause[fault] in capsys.readouterr().err


def test_the_trunk_folds_in_its_batch_normalisation(tmp_path):
    torch.manual_seed(0)
    trunk, tensors = Trunk(), {}

    def add(layer, convolution, norm):
        tensors[f"{convolution}.weight"] = torch.randn_like(layer.weight)
        for name in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"{norm}.{name}"] = torch.rand(layer.out_channels) + 0.5

    add(trunk.stem, "conv_stem", "bn1")
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match=r"does not hold MobileNetV3-Small.*blocks\.0\.0"):
        load_trunk(trunk, str(tmp_path))
    crops = torch.randn(1, 3, 8, 8)
    convolved = torch.conv2d(crops, tensors["conv_stem.weight"], None, 2, 1)
    norm = [tensors[f"bn1.{name}"] for name in ("running_mean", "running_var", "weight", "bias")]
    torch.testing.assert_close(trunk.stem(crops), torch.nn.functional.batch_norm(convolved, *norm))
