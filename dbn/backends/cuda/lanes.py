"""Streams, and the life of CUDA graphs on them.

Graphs keep only scratch values in their pool, so those that replay on one stream can share it.
That bounds the memory of any number of runs by that of the lanes.
"""

import itertools
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch

from dbn.errors import GPUStateError

_N_LANES = 16  # further threads share them. torch has only 32 streams of a priority to hand out

# torch allows one capture at a time, and during it neither frees memory nor safely ends a graph.
_lock = threading.Lock()
# The only references, so that a graph ends under the lock, whichever thread drops its `Graph`.
_graphs: dict[int, Any] = {}
_dropped: deque[int] = deque()
_lanes: dict[int, "Lane"] = {}
_graph_numbers, _thread_numbers = itertools.count(), itertools.count()
_this_thread = threading.local()
_fatal: list[str] = []  # why this process can no longer use the GPU


class Graph:
    """Recorded work. A call replays it on the current stream, which must be its lane's."""

    def __init__(self) -> None:
        self.number = next(_graph_numbers)
        _graphs[self.number] = torch.cuda.CUDAGraph()
        weakref.finalize(self, _drop, self.number)

    def __call__(self) -> None:
        _graphs[self.number].replay()


class Lane:
    def __init__(self) -> None:
        self.stream = torch.cuda.Stream()
        # cuBLAS has a workspace for each stream, which torch frees with any graph captured there.
        # On a stream that only captures, it lies in this lane's pool, and stays scratch.
        self._capture_stream = torch.cuda.Stream(priority=-1)
        self.pool_keeper: Graph | None = None  # a pool ends with its last graph

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Work on this lane, in order with that of the current stream before and after."""
        outer = torch.cuda.current_stream()
        self.stream.wait_stream(outer)
        try:
            with torch.cuda.stream(self.stream):
                yield
        finally:
            outer.wait_stream(self.stream)

    def capture(self, work: Callable[[], None]) -> Graph:
        """Record `work` without running it. It may leave no new tensor behind."""
        # Not torch.cuda.graph, which would first wait for every other run on the device.
        with _exclusive(), torch.cuda.stream(self._capture_stream):
            if torch.cuda.mem_get_info()[0] < torch.cuda.memory_reserved():
                _empty_cache()
            if not self.pool_keeper:
                self.pool_keeper = _record(lambda: torch.ones(1, device=self.stream.device))
            return _record(work, _graphs[self.pool_keeper.number].pool())


def lane_of_this_thread() -> Lane:
    """Threads take the lanes in turn, so that the runs of a grid overlap on the GPU."""
    _require_sound_allocator()
    if not hasattr(_this_thread, "lane"):
        with _exclusive():
            if (number := next(_thread_numbers) % _N_LANES) not in _lanes:
                _lanes[number] = Lane()
            _this_thread.lane = _lanes[number]
    return _this_thread.lane


def free_bytes(wanted: int) -> int:
    """What torch holds in its pools may be of no use, so it counts only once it is given back."""
    if torch.cuda.mem_get_info()[0] < wanted:
        release_memory()
    return torch.cuda.mem_get_info()[0]


def release_memory() -> None:
    """All that no tensor and no graph is using."""
    with _exclusive():
        _empty_cache()


def _record(work: Callable[[], object], pool: Any = None) -> Graph:
    graph = Graph()
    _graphs[graph.number].capture_begin(pool=pool, capture_error_mode="thread_local")
    try:
        work()
    except BaseException:
        with suppress(RuntimeError):  # which would hide the cause
            _end_capture(graph)
        raise
    _end_capture(graph)
    return graph


def _end_capture(graph: Graph) -> None:
    try:
        _graphs[graph.number].capture_end()
    except RuntimeError:
        if torch.__version__ < "2.13":  # its allocator goes on recording, and later fails obscurely
            _fatal.append(
                f"A CUDA graph failed, after which torch {torch.__version__} cannot go on in this "
                "process. Start again, with fewer jobs or with torch 2.13 or newer."
            )
        raise


def _require_sound_allocator() -> None:
    if _fatal:
        raise GPUStateError(_fatal[0])


def _empty_cache() -> None:
    for lane in _lanes.values():
        lane.pool_keeper = None
    _end_dropped()
    torch.cuda.empty_cache()


@contextmanager
def _exclusive() -> Iterator[None]:
    try:
        with _lock:
            _require_sound_allocator()
            yield
    finally:
        _end_dropped_unless_busy()


def _drop(number: int) -> None:
    _dropped.append(number)
    _end_dropped_unless_busy()


def _end_dropped_unless_busy() -> None:
    """It must not wait: the collector may call it from within a capture."""
    while _dropped and _lock.acquire(blocking=False):
        try:
            _end_dropped()
        finally:
            _lock.release()


def _end_dropped() -> None:
    while _dropped:
        del _graphs[_dropped.popleft()]
