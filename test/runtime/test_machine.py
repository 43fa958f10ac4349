"""What a start leaves on the user's machine, and what it needs of it."""

import os
import pwd
import subprocess
import sys
from pathlib import Path

import pytest

from rgbt_tracker_ros.runtime import model_cache


def run_python(program, *arguments, **variables):
    kept = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name and "OFFLINE" not in name}
    subprocess.run([sys.executable, "-c", program, *arguments], env=kept | variables, check=True)


@pytest.mark.parametrize("module", ["onnx_runner", "onnx_bundle"])
def test_onnx_runtime_starts_no_telemetry(tmp_path, module):
    program = f"""
import os
from rgbt_tracker_ros.runtime import {module}
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    run_python(program, HOME=str(tmp_path), XDG_CACHE_HOME=str(tmp_path))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_model_that_is_on_the_machine_loads_without_the_network(detr_folder):
    program = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(3))
from rgbt_tracker_ros.detection.detector import DetectionSettings, create_detector
create_detector("facebook/detr-resnet-50", ["rgb"], "cpu", DetectionSettings())
"""
    run_python(program, HF_HUB_CACHE=str(Path(detr_folder).parents[2]))


def test_a_user_with_no_home_needs_no_cache(monkeypatch, caplog):
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: max(each.pw_uid for each in pwd.getpwall()) + 1)
    assert [model_cache.cached(name, name.encode) for name in "ab"] == [b"a", b"b"]
    assert caplog.text.count("cannot be kept") == 1


def test_an_entry_that_cannot_be_read_or_replaced_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model_cache.cached("a", lambda: b"a")
    (entry,) = (tmp_path / "rgbt_tracker_ros").iterdir()
    entry.unlink()
    entry.mkdir()  # Even root cannot read this as a file.
    assert model_cache.cached("a", lambda: b"a") == b"a"


def test_entries_have_the_users_usual_permissions_and_other_files_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(model_cache, "_KEPT_FILES", 1)
    (mine := tmp_path / "rgbt_tracker_ros" / "mine.onnx").parent.mkdir()
    mine.touch()
    for name in "ab":
        model_cache.cached(name, name.encode)
    assert [path.stat().st_mode for path in mine.parent.iterdir()] == [mine.stat().st_mode] * 2
