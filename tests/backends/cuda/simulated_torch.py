"""A stand-in for the streams, graphs and pools of `torch.cuda`, with the rules that they have."""

import itertools
import threading
import weakref
from collections import Counter
from contextlib import contextmanager

import torch
from recorder import Recorder

from dbn.backends.cuda import lanes

POOL_BYTES = 2**25
NAMES = "Stream stream current_stream CUDAGraph mem_get_info memory_reserved empty_cache".split()  # noqa: SIM905


class Stream:
    device = "cpu"
    _handles = itertools.count(0x1000, 0x10)

    def __init__(self, priority=0):
        self.cuda_stream = next(self._handles)

    def wait_stream(self, other):
        pass


class SimulatedTorch:
    Stream = Stream

    def __init__(self, monkeypatch, total_bytes=2**33):
        self.total_bytes, self.faults = total_bytes, []
        self.graphs, self.n_captures, self.capturing = weakref.WeakSet(), 0, None
        self.pools = Counter()  # with the number of their graphs; an unused one stays until emptied
        self.streams_of_pools = {}
        self._local, self._default = threading.local(), Stream()
        for name in NAMES:
            monkeypatch.setattr(torch.cuda, name, getattr(self, name))
        monkeypatch.setattr(lanes, "_lanes", {})
        monkeypatch.setattr(lanes, "_this_thread", threading.local())
        monkeypatch.setattr(lanes, "_fatal", [])

    @property
    def recorder(self):
        return getattr(self._local, "recorder", None)

    @recorder.setter
    def recorder(self, recorder):
        self._local.recorder = recorder

    def current_stream(self):
        return getattr(self._local, "stream", self._default)

    @contextmanager
    def stream(self, stream):
        outer, self._local.stream = self.current_stream(), stream
        try:
            yield
        finally:
            self._local.stream = outer

    def CUDAGraph(self):
        self.graphs.add(graph := Graph(self))
        return graph

    def memory_reserved(self):
        return POOL_BYTES * len(self.pools)

    def mem_get_info(self):
        return self.total_bytes - self.memory_reserved(), self.total_bytes

    def empty_cache(self):
        assert not self.capturing, "emptied during a capture"
        self.pools = +self.pools


class Graph:
    _pools = itertools.count(1)

    def __init__(self, cuda):
        self._cuda, self._pool, self._recorder = cuda, None, Recorder()

    def capture_begin(self, pool, capture_error_mode):
        cuda = self._cuda
        assert not cuda.capturing, "two captures at a time"
        assert cuda.current_stream() is not cuda._default
        assert pool is None or cuda.pools[pool], "a pool was used after its last graph"
        if pool is None and cuda.mem_get_info()[0] < POOL_BYTES:
            raise torch.OutOfMemoryError("CUDA out of memory")
        self._pool = pool or next(self._pools)
        cuda.pools[self._pool] += 1
        cuda.n_captures += 1
        cuda.capturing, cuda.recorder = True, self._recorder.__enter__()

    def capture_end(self):
        self._recorder.__exit__(None, None, None)
        self._cuda.capturing = self._cuda.recorder = None

    def pool(self):
        return self._pool

    def replay(self):
        stream = self._cuda.current_stream()
        first = self._cuda.streams_of_pools.setdefault(self._pool, stream)
        assert first is stream, "two streams would share a pool's scratch values"
        self._recorder.replay()

    def __del__(self):
        if self._cuda.capturing:
            self._cuda.faults.append("a graph ended during a capture")
        if self._pool:
            self._cuda.pools[self._pool] -= 1
