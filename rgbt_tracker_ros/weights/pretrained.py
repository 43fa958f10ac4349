"""Loading the pretrained ResNet-18, from the model hub or a folder."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file

from rgbt_tracker_ros.tracking.resnet import ResNet18

DEFAULT_RESNET = "timm/resnet18.a1_in1k"
_FILE_NAME = "model.safetensors"


def load_resnet18(name_or_folder: str = DEFAULT_RESNET) -> ResNet18:
    """A frozen ResNet-18 from a folder that holds model.safetensors, or from the hub's model of that name."""
    folder = Path(name_or_folder).expanduser()
    path = folder / _FILE_NAME if folder.is_dir() else _download(name_or_folder)
    network = ResNet18()
    try:
        missing = network.load_state_dict(load_file(path), strict=False).missing_keys
    except (OSError, SafetensorError, RuntimeError) as error:
        raise ValueError(f"{path} does not hold ResNet-18 weights: {' '.join(str(error).split())[:200]}") from error
    if missing:
        raise ValueError(f"{path} does not hold ResNet-18 weights: it lacks {missing[0]}")
    return network.eval().requires_grad_(False)


def _download(name: str) -> Path:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise ValueError(f"'{name}' is not a folder, and the model hub needs: pip install huggingface_hub") from error
    try:
        return Path(hf_hub_download(name, _FILE_NAME))
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise ValueError(f"'{name}' is not a folder, and the model hub did not supply it: {reason}") from error
