"""A stand-in for `GPU`: CPU tensors, Numba's simulator, and graphs that replay as real ones do."""

from contextlib import nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves


class Recorder(TorchDispatchMode):
    """Like a graph, it keeps the tensors and scalars of each call, and forbids reading a value."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert function is not torch.ops.aten._local_scalar_dense.default, "synchronised"
        assert function is not torch.ops.aten.lift_fresh.default, "copied from the host"
        kwargs = kwargs or {}
        if function.is_view:
            return function(*args, **kwargs)
        if function._schema.is_mutable:  # a capture runs nothing
            self.calls.append(lambda: function(*args, **kwargs))
            return kwargs.get("out", args[0])
        result = function(*args, **kwargs)
        self.calls.append(lambda: result.copy_(function(*args, **kwargs)))
        return result


class SimulatedGPU:
    device = "cpu"
    recorder = None

    def own_stream(self):
        return nullcontext()

    def free_bytes(self):
        return 2**30

    def launch(self, kernel, size, *arguments):
        assert all(a.is_contiguous() for a in tree_leaves(arguments) if torch.is_tensor(a))
        with _disable_current_modes():
            views = [a.numpy() if torch.is_tensor(a) else a for a in arguments]

        def run():
            kernel[1, 2](*views)

        self.recorder.calls.append(run) if self.recorder else run()

    def capture(self, work):
        with Recorder() as self.recorder:
            work()
        calls, self.recorder = self.recorder.calls, None
        return lambda: [call() for call in calls]
