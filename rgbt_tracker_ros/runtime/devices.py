"""Choosing a torch device."""

import ctypes
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch


def has_cuda() -> bool:
    """Without NVIDIA's driver, torch need not be loaded to tell."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


def resolve_device(name: str) -> "torch.device":
    """The torch device for "auto", "cpu", "cuda" or "cuda:N"."""
    import torch

    if name == "auto":
        name = "cuda" if has_cuda() else "cpu"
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
