"""Replaying work as a CUDA graph. At batch 100 a step is bound by launches, not arithmetic."""

from collections import Counter
from collections.abc import Callable, Hashable

Work = Callable[[], None]


class Replayer:
    """Work must use the same tensors and scalars each time that it comes under one key.

    It keeps no work, so it forms no cycle with its owner, and the graphs end with that.
    """

    def __init__(self, capture: Callable[[Work], Work], n_eager: int = 1) -> None:
        self._capture, self._n_eager = capture, n_eager
        self._n_runs, self._graphs = Counter[Hashable](), dict[Hashable, Work]()

    def run(self, key: Hashable, work: Work) -> None:
        if self._n_runs[key] < self._n_eager:
            work()  # compiles the kernels and starts cuBLAS and cuDNN, which a capture may not do
            self._n_runs[key] += 1
            return
        if key not in self._graphs:
            self._graphs[key] = self._capture(work)
        self._graphs[key]()
