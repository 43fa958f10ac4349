"""Making a tracker by name."""

from pathlib import Path
from typing import TypeVar

import torch

from rgbt_tracker_ros.tracking.assembly import ramct_correlators, rgbt_correlators
from rgbt_tracker_ros.tracking.settings import TrackerSettings
from rgbt_tracker_ros.tracking.tracker import Tracker
from rgbt_tracker_ros.weights.pretrained import load_resnet18
from rgbt_tracker_ros.weights.store import load_network, resolve_weights

TRACKERS = ("rgbt", "ramct")
ModuleT = TypeVar("ModuleT", bound=torch.nn.Module)


def create_tracker(
    name: str = "rgbt",
    device: str = "auto",
    weights: str | Path | None = None,
    settings: TrackerSettings | None = None,
) -> Tracker:
    """The tracker `name` ("rgbt" or "ramct") on `device` ("auto", "cpu", "cuda" or "cuda:N").

    `weights` is a file from `rgbt-tracker train`; the default is the shipped one.
    """
    if name not in TRACKERS:
        raise ValueError(f"tracker must be one of {', '.join(TRACKERS)}, not {name!r}")
    settings, place = settings or TrackerSettings(), resolve_device(device)
    network = _for_inference(load_network(resolve_weights(weights)), place)
    source = getattr(settings, name).resnet
    resnet = _for_inference(load_resnet18(source), place) if source else None
    with torch.inference_mode():
        if name == "rgbt":
            correlators = rgbt_correlators(network, resnet, settings.rgbt, place)
        else:
            correlators = ramct_correlators(network, resnet, settings.ramct, place)
    return Tracker(name, correlators, settings, place)


def _for_inference(network: ModuleT, device: torch.device) -> ModuleT:
    network.eval().requires_grad_(False).to(device)
    for weight in network.parameters():
        if weight.ndim == 4:  # Crops arrive as height x width x channels.
            weight.data = weight.data.contiguous(memory_format=torch.channels_last)
    return network


def resolve_device(name: str) -> torch.device:
    """The torch device for "auto", "cpu", "cuda" or "cuda:N"."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device(name)
    kind, _, index = str(name).partition(":")
    if kind != "cuda" or not (index or "0").isdecimal():
        raise ValueError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")
    if int(index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device is {name}, but torch {torch.__version__} sees {torch.cuda.device_count()} CUDA devices"
        )
    return torch.device("cuda", int(index or 0))
