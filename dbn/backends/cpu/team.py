"""Threads that run one kernel together, each on its own share of every result.

No sum is ever split between threads, so their number changes no result. They are ordinary Python
threads that spin only inside a kernel: there is no idle pool to compete with BLAS or torch, or to
break on `fork`.
"""

import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import joblib
import numpy as np
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import Record, Span, kernel
from .matrix import Arena, record
from .products import SCRATCH, new_scratch

WORKER = np.dtype(
    [("rank", np.intp), ("size", np.intp), ("barrier", np.intp), ("scratch", SCRATCH)]
)

_ARRIVALS, _ABANDONED = 0, 1
_SPINS_BEFORE_YIELDING = 2000
_yield_core = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)

_FLOPS_PER_CALL = 3e7  # less work than this for each thread is lost again in waking it


@cache
def _available_cores() -> int:
    # joblib knows of container quotas, and sets NUMBA_NUM_THREADS in its own workers.
    return min(joblib.cpu_count(), config.NUMBA_NUM_THREADS)


def team_size(n_threads: int | None, flops_per_call: float) -> int:
    return max(1, min(n_threads or _available_cores(), int(flops_per_call / _FLOPS_PER_CALL)))


class Team:
    def __init__(self, size: int) -> None:
        self.size = size
        self._barrier = np.zeros(2, np.intp)
        self._arena = Arena()
        shared = {"size": size, "barrier": self._barrier.ctypes.data}
        self._workers = [
            record(WORKER, rank=rank, scratch=new_scratch(self._arena), **shared)
            for rank in range(size)
        ]
        self._helpers = ThreadPoolExecutor(max(1, size - 1))

    def run(self, entry_point: Callable[..., None], *arguments: Any) -> None:
        """Call `entry_point(worker, *arguments)` on every thread, this one included."""

        def work(rank: int) -> None:
            try:
                entry_point(self._workers[rank], *arguments)
            except BaseException:
                self._barrier[_ABANDONED] = 1
                raise

        helpers: list[Future[None]] = []
        try:
            helpers.extend(self._helpers.submit(work, rank) for rank in range(1, self.size))
            work(0)
            for helper in helpers:
                helper.result()
        except BaseException:
            # After Ctrl-C the others must not wait for us, nor outlive the memory they write to.
            self._barrier[_ABANDONED] = 1
            self._helpers.shutdown()
            raise


@kernel
def share(worker: Record, count: int, unit: int) -> Span:
    """This worker's part of range(count), cut at multiples of `unit`."""
    n_units = (count + unit - 1) // unit
    start = n_units * worker.rank // worker.size * unit
    stop = n_units * (worker.rank + 1) // worker.size * unit
    return start, min(stop, count)


@kernel
def wait_for_all(worker: Record) -> None:
    """A barrier that spins: a batch takes less time than waking a sleeping thread."""
    if worker.size == 1:
        return
    ticket = _atomic_increment(worker.barrier + 8 * _ARRIVALS)
    everyone = (ticket // worker.size + 1) * worker.size
    spins = 0
    while _atomic_read(worker.barrier + 8 * _ARRIVALS) < everyone:
        spins += 1
        if spins > _SPINS_BEFORE_YIELDING:
            if _atomic_read(worker.barrier + 8 * _ABANDONED):
                return
            _yield_core()  # the thread that we wait for may need this core


@intrinsic
def _atomic_increment(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counter = builder.inttoptr(values[0], cgutils.intp_t.as_pointer())
        return builder.atomic_rmw("add", counter, cgutils.intp_t(1), "acq_rel")

    return types.intp(types.intp), emit


@intrinsic
def _atomic_read(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counter = builder.inttoptr(values[0], cgutils.intp_t.as_pointer())
        return builder.load_atomic(counter, "acquire", align=8)

    return types.intp(types.intp), emit
