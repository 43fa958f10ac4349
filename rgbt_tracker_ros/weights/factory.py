"""Making a tracker by name."""

from pathlib import Path

import torch
import yaml

from rgbt_tracker_ros.settings import flatten
from rgbt_tracker_ros.tracking.assembly import ramct_correlators, rgbt_correlators
from rgbt_tracker_ros.tracking.settings import TrackerSettings
from rgbt_tracker_ros.tracking.tracker import Tracker
from rgbt_tracker_ros.weights.pretrained import load_resnet18
from rgbt_tracker_ros.weights.store import load_network, resolve_weights

TRACKERS = ("rgbt", "ramct")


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
    network = _frozen(load_network(resolve_weights(weights)), place)
    with torch.inference_mode():
        if name == "rgbt":
            correlators = rgbt_correlators(network, settings.rgbt, place)
        else:
            resnet = _frozen(load_resnet18(settings.ramct.resnet), place) if settings.ramct.resnet else None
            correlators = ramct_correlators(network, resnet, settings.ramct, place)
    return Tracker(name, correlators, settings, place)


def _frozen(network, device):
    return network.eval().requires_grad_(False).to(device, memory_format=torch.channels_last)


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


def load_tracker_settings(path: str | Path) -> TrackerSettings:
    """The `rgbt.*` and `ramct.*` settings of a ROS parameter file."""
    try:
        document = yaml.safe_load(Path(path).read_bytes())
        entries = flatten(document).items()
        parameters = {name.partition("ros__parameters.")[2]: value for name, value in entries}
        return TrackerSettings().updated({n: v for n, v in parameters.items() if n.partition(".")[0] in TRACKERS})
    except (yaml.YAMLError, ValueError) as error:
        raise ValueError(f"{path}: {' '.join(str(error).split())}") from error
