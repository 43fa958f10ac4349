"""Compiling the step in a process that then ends, so that a node's first start does not leave torch in its memory."""

import json
import subprocess
import sys
from contextlib import suppress

from rgbt_tracker_ros.pipeline.loading import load_tracker, needs_torch
from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.runtime import model_cache
from rgbt_tracker_ros.runtime.blueprint import Blueprint


def precompile(settings: NodeSettings) -> None:
    """If it fails, so will loading the tracker, which then names the cause."""
    if "torch" in sys.modules or needs_torch(settings):
        return

    def compile_apart() -> bytes:
        given = json.dumps(settings.values()).encode()
        return subprocess.run([sys.executable, "-m", __name__], input=given, capture_output=True, check=True).stdout

    blueprint = Blueprint.read(settings.tracker, settings, settings.weights, settings.box_weights)
    with suppress(subprocess.CalledProcessError):
        model_cache.cached((blueprint.identity, "precompiled"), compile_apart)


if __name__ == "__main__":
    load_tracker(NodeSettings().updated(json.load(sys.stdin))).warm_up()
