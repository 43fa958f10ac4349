"""scripts/robot-venv, with the real pip but no index."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "scripts" / "robot-venv"


@pytest.mark.parametrize("has_its_own", [False, True])
def test_a_robots_own_onnx_runtime_is_not_covered(tmp_path, has_its_own):
    """With no index, pip installs nothing. What it was asked for stays in the environment."""
    if has_its_own:
        (tmp_path / "onnxruntime").symlink_to(Path(pytest.importorskip("onnxruntime").__file__).parent)
    variables = {"PYTHON": sys.executable, "PYTHONPATH": str(tmp_path), "PIP_NO_INDEX": "1", "PIP_DRY_RUN": "1"}
    subprocess.run([SCRIPT, tmp_path / "venv"], env=os.environ | variables, capture_output=True)
    wanted = (tmp_path / "venv" / "wanted.txt").read_text()
    assert "\nonnx>=" in wanted and ("\nonnxruntime>=" in wanted) != has_its_own
