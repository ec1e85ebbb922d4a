"""A back end's hold on the GPU: its lane, and kernel launches."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch

from dbn.errors import InputError

from . import lanes
from .compiler import cuda, oldest_capability
from .device import memory_errors, require_capability, require_gpu
from .replay import Work

_THREADS_PER_BLOCK = 256
_FEWEST_BLOCKS = 128  # Numba warns of smaller grids

# After a hit in its cache, numba-cuda loads a kernel in the first launch, with no lock of its own.
_launching = threading.Lock()


class GPU:
    device = "cuda"

    def __init__(self) -> None:
        require_gpu()
        if not cuda.is_available():
            raise InputError("Numba cannot use the GPU. Run: pip install 'dbn-toolkit[cuda]'.")
        require_capability(oldest_capability(), "numba-cuda")
        self._lane = lanes.lane_of_this_thread()

    @contextmanager
    def own_stream(self) -> Iterator[None]:
        with memory_errors(), torch.cuda.stream(self._lane.stream):
            yield

    def free_bytes(self, wanted: int) -> int:
        return lanes.free_bytes(wanted)

    def launch(self, kernel: Any, size: int, *arguments: Any) -> None:
        """On torch's current stream. Tensors must be contiguous."""
        stream = _stream(torch.cuda.current_stream().cuda_stream)
        views = [
            _view(a.data_ptr(), a.shape, a.dtype) if isinstance(a, torch.Tensor) else a
            for a in arguments
        ]
        n_blocks = max(_FEWEST_BLOCKS, -(-size // _THREADS_PER_BLOCK))
        with _launching:
            kernel[n_blocks, _THREADS_PER_BLOCK, stream](*views)

    def capture(self, work: Work) -> Work:
        return self._lane.capture(work)


@cache
def _stream(handle: int) -> Any:
    return cuda.external_stream(handle)


@lru_cache(maxsize=4096)
def _view(address: int, shape: torch.Size, dtype: torch.dtype) -> Any:
    """Making one takes longer than a launch. It owns nothing, so it may outlive its tensor."""
    typestr = np.dtype(str(dtype).removeprefix("torch.")).str
    interface = {"version": 2, "data": (address, False), "shape": tuple(shape), "typestr": typestr}
    return cuda.from_cuda_array_interface(interface)
