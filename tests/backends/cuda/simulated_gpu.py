"""`GPU` on CPU tensors, with its kernels in Numba's simulator."""

import torch
from simulated_torch import SimulatedTorch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from dbn.backends.cuda.gpu import GPU
from dbn.backends.cuda.lanes import lane_of_this_thread


def simulate(monkeypatch, run=lambda kernel, views: kernel[1, 2](*views)):
    cuda = SimulatedTorch(monkeypatch)

    class SimulatedGPU(GPU):
        device = "cpu"

        def __init__(self):
            self._lane = lane_of_this_thread()

        def launch(self, kernel, size, *arguments):
            assert cuda.recorder or cuda.current_stream() is self._lane.stream
            assert all(a.is_contiguous() for a in tree_leaves(arguments) if torch.is_tensor(a))
            with _disable_current_modes():
                views = [a.numpy() if torch.is_tensor(a) else a for a in arguments]
            if cuda.recorder:
                cuda.recorder.calls.append(lambda: run(kernel, views))
            else:
                run(kernel, views)

    monkeypatch.setattr("dbn.backends.cuda.backend.GPU", SimulatedGPU)
    return cuda
