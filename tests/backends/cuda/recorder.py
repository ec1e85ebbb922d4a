"""What a CUDA graph does, for CPU tensors."""

import torch
import torch._dynamo  # a later import, by the first capture, would hold that caller's frames
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


def needs_values(function, args):
    """Whether the host must see a tensor's values, for a result or for the shape of one."""
    if function.__name__.split(".")[0] in ("index", "index_put", "index_put_"):
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    return bool(
        {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*function.tags}
    )


class Recorder(TorchDispatchMode):
    """Like a graph, it keeps the tensors and scalars of each call, and forbids reading a value."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert not needs_values(function, args), "synchronised"
        assert function is not torch.ops.aten.lift_fresh.default, "copied from the host"
        kwargs = kwargs or {}
        if function.is_view or function.namespace == "profiler":
            return function(*args, **kwargs)
        if function._schema.is_mutable:  # a capture runs nothing
            self.calls.append(lambda: function(*args, **kwargs))
            return kwargs.get("out", args[0]) if function._schema.returns else None
        # On copies, since batch normalisation writes to its statistics without saying so.
        copies = [a.clone() if torch.is_tensor(a) else a for a in args]
        result = function(*copies, **kwargs)
        # Autograd takes over a gradient that nothing else refers to, and would copy this one.
        places = [r.detach() if torch.is_tensor(r) else None for r in tree_leaves(result)]

        def repeat():
            for place, value in zip(places, tree_leaves(function(*args, **kwargs)), strict=True):
                if place is not None:
                    place.copy_(value)

        self.calls.append(repeat)
        return result

    @torch.no_grad()
    def replay(self):
        for call in self.calls:
            call()
