"""Replaying work as a CUDA graph. At batch 100 a step is bound by launches, not arithmetic."""

from collections.abc import Callable, Hashable

from .gpu import GPU


class Replayer:
    """Work must use the same tensors and scalars each time that it comes under one key."""

    def __init__(self, gpu: GPU) -> None:
        self._gpu = gpu
        self._graphs: dict[Hashable, Callable[[], None] | None] = {}

    def run(self, key: Hashable, work: Callable[[], None]) -> None:
        if key not in self._graphs:
            work()  # compiles the kernels and starts cuBLAS, which a capture may not do
            self._graphs[key] = None
        else:
            self._graphs[key] = replay = self._graphs[key] or self._gpu.capture(work)
            replay()
