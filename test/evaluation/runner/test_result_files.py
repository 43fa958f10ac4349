import numpy as np
import pytest
from recordings import PERIOD, Exact, boxes_on, images_on, path_of, write_entries, write_rows, write_sequence
from scipy.io import loadmat

from rgbt_tracker_ros.data.sources import SourceOptions, find_recordings
from rgbt_tracker_ros.evaluation.evaluate import evaluate
from rgbt_tracker_ros.evaluation.runner.trackers import ResultFiles

BOXES = path_of(20, 4)


def accuracy(results):
    assert not results.failures
    (scores,) = results.groups[0].scores.values()
    unwritten = "milliseconds", "p99_milliseconds", "fps", "sure", "misled"  # Toolkits' files have no times or states.
    return {name: value for name, value in scores.figures.items() if name not in unwritten}


@pytest.mark.parametrize(
    ("benchmark", "file", "first_row"),
    [
        ("generic", "car.csv", "frame,stamp,x,y,width,height,confidence,state"),
        ("gtot", "gtot/exact_car.txt", "5 20 21 20 21 40 5 40"),
        ("rgbt234", "rgbt234/exact_car.txt", "5 20 21 20 21 40 5 40"),
        ("lasher", "lasher/car.txt", "5,20,16,20"),
        ("vtuav", "vtuav/exact_car.txt", "5,20,16,20"),
        ("ptb-tir", "ptb-tir/car.txt", "5,20,16,20"),
        ("vot", "vot/baseline/car/car_001.txt", "1"),
    ],
)
def test_boxes_are_written_for_the_toolkit_and_score_the_same_when_read(tmp_path, benchmark, file, first_row):
    folder = write_sequence(tmp_path / "car", BOXES, BOXES[:: 10 if benchmark == "vtuav" else 1])
    recordings, boxes = find_recordings(folder, SourceOptions(benchmark=benchmark)), tmp_path / "out/boxes/exact"
    live = accuracy(evaluate(recordings, [Exact(still=True)], out=tmp_path / "out"))
    assert (boxes / file).read_text().splitlines()[0] == first_row
    assert accuracy(evaluate(recordings, [ResultFiles("read", boxes)])) == pytest.approx(live)
    if benchmark == "ptb-tir":
        cell = loadmat(boxes / "ptb-tir" / "car_exact.mat")["results"]
        assert (cell.shape, cell[0, 0]["res"][0, 0].shape, cell[0, 0]["type"][0, 0]) == ((1, 1), (20, 4), "rect")
        for path in ("ptb-tir/car_exact.mat", "car.csv"):
            assert accuracy(evaluate(recordings, [ResultFiles("read", boxes / path)])) == pytest.approx(live)


@pytest.mark.parametrize("pattern", ["{}.txt", "Net_v2_{}.txt", "{}_Net.csv"])
def test_a_name_that_is_part_of_another_finds_its_own_file(tmp_path, pattern):
    for speed, name in enumerate(("car", "white_car", "car_2", "bus", "man", "dog"), 1):
        write_rows(tmp_path / "data" / name / "groundtruth.txt", path_of(5, 30 * speed))
        write_rows(tmp_path / "net" / pattern.format(name), path_of(5, 30 * speed))
    recordings, net = find_recordings(tmp_path / "data"), ResultFiles("net", tmp_path / "net")
    assert accuracy(evaluate(recordings, [net]))["precision"] == 100
    (tmp_path / "net" / pattern.format("car")).unlink()
    write_rows(tmp_path / "net" / pattern.format("bus"), path_of(3))
    causes = {failure.sequence: failure.cause for failure in evaluate(recordings, [net]).failures}
    assert list(causes) == ["bus", "car"]
    assert "3 boxes, but there are 5 frames" in causes["bus"]
    assert "no result file" in causes["car"]


def test_results_from_a_slower_camera_are_placed_by_stamp(tmp_path):
    entries = images_on("/rgb", "rgb", BOXES) + images_on("/thermal", "thermal", BOXES[::2], 2 * PERIOD)
    bag = write_entries(tmp_path / "run", entries + boxes_on("/gt", BOXES))
    evaluate(find_recordings(bag, SourceOptions(camera="thermal")), [Exact()], out=tmp_path / "out")
    results = evaluate(find_recordings(bag), [ResultFiles("read", tmp_path / "out/boxes/exact")])
    np.testing.assert_array_equal(results.groups[0].outcomes["read"][0].runs[0].boxes, BOXES[::2].repeat(2, axis=0))


def test_sequences_of_one_name_in_two_benchmarks_keep_it_for_their_toolkits(tmp_path):
    write_rows(tmp_path / "data/one/Car/groundTruth_v.txt", [[1, 1, 9, 9]] * 2)
    write_rows(tmp_path / "data/two/car/visible.txt", [[50, 50, 8, 8]] * 2)
    write_rows(tmp_path / "net/GTOT/Net_Car.txt", [[1, 1, 8, 8]] * 2)
    write_rows(tmp_path / "net/RGBT234/Net_car.txt", [[50, 50, 8, 8]] * 2)
    results = evaluate(find_recordings(tmp_path / "data"), [ResultFiles("net", tmp_path / "net")], out=tmp_path / "out")
    assert [group.scores["net"].precision for group in results.groups] == [100, 100]
    inclusive = results.groups[0].scores["net"].figures["inclusive_success"]
    assert inclusive == pytest.approx(100 * (np.sum(np.linspace(0, 1, 21) < 64 / 81) - 0.5) / 20)
    assert (tmp_path / "out/boxes/net/gtot/net_Car.txt").exists()
