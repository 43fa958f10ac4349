"""The steps of docs/architecture.md, followed on a copy of the package."""

import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from scene_files import FIRST_BOX, SIZE, write_scene_bag

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.data.synthetic.scene import Scene

ROOT = Path(__file__).resolve().parents[1]


def test_a_tracker_is_one_file_and_a_line_of_the_registry(tmp_path):
    for folder in ("rgbt_tracker_ros", "models"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    source, line = map(textwrap.dedent, re.findall(r"(?s)```python\n(.*?) *```", page))
    (tmp_path / re.search(r"Write `(\S+)`", page)[1]).write_text(source)
    registry = tmp_path / "rgbt_tracker_ros" / "tracking" / "registry.py"
    text = registry.read_text().replace("import ramct,", "import warmth, ramct,")
    registry.write_text(text.replace("TRACKERS = {\n", "TRACKERS = {\n" + line))

    bag = write_scene_bag(tmp_path / "bag", seconds=0.5)
    options = ["--tracker", "warmth", "--set", "warmth.update_rate=0.05", "--box", FIRST_BOX, "--out", "out"]
    subprocess.run([sys.executable, "-m", "rgbt_tracker_ros", "track", bag, *options], cwd=tmp_path, check=True)
    number, _, *box, _, state = (tmp_path / "out" / "boxes.csv").read_text().split()[-1].split(",")
    assert state == "TRACKING"
    assert Box(*map(float, box)).iou(Scene(size=SIZE, hazards=False).box(int(number))) > 0.6
