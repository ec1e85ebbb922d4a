"""Refusing what will not fit the memory, before it is tried."""

from collections.abc import Sequence
from itertools import pairwise

import psutil

from .errors import InputError

# Rprop holds the weights, their transpose, two gradients, steps and signs; callers hold two more.
_COPIES_OF_WEIGHTS = 8
_COPIES_OF_BATCH = 6


def memory_needed(n_rows: int, sizes: Sequence[int], batch_size: int) -> int:
    """Bytes to train layers of these sizes, the input first, beyond the input itself."""
    n_weights = sum(a * b for a, b in pairwise(sizes))
    n_activations = (n_rows + _COPIES_OF_BATCH * batch_size) * max(sizes[1:], default=0)
    n_activations += 2 * batch_size * sizes[0]
    return 4 * (_COPIES_OF_WEIGHTS * n_weights + n_activations)


def memory_available() -> int:
    return psutil.virtual_memory().available


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    if n_bytes > (available := memory_available()):
        raise InputError(
            f"{what} need about {n_bytes / 2**20:,.0f} MiB of memory, and "
            f"{available // 2**20:,} MiB are free. {remedy}"
        )


def check_memory(n_rows: int, sizes: Sequence[int], batch_size: int) -> None:
    require_memory(
        memory_needed(n_rows, sizes, batch_size),
        f"Layers {'-'.join(map(str, sizes[1:]))} on {sizes[0]} features",
        "Use smaller layers, such as 500-200, and a batch such as 100.",
    )
