"""Weights files: safetensors whose metadata holds the format version, the architecture and the provenance."""

import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from rgbt_tracker_ros.files import write_whole
from rgbt_tracker_ros.resources import resource_path
from rgbt_tracker_ros.tracking.step.boxes.box_network import BoxNetwork
from rgbt_tracker_ros.tracking.step.filters.feature_network import Architecture, FeatureNetwork
from rgbt_tracker_ros.tracking.targets.confidence.model import SHAPES, LearntConfidence
from rgbt_tracker_ros.tracking.targets.first_box import parting

FORMAT_VERSION = 1
SHIPPED_NAME, SHIPPED_BOXES_NAME = "rgbt.safetensors", "boxes.safetensors"
SHIPPED_CONFIDENCE_NAME = "confidence.safetensors"
# By the parameter that names another.
SHIPPED_NAMES = {
    "weights": SHIPPED_NAME,
    "box_weights": SHIPPED_BOXES_NAME,
    "confidence_weights": SHIPPED_CONFIDENCE_NAME,
}
BOX_KIND, CONFIDENCE_KIND = "box weights", "confidence weights"
# safetensors writes metadata keys in a random order; with one key, equal weights give equal files.
_METADATA_KEY = "rgbt_tracker_ros"


def resolve_weights(weights: str | Path | None = None, default: str = SHIPPED_NAME) -> Path:
    """The file that `weights` means: a path, or the file name of a shipped model. Nothing means the default."""
    if not weights:
        return resource_path("models", default)
    path = Path(weights).expanduser()
    if str(weights) == path.name and not path.exists() and resource_path("models", path.name).is_file():
        return resource_path("models", path.name)
    return path


def untrained_network(seed: int = 0, architecture: Architecture | None = None) -> FeatureNetwork:
    """A freshly initialised network. The global random state is left alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return FeatureNetwork(architecture or Architecture()).eval()


def save_network(path: str | Path, network: FeatureNetwork, provenance: Mapping[str, Any] | None = None) -> None:
    """Write the weights, with `provenance` (anything that JSON holds) saying how they were made."""
    header = {"architecture": network.architecture.values(), "provenance": dict(provenance or {})}
    write_tensors(Path(path), "weights", network.state_dict(), header)


def load_network(path: str | Path) -> FeatureNetwork:
    """The network in a weights file, on the CPU and in evaluation mode."""
    tensors, header = read_tensors(Path(path), "weights")
    try:
        network = untrained_network(architecture=Architecture().updated(header["architecture"]))
    except (KeyError, AttributeError, ValueError) as error:
        raise ValueError(f"{path} records no usable architecture: {error}") from error
    _fill(network, tensors, path)
    return network


def untrained_box_network(seed: int = 0) -> BoxNetwork:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return BoxNetwork().eval()


def save_box_network(path: Path, network: BoxNetwork, provenance: Mapping[str, Any]) -> None:
    write_tensors(path, BOX_KIND, network.state_dict(), {"provenance": dict(provenance)})


def load_box_network(path: str | Path) -> BoxNetwork:
    network = untrained_box_network()
    _fill(network, read_tensors(Path(path), BOX_KIND)[0], path)
    return network


def load_confidence(path: str | Path) -> LearntConfidence:
    tensors = read_tensors(Path(path), CONFIDENCE_KIND)[0]
    members = max(tensors.get("embed", torch.empty(0)).numel() // math.prod(SHAPES["embed"]), 1)
    shapes = {name: (members, *shape) for name, shape in SHAPES.items()} | {"departure": (parting.FEATURES + 1,)}
    _check(tensors, shapes, path)
    return confidence_model(tensors)


def confidence_model(tensors: Mapping[str, Tensor]) -> LearntConfidence:
    return LearntConfidence({name: tensor.float().numpy() for name, tensor in tensors.items()})


def _fill(network: nn.Module, tensors: Mapping[str, Tensor], path: str | Path) -> None:
    _check(tensors, {name: tensor.shape for name, tensor in network.state_dict().items()}, path)
    network.load_state_dict(tensors)


def _check(tensors: Mapping[str, Tensor], shapes: Mapping[str, tuple[int, ...]], path: str | Path) -> None:
    if {name: tensor.shape for name, tensor in tensors.items()} != shapes:
        raise ValueError(f"{path} holds tensors that do not fit the architecture that it records")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError(f"{path} holds weights that are not finite")


def read_provenance(path: str | Path, kind: str = "weights") -> dict[str, Any]:
    """How the weights in a file were made."""
    return read_tensors(Path(path), kind)[1].get("provenance", {})


def weights_hash(path: str | Path) -> str:
    """The file's SHA-256, as `sha256sum` prints it."""
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def write_tensors(path: Path, kind: str, tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> None:
    """Write a file of this project's format atomically: a kill leaves the old file or the new one."""
    metadata = {_METADATA_KEY: json.dumps({"kind": kind, "format_version": FORMAT_VERSION, **header})}
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_whole(path, safetensors.torch.save(plain, metadata))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the header that `write_tensors` stored as `kind`."""
    if not path.is_file():
        raise ValueError(f"the {kind} file {path} " + ("is a folder" if path.is_dir() else "does not exist"))
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get(_METADATA_KEY, "null"))
            if not isinstance(header, dict) or header.get("kind") != kind:
                raise ValueError(f"{path} is not a {kind} file of rgbt_tracker_ros")
            if header.get("format_version") != FORMAT_VERSION:
                raise ValueError(
                    f"{path} has format version {header.get('format_version')}, and this release reads "
                    f"version {FORMAT_VERSION}: upgrade rgbt_tracker_ros"
                )
            names = file.keys()
            return {name: file.get_tensor(name).clone() for name in names}, header
    except (safetensors.SafetensorError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is truncated or is not a safetensors file ({error})") from error
