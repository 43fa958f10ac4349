import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer

from rgbt_tracker_ros.cli.main import main
from rgbt_tracker_ros.data.bag_writer import header_of, message_of
from rgbt_tracker_ros.data.readers.bag_files import typestore
from rgbt_tracker_ros.data.sources import SourceOptions, open_source
from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.rig.alignment.edges import transformed
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.encoding import image_fields
from rgbt_tracker_ros.rig.pairs import nanoseconds

SCENE = Scene(size=(480, 270), thermal_size=(160, 120))


def write_late_bag(path, indices, light=1):
    """Raw 14-bit thermal whose stamps are 150 ms late."""
    kind, store = "sensor_msgs/msg/Image", typestore()
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        topics = {
            name: writer.add_connection(f"/{name}/image_raw", kind, typestore=store) for name in ("rgb", "thermal")
        }
        for index in indices:
            time = 1.7e9 + index / 30
            images = {"rgb": SCENE.rgb(index) * light, "thermal": SCENE.thermal(index) + np.full(1, 7900, np.uint16)}
            for name, image in images.items():
                header = header_of(nanoseconds(time + 0.15 * (name == "thermal")), name)
                message = message_of("sensor_msgs/Image", header=header, **image_fields(image))
                writer.write(topics[name], nanoseconds(time), store.serialize_cdr(message, kind))
    return str(path)


def test_it_finds_thermal_stamps_150_ms_late_and_the_file_restores_the_pairs(tmp_path):
    bag, out = write_late_bag(tmp_path / "bag", range(60, 120)), tmp_path / "new" / "rig.yaml"
    assert main(["align", bag, "--out", str(out)]) == 0

    found, corners = Calibration.load(out), np.array([[0, 30], [160, 30], [160, 120], [0, 120]])
    assert found.time_offset == pytest.approx(-0.15, abs=0.01)
    assert np.abs(transformed(found.homography(), corners) - transformed(SCENE.thermal_to_rgb, corners)).max() < 3
    assert (found.rgb_size, found.thermal_size) == ((480, 270), (160, 120))
    assert (cv2.imread(str(out.with_suffix(".png"))) == (0, 255, 255)).all(2).any()
    pairs = list(open_source(bag, SourceOptions(calibration=out)).pairs())
    assert len(pairs) == 60 and all(pair.matched and pair.rgb.arrival == pair.thermal.arrival for pair in pairs)


def test_a_refusal_writes_nothing(tmp_path, capsys):
    bag = write_late_bag(tmp_path / "bag", range(3), light=0)
    assert main(["align", bag, "--out", str(tmp_path / "rig.yaml"), "--time-offset", "0"]) == 2
    assert "too few edges" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["bag"]


@pytest.mark.parametrize("name", ["rig.yaml", "rig.png"])
def test_nothing_is_overwritten_unasked(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert main(["align", str(tmp_path), "--out", str(tmp_path / "rig.yaml")]) == 2
    assert "--overwrite" in capsys.readouterr().err and (tmp_path / name).read_text() == "mine"
