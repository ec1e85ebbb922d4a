"""All that only a real GPU can run: streams, kernel launches and graph capture."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch

from dbn.errors import InputError

from .kernels import cuda

_THREADS_PER_BLOCK = 256
_FEWEST_BLOCKS = 128  # Numba warns of smaller grids

_capturing = threading.Lock()  # torch allows one capture at a time
_this_thread = threading.local()


class GPU:
    device = "cuda"

    def __init__(self) -> None:
        if not torch.cuda.is_available():
            raise InputError("torch finds no CUDA GPU. Check the driver, or use the device cpu.")
        if not cuda.is_available():
            raise InputError("Numba cannot use the GPU. Run: pip install 'dbn-toolkit[cuda]'.")

    def own_stream(self) -> AbstractContextManager[Any]:
        """One for each thread, so that the runs of a grid overlap on the GPU."""
        if not hasattr(_this_thread, "stream"):
            _this_thread.stream = torch.cuda.Stream()
        return torch.cuda.stream(_this_thread.stream)

    def free_bytes(self) -> int:
        cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        return torch.cuda.mem_get_info()[0] + cached

    def launch(self, kernel: Any, size: int, *arguments: Any) -> None:
        # A tensor's array interface names no stream, so the kernel must be put on torch's.
        stream = cuda.external_stream(torch.cuda.current_stream().cuda_stream)
        views = [cuda.as_cuda_array(a, sync=False) if torch.is_tensor(a) else a for a in arguments]
        n_blocks = max(_FEWEST_BLOCKS, -(-size // _THREADS_PER_BLOCK))
        kernel[n_blocks, _THREADS_PER_BLOCK, stream](*views)

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        """Record `work` without running it. The result replays it on the current stream."""
        graph = torch.cuda.CUDAGraph()
        # Not torch.cuda.graph, which would first wait for every other run on the device.
        with _capturing, torch.cuda.stream(_capture_stream()):
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                work()
            finally:
                graph.capture_end()
        return graph.replay


@cache
def _capture_stream() -> Any:
    return torch.cuda.Stream(priority=-1)  # from another pool than the threads' own streams
