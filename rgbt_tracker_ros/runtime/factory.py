"""Making a tracker by name."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
from torch import nn

from rgbt_tracker_ros.runtime.cuda_graph import CudaGraphRunner
from rgbt_tracker_ros.runtime.devices import resolve_device
from rgbt_tracker_ros.runtime.eager import TorchRunner
from rgbt_tracker_ros.tracking.multi.multi_tracker import MultiTracker
from rgbt_tracker_ros.tracking.registry import TRACKERS, TrackerSettings, build_step
from rgbt_tracker_ros.tracking.runner import RUNTIMES, StepRunner
from rgbt_tracker_ros.tracking.targets.confidence.model import ConfidenceModel, MatchConfidence
from rgbt_tracker_ros.tracking.tracker import Tracker
from rgbt_tracker_ros.weights import store

Weights = str | Path | None


def create_tracker(
    name: str = "rgbt",
    device: str = "auto",
    weights: Weights = None,
    settings: TrackerSettings | None = None,
    box_weights: Weights = None,
    runtime: str = "auto",
    confidence_weights: Weights = None,
) -> Tracker:
    """The tracker `name` ("rgbt" or "ramct") on `device` ("auto", "cpu", "cuda" or "cuda:N").

    `weights`, the filter's features, `box_weights` and `confidence_weights` are files from `rgbt-tracker train`, or
    else the shipped ones.
    `runtime` "auto" is ONNX Runtime on a CPU and a graph on CUDA; "onnx" is the former, and "torch" compiles nothing.
    """
    settings = settings or TrackerSettings()
    runner, model, place = _parts(name, device, runtime, settings, (weights, box_weights, confidence_weights), False)
    return Tracker(name, runner, model, settings, place)


def create_multi_tracker(
    name: str = "rgbt",
    device: str = "auto",
    weights: Weights = None,
    settings: TrackerSettings | None = None,
    box_weights: Weights = None,
    runtime: str = "auto",
    confidence_weights: Weights = None,
) -> MultiTracker:
    """A tracker of up to `settings.targets.max` targets. The arguments are those of `create_tracker`."""
    settings = settings or TrackerSettings()
    runner, model, place = _parts(name, device, runtime, settings, (weights, box_weights, confidence_weights), True)
    return MultiTracker(name, runner, model, settings, place)


def _parts(
    name: str, device: str, runtime: str, settings: TrackerSettings, files: Sequence[Weights], starts_often: bool
) -> tuple[StepRunner, ConfidenceModel, str]:
    if name not in TRACKERS:
        raise ValueError(f"tracker must be one of {', '.join(TRACKERS)}, not {name!r}")
    if runtime not in RUNTIMES:
        raise ValueError(f"runtime must be one of {', '.join(RUNTIMES)}, not {runtime!r}")
    place = resolve_device("cpu" if (runtime, device) == ("onnx", "auto") else device)
    if runtime == "onnx" and place.type != "cpu":
        raise ValueError(f"runtime onnx runs on the CPU, but device is {device}")
    weights, box_weights, confidence_weights = files
    own = getattr(settings, name)
    features, boxes = store.load_network(store.resolve_weights(weights)), None
    model: ConfidenceModel = MatchConfidence()
    if own.size_search == "network":
        model = store.load_confidence(store.resolve_weights(confidence_weights, store.SHIPPED_CONFIDENCE_NAME))
        boxes = store.load_box_network(store.resolve_weights(box_weights, store.SHIPPED_BOXES_NAME))
    networks: list[nn.Module] = [network.requires_grad_(False) for network in (features, boxes) if network]
    step = build_step(name, settings, place, features, boxes)

    if runtime == "torch":
        runner = TorchRunner(step)
    elif place.type == "cuda":
        runner = CudaGraphRunner(step)
    else:
        from rgbt_tracker_ros.runtime.onnx_runner import OnnxRunner  # A machine with CUDA need not load it.

        fixed = [(setting, value) for setting, value, rule in own.entries() if not rule.live]
        hashes = [hashlib.sha256(safetensors.torch.save(network.state_dict())).hexdigest() for network in networks]
        runner = OnnxRunner(step, (name, fixed, features.architecture, hashes), starts_often)
    return runner, model, str(place)
