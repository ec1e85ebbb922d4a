"""Threads that run one kernel together, each on its own share of every result.

No sum is ever split between threads, so their number changes no result. They are ordinary Python
threads that spin only inside a kernel: there is no idle pool to compete with BLAS or torch, or to
break on `fork`.
"""

import sys
import threading
import time
import weakref
from collections.abc import Callable
from functools import cache, partial
from queue import SimpleQueue
from typing import Any

import joblib
import numpy as np
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from .crowding import crowding
from .jit import Record, Span, kernel
from .matrix import Arena, record
from .products import SCRATCH, new_scratch
from .simd import emit_pointer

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
    return max(1, int(min(n_threads or _available_cores(), flops_per_call / _FLOPS_PER_CALL)))


class Team:
    """A team whose kernels wait at barriers is `in_lockstep`, and shrinks on a crowded machine.

    One whose calls are `slow` leaves the calling thread free, so that it notices Ctrl-C.
    """

    def __init__(
        self, size: int, arena: Arena, in_lockstep: bool = False, is_slow: bool = False
    ) -> None:
        self.size, self._in_lockstep, self._n_own = size, in_lockstep, int(not is_slow)
        self._barrier = np.zeros(2, np.intp)
        self._arena = arena  # of the kernels' matrices, which so outlive an abandoned call
        self._workers = [
            record(
                WORKER,
                rank=rank,
                size=size,
                barrier=self._barrier.ctypes.data,
                scratch=new_scratch(self._arena),
            )
            for rank in range(size)
        ]
        # Not a ThreadPoolExecutor, which takes no work once the main thread has ended.
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        for _ in range(size - self._n_own):
            threading.Thread(target=_serve, args=[self._jobs], daemon=True).start()
            weakref.finalize(self, self._jobs.put, None).atexit = False

    def run(self, entry_point: Callable[..., None], *arguments: Any) -> None:
        """Call `entry_point(worker, *arguments)` on every thread."""
        if self.size == self._n_own:
            return entry_point(self._workers[0], *arguments)
        size = crowding.threads(self.size) if self._in_lockstep else self.size
        outcomes: SimpleQueue[float | BaseException] = SimpleQueue()
        self._barrier[:] = 0

        def work(rank: int) -> None:
            worker, start = self._workers[rank], time.thread_time()
            worker["size"] = size
            try:
                entry_point(worker, *arguments)
                outcomes.put(time.thread_time() - start)
            except BaseException as error:
                self._barrier[_ABANDONED] = 1
                outcomes.put(error)

        start, cpu_times = time.perf_counter(), []
        try:
            for rank in range(self._n_own, size):
                self._jobs.put(partial(work, rank))
            if self._n_own:
                work(0)
            for _ in range(size):
                if isinstance(outcome := outcomes.get(), BaseException):
                    raise outcome
                cpu_times.append(outcome)
        except BaseException:
            self._barrier[_ABANDONED] = 1  # after Ctrl-C the others must not wait for us
            raise
        if self._in_lockstep and size > 1:
            crowding.observe(size, time.perf_counter() - start, min(cpu_times))


def _serve(jobs: SimpleQueue[Callable[[], None] | None]) -> None:
    while job := jobs.get():
        job()
        del job  # it holds the team, which could otherwise never end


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
            if is_abandoned(worker):
                return
            _yield_core()  # the thread that we wait for may need this core


@kernel
def is_abandoned(worker: Record) -> bool:
    return _atomic_read(worker.barrier + 8 * _ABANDONED) != 0


@intrinsic
def _atomic_increment(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counter = emit_pointer(builder, values[0], cgutils.intp_t.as_pointer())
        return builder.atomic_rmw("add", counter, cgutils.intp_t(1), "acq_rel")

    return types.intp(types.intp), emit


@intrinsic
def _atomic_read(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counter = emit_pointer(builder, values[0], cgutils.intp_t.as_pointer())
        return builder.load_atomic(counter, "acquire", align=8)

    return types.intp(types.intp), emit
