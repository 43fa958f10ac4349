"""A rig teaches its own tracker; and docs/your_rig.md, followed command by command."""

import json
import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from recordings import write_frames
from scene_files import SIZE, write_scene_bag

from rgbt_tracker_ros import TrackState, create_tracker
from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.evaluation.metrics.measures import overlaps
from rgbt_tracker_ros.training.boxes import box_loop
from rgbt_tracker_ros.training.rig import verdict
from rgbt_tracker_ros.training.rig.tracks import Stretch, Track, labelled_tracks, retraced_tracks
from rgbt_tracker_ros.weights import store, weight_files

PAGE = Path(__file__).parents[3] / "docs" / "your_rig.md"
SCENE = Scene(size=SIZE, hazards=False)
QUICK = [
    "schedule.rounds=2",
    "schedule.frames=3",
    "schedule.batches=1",
    "schedule.batch=4",
    "checks.scenes=2",
    "stretches=1",
]
QUICK = [word for each in QUICK for word in ("--set", each)]


@pytest.fixture(scope="module")
def walk():
    return Track([SCENE.frame(index) for index in range(31)], np.array([list(SCENE.box(index)) for index in range(31)]))


def test_a_walker_is_found_and_retraced_with_no_label(walk):
    tracks = retraced_tracks(walk.frames, create_tracker("rgbt", "cpu"))
    assert max(overlaps(track.boxes, walk.boxes).mean() for track in tracks) > 0.7


def test_labels_are_filled_in_but_not_across_an_absence(walk):
    labels = np.where(np.arange(31)[:, None] % 5, np.nan, walk.boxes)
    labels[5] = 0
    (track,) = labelled_tracks(Stretch(list(walk.frames), labels), create_tracker("rgbt", "cpu"))
    assert track.frames[0] is walk.frames[10]
    np.testing.assert_allclose(track.boxes[::5], walk.boxes[10::5])
    assert overlaps(track.boxes, walk.boxes[10:]).min() > 0.7


class Collapsed:
    """It gives one answer whatever it sees."""

    def init(self, frame, box):
        self.result = SimpleNamespace(box=box, state=TrackState.TRACKING)

    def update(self, frame):
        return self.result


def test_a_tracker_that_has_collapsed_is_worse_without_labels_and_the_same_one_is_not(walk):
    sound, broken = create_tracker("rgbt", "cpu"), Collapsed()
    stretches = [[Track(walk.frames[start:], walk.boxes[start:])] for start in range(5)]
    assert verdict.by_retracing(stretches, broken, sound).verdict == "worse"
    assert verdict.by_retracing(stretches, sound, sound).verdict == "cannot tell"


def test_a_stopped_run_resumes_to_the_same_weights_and_memory_holds_them(tmp_path, monkeypatch):
    bag = write_scene_bag(tmp_path / "bag", rates=(("thermal", 30.0),))

    def train(name, *more):
        status = main(["train", str(bag), "--recipe", "rig", "--out", str(tmp_path / name), *QUICK, *more])
        return status or store.load_box_network(tmp_path / name / "weights.safetensors").state_dict()

    whole, shipped = (
        train("whole"),
        store.load_box_network(weight_files.resolve_weights("boxes.safetensors")).state_dict(),
    )
    assert not torch.equal(whole["to_keys.weight"], shipped["to_keys.weight"])
    torch.testing.assert_close(train("held", "--set", "memory=1"), shipped)
    with monkeypatch.context() as patch:
        save = box_loop.BoxLoop._save
        patch.setattr(box_loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(box_loop.BoxLoop, "_save", lambda loop: (save(loop), loop._state.step and _interrupt()))
        assert train("stopped") == 130
    torch.testing.assert_close(train("stopped"), whole, rtol=0, atol=0)


def _interrupt():
    raise KeyboardInterrupt


def test_a_recording_with_nothing_to_follow_is_refused(tmp_path, capsys):
    write_frames(tmp_path / "empty" / "infrared", [(0, 0, 0, 0)] * 30, "thermal")
    assert main(["train", str(tmp_path / "empty"), "--recipe", "rig", "--out", str(tmp_path / "out")]) == 2
    assert "nothing could be followed" in capsys.readouterr().err


def test_the_four_commands_of_the_page_end_in_the_trainers_verdict(sam_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_scene_bag(tmp_path / "my_bag", seconds=2.4, thermal_size=(200, 160))
    text = re.findall(r"```bash\n(.*?)```", PAGE.read_text(), re.DOTALL)[0]
    text = text.replace("120,80,40,90", ",".join(map(str, SCENE.box(30)))).replace("1260", "60")
    more = {
        "label": ["--model", sam_folder, "--start", "30", "--end", "70"],
        "train": [*QUICK, "--set", "held_out=0.4"],
    }
    commands = [shlex.split(line)[1:] for line in text.splitlines()]
    assert [main(words + more.get(words[0], [])) for words in commands] == [0] * 4
    printed, results = capsys.readouterr().out, json.loads(Path("verdict/results.json").read_text())
    assert "--start 60 --starts 4" in printed
    trainers, evals = re.findall(r": (cannot tell\. The success .*)", printed)
    assert trainers == evals and results["results"][0]["scores"]["success"] > 50
