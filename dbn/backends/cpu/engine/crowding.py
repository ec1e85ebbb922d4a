"""Noticing that other programs hold the cores.

Threads that meet at a barrier in every batch go at the pace of the one that is waiting for a core,
and fewer of them are then faster. Their number changes no result, so it can follow the load.
"""

import math
import sys
import time
from dataclasses import dataclass

# Seconds of work that are judged together. On Windows, a thread's clock ticks only 64 times in one.
_WINDOW, _WINDOW_ON_WINDOWS = 0.05, 1.0
_LEAST_SHARE = 0.6  # of that time, for which every thread must have had a core
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.5, 8.0  # seconds before more threads are tried again


@dataclass
class Crowding:
    _limit: float = math.inf
    _until: float = 0.0
    _pause: float = _SHORTEST_PAUSE
    _elapsed: float = 0.0
    _on_core: float = 0.0

    def threads(self, wanted: int) -> int:
        return int(min(wanted, self._limit)) if time.monotonic() < self._until else wanted

    def observe(self, n_threads: int, elapsed: float, on_core: float) -> None:
        """`on_core` is the CPU time of the thread that got least."""
        self._elapsed += elapsed
        self._on_core += on_core
        if self._elapsed < (_WINDOW_ON_WINDOWS if sys.platform == "win32" else _WINDOW):
            return
        now = time.monotonic()
        if self._on_core < _LEAST_SHARE * self._elapsed:
            self._limit, self._until = n_threads // 2, now + self._pause
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        elif now > self._until:
            self._pause = _SHORTEST_PAUSE
        self._elapsed = self._on_core = 0.0


crowding = Crowding()  # one for the process, since a team lasts for only one layer
