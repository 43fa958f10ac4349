import numpy as np
import pytest

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.rig.alignment.edges import transformed


def extent(mask):
    rows, columns = np.nonzero(mask)
    return Box.around([(columns.min(), rows.min()), (columns.max() + 1, rows.max() + 1)])


def test_frames_depend_on_the_seed_and_the_index_alone():
    first, again, other = (Scene(seed, (160, 128), frames=3) for seed in (1, 1, 2))
    frames = [frame for frame, _ in first]
    assert len(frames) == 3 and frames[2].rgb_stamp == 2 / 30
    assert np.array_equal(frames[2].rgb, again.rgb(2)) and np.array_equal(frames[2].thermal, again.thermal(2))
    assert not np.array_equal(frames[2].rgb, other.rgb(2))


@pytest.mark.parametrize(
    ("size", "thermal_size"), [((640, 512), None), ((960, 540), (320, 256)), ((300, 400), (320, 240))]
)
def test_the_box_holds_the_warm_walker_through_a_whole_lap(size, thermal_size):
    scene = Scene(size=size, thermal_size=thermal_size, hazards=False)
    to_rgb = np.eye(3) if thermal_size is None else scene.thermal_to_rgb
    for index in range(0, 700, 50):
        box, thermal = scene.box(index), scene.thermal(index)
        assert box.intersection(Box(0, 0, *size)).area == pytest.approx(box.area)
        expected = Box.around(transformed(np.linalg.inv(to_rgb), np.array(box.corners)))
        expected = expected.intersection(Box(0, 0, *thermal.shape[::-1]))
        warm = thermal > 165
        warm[: int(expected.y) - 5] = False  # the lamps
        assert extent(warm).iou(expected) > 0.6
        assert extent(warm).centre == pytest.approx(expected.centre, abs=0.05 * expected.height)


def test_smoke_hides_the_walker_from_the_rgb_camera_alone():
    scene = Scene()

    def strongest(index):
        x, y, width, height = map(int, scene.box(index))
        inside = np.s_[y : y + height, x : x + width]
        return np.percentile(np.ptp(scene.rgb(index)[inside], axis=2), 90), scene.thermal(index)[inside].max()

    assert strongest(0)[0] > 150 and strongest(100)[0] < 30
    assert strongest(0)[1] > 220 and strongest(100)[1] > 220
