"""Refusing what will not fit the memory, before it is tried."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path

import psutil

from .errors import InputError

# Rprop holds the weights, their transpose, two gradients, steps and signs; callers hold two more.
_COPIES_OF_WEIGHTS = 8
_COPIES_OF_BATCH = 6

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For cgroups 2 and 1, by the controller's name: the limit, the usage, and the prefix of statistics.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def memory_needed(n_rows: int, sizes: Sequence[int], batch_size: int) -> int:
    """Bytes to train layers of these sizes, the input first, beyond the input itself."""
    n_weights = sum(a * b for a, b in pairwise(sizes))
    n_activations = (n_rows + _COPIES_OF_BATCH * batch_size) * max(sizes[1:], default=0)
    n_activations += 2 * batch_size * sizes[0]
    return 4 * (_COPIES_OF_WEIGHTS * n_weights + n_activations)


def memory_available() -> int:
    """psutil knows the machine's. A container or a Slurm job may have less."""
    room = psutil.virtual_memory().available
    for group, files in _limited_cgroups():
        with suppress(OSError, ValueError, KeyError):
            room = min(room, _room_in(group, *files))
    return room


@cache
def _limited_cgroups() -> list[tuple[Path, tuple[str, str, str]]]:
    """Among this process's own, and those above it."""
    found = []
    with suppress(OSError, ValueError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controller, name = line.split(":", 2)
            if files := _CGROUP_FILES.get(controller):
                own = Path(name.lstrip("/"))
                for group in (_CGROUPS / controller / path for path in (own, *own.parents)):
                    with suppress(OSError, ValueError):  # it is hidden, or its limit is "max"
                        if int((group / files[0]).read_text()) < psutil.virtual_memory().total:
                            found.append((group, files))
    return found


def _room_in(group: Path, limit: str, usage: str, prefix: str) -> int:
    unused = int((group / limit).read_text()) - int((group / usage).read_text())
    statistics = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
    # Cached files count as used, but give way.
    cached = sum(int(statistics[f"{prefix}{kind}_file"]) for kind in ("active", "inactive"))
    return max(0, unused + cached)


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
