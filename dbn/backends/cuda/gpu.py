"""A back end's hold on the GPU: its lane, and kernel launches."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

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
        # A tensor's array interface names no stream, so the kernel must be put on torch's.
        stream = cuda.external_stream(torch.cuda.current_stream().cuda_stream)
        views = [cuda.as_cuda_array(a, sync=False) if torch.is_tensor(a) else a for a in arguments]
        n_blocks = max(_FEWEST_BLOCKS, -(-size // _THREADS_PER_BLOCK))
        with _launching:
            kernel[n_blocks, _THREADS_PER_BLOCK, stream](*views)

    def capture(self, work: Work) -> Work:
        return self._lane.capture(work)
