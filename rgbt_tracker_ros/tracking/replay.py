"""Moving data to a device and replaying work there without launching each kernel anew."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

_WARM_UP_RUNS = 3


class Upload:
    """A fixed tensor on the device, filled through a NumPy array. On the CPU they are the same memory."""

    def __init__(self, shape: tuple[int, ...], device: torch.device) -> None:
        self._host = torch.zeros(shape, pin_memory=device.type == "cuda")
        self._array = self._host.numpy()
        self.tensor = self._host.to(device)

    def send(self, values: ArrayLike) -> None:
        """Call again only after a `read_back`, which waits for the copy that this starts."""
        self._array[...] = values
        if self.tensor is not self._host:
            self.tensor.copy_(self._host, non_blocking=True)


def replayable(work: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """`work` as a CUDA graph, or itself on other devices.

    It must read and write fixed tensors only. On CUDA it is run here a few times, so its state is spoilt.
    """
    if device.type != "cuda":
        return work
    with torch.cuda.device(device):
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_RUNS):
                work()
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            work()
    return graph.replay


def read_back(tensors: Sequence[Tensor]) -> np.ndarray:
    """Tensors of one shape, stacked on the CPU with one transfer."""
    return torch.stack(list(tensors)).cpu().numpy()
