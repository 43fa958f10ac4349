import subprocess
import sys

from training_tools import ENVIRONMENT, PATIENCE, torchrun

PROGRAM = """
from pathlib import Path

import torch

from rgbt_tracker_ros.training.distributed import join

with join("cpu") as processes:
    torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.1)
    processes.from_leader(lambda: None)
print(*(path.read_text().strip() for path in Path("/proc/self/task").glob("*/comm")))
"""


def test_no_thread_of_the_group_runs_into_the_exit_of_python(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, *torchrun(), program]
    threads = subprocess.run(command, env=ENVIRONMENT, timeout=PATIENCE, check=True, capture_output=True).stdout
    assert b"python" in threads and b"gloo" not in threads
