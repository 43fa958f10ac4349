"""Many sequences: resuming, parallel runs, bad ones, memory, and what is already in the folder."""

import json
import tracemalloc

import numpy as np
import pytest
from recordings import Exact, path_of, write_frames, write_rows, write_sequence

from rgbt_tracker_ros.data.bag_writer import write_bag
from rgbt_tracker_ros.data.sources import find_recordings, open_source
from rgbt_tracker_ros.evaluation.evaluate import evaluate
from rgbt_tracker_ros.evaluation.protocol import Protocol
from rgbt_tracker_ros.evaluation.runner.trackers import ResultFiles
from rgbt_tracker_ros.pipeline.settings import NodeSettings


@pytest.fixture
def data(tmp_path):
    for speed, name in enumerate("abc", 1):
        write_sequence(tmp_path / "data" / name, path_of(6, speed))
    return tmp_path / "data"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def times(results):
    """Timings never repeat, so an equal one shows that a sequence was not run again."""
    return {name: each.milliseconds for name, each in results.groups[0].scores["exact"].sequences.items()}


def test_overwriting_keeps_the_earlier_results_until_the_new_ones_are_whole(data, tmp_path):
    def interrupt(done):
        if done > 1.3:
            raise KeyboardInterrupt

    def published():
        return {path: content for path, content in contents(out).items() if ".progress" not in path.parts}

    out = tmp_path / "out"
    evaluate(find_recordings(data), [Exact()], out=out)
    before = published()
    with pytest.raises(KeyboardInterrupt):
        evaluate(find_recordings(data), [Exact("other")], out=out, overwrite=True, progress=interrupt)
    assert published() == before
    evaluate(find_recordings(data), [Exact("other")], out=out)
    assert sorted(path.name for path in (out / "boxes").rglob("*")) == ["a.csv", "b.csv", "c.csv", "other"]


def test_an_interrupted_run_resumes_and_changed_files_run_again(data, tmp_path):
    def interrupt(done):
        if done > 1.3:
            raise KeyboardInterrupt

    out, told = tmp_path / "out", []
    with pytest.raises(KeyboardInterrupt):
        evaluate(find_recordings(data), [Exact()], out=out, progress=interrupt)
    assert not (out / "results.json").exists()
    resumed = times(evaluate(find_recordings(data), [Exact()], out=out, progress=told.append))
    assert told[0] > 1
    assert told[-1] == 3
    before = contents(out)
    assert times(evaluate(find_recordings(data), [Exact()], out=out)) == resumed
    assert contents(out) == before
    write_rows(data / "b" / "groundtruth.txt", path_of(6, 20))
    changed = times(evaluate(find_recordings(data), [Exact()], out=out))
    assert [changed[name] == resumed[name] for name in "abc"] == [True, False, True]


@pytest.mark.parametrize(
    ("source", "tracker", "protocol", "cause"),
    [
        ("", Exact(), Protocol(jitter=0.1), "protocol.jitter was 0.0 and is now 0.1"),
        ("", Exact(settings=NodeSettings(threads=2)), None, "settings.threads was 1"),
        ("a", Exact(), None, "other sequences or trackers"),
        ("", Exact(name="other"), None, "other sequences or trackers"),
    ],
)
def test_another_evaluation_is_neither_mixed_in_nor_replaced_unasked(data, tmp_path, source, tracker, protocol, cause):
    out = tmp_path / "out"
    evaluate(find_recordings(data), [Exact()], out=out)
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    with pytest.raises(ValueError, match=cause):
        evaluate(find_recordings(data / source), [tracker], protocol, out)
    assert contents(out) == before
    evaluate(find_recordings(data / source), [tracker], protocol, out, overwrite=True)
    assert len(list(out.glob("boxes/*/*"))) == (1 if source else 3)
    assert (out / "notes.txt").read_text() == "mine"


def test_foreign_files_and_inputs_are_never_replaced(data, tmp_path):
    theirs = write_rows(tmp_path / "theirs" / "boxes" / "a.txt", path_of(6))
    for overwrite in (False, True):
        with pytest.raises(ValueError, match="not from an evaluation"):
            evaluate(find_recordings(data), [Exact()], out=tmp_path / "theirs", overwrite=overwrite)
    assert theirs.exists()
    evaluate(find_recordings(data), [Exact()], out=tmp_path / "out")
    earlier = ResultFiles("earlier", tmp_path / "out" / "boxes" / "exact")
    with pytest.raises(ValueError, match="is an input"):
        evaluate(find_recordings(data), [earlier], out=tmp_path / "out", overwrite=True)


def test_overwrite_keeps_what_the_user_added_or_edited(data, tmp_path):
    out = tmp_path / "out"
    evaluate(find_recordings(data), [Exact()], out=out)
    for name in ("boxes/exact/notes.txt", "boxes/exact/a.csv", "boxes/exact/b.csv", "report.html"):
        (out / name).write_text("mine")
    evaluate(find_recordings(data / "a"), [Exact()], out=out, overwrite=True)
    mine = {path.name for path in out.rglob("*") if path.is_file() and path.read_bytes() == b"mine"}
    assert mine == {"notes.txt", "a.csv.bak", "b.csv", "report.html.bak"}
    assert (out / "boxes/exact/a.csv").exists() and not (out / "boxes/exact/c.csv").exists()


def test_two_evaluations_cannot_share_a_folder_at_once(data, tmp_path):
    def second(_):
        with pytest.raises(ValueError, match="another evaluation is writing"):
            evaluate(find_recordings(data), [Exact()], out=tmp_path / "out")

    assert not evaluate(find_recordings(data / "a"), [Exact()], out=tmp_path / "out", progress=second).failures


def test_parallel_runs_agree_and_outlive_a_crash(data, tmp_path):
    write_rows(write_sequence(data / "d") / "groundtruth.txt", path_of(3))
    results = evaluate(find_recordings(data), [Exact(still=True, dies_on="a")], out=tmp_path / "out", jobs=2)
    causes = {failure.sequence: failure.cause for failure in results.failures}
    assert list(causes) == ["a", "d"]
    assert "died with status 9" in causes["a"]
    alone = evaluate(find_recordings([data / "b", data / "c"]), [Exact(still=True)])
    assert results.groups[0].scores["exact"].success == alone.groups[0].scores["exact"].success
    assert len(json.loads((tmp_path / "out" / "results.json").read_text())["failures"]) == 2


@pytest.mark.parametrize("as_bag", [False, True])
def test_memory_does_not_follow_the_images(tmp_path, as_bag):
    peaks = []
    for count in (40, 400):
        boxes, source = np.tile(path_of(1), (count, 1)), tmp_path / str(count)
        write_frames(source / "infrared", boxes, "thermal", "{}.bmp", (320, 256))
        write_rows(source / "groundtruth.txt", boxes)
        if as_bag:
            write_bag(open_source(source), source := tmp_path / f"bag{count}")
        tracemalloc.start()
        assert not evaluate(find_recordings(source), [Exact()], Protocol(starts=2)).failures
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 0.2 * 360 * 320 * 256


def test_the_report_names_the_cameras_says_how_often_it_was_misled_and_keeps_intervals_in_range(tmp_path):
    for number, speed in enumerate((0, 0, 0, 0, 4)):
        write_sequence(tmp_path / "data" / str(number), path_of(11, speed))
    results = evaluate(find_recordings(tmp_path / "data"), [Exact(still=True)], out=tmp_path / "out")
    (result,) = results.as_json()["results"]
    # The box is 16 px wide and stays, so its IoU is under 0.1 from frame 4 of the last sequence.
    assert (result["scores"]["misled"], result["scores"]["sure"]) == pytest.approx((14, 100))
    assert result["cameras"] == ["rgb+thermal"]
    for text in (results.as_text(), (tmp_path / "out" / "report.html").read_text()):
        assert "rgb+thermal" in text and "misled %" in text and "14.0 (0.0 to 52.9)" in text
