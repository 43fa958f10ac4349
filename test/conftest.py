import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import torch

from rgbt_tracker_ros.labelling.segmenter import DEFAULT_MODEL

torch.set_num_threads(1)
# A shell starts its background jobs with SIGINT ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs CUDA")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Compiled steps are shared by the tests and their child processes, and stay out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The real sequences, which live beside the repository and not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder


@pytest.fixture
def screen():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1280x1024x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield {**os.environ, "DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()


@pytest.fixture(scope="session")
def sam_folder():
    return _hub_folder(DEFAULT_MODEL)


@pytest.fixture(scope="session")
def detr_folder():
    return _hub_folder("facebook/detr-resnet-50")


def _hub_folder(name):
    pytest.importorskip("transformers")
    from huggingface_hub import snapshot_download

    for cached in (True, False):
        with suppress(OSError):
            return snapshot_download(name, allow_patterns=["*.json", "*.safetensors"], local_files_only=cached)
    pytest.skip(f"needs {name} from the model hub")
