"""A grid's progress: a bar on a terminal, and a few plain lines in a log."""

import sys
import time

from tqdm import tqdm

from dbn.progress import log

_BAR = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}, {remaining} left]"
_MOST_LINES = 5  # after the first
_LEAST_PAUSE_SECONDS = 5


class Meter:
    def __init__(self, work: float, n_done: int, n_runs: int, is_shown: bool) -> None:
        self.n_done, self._n_runs = n_done, n_runs
        self._work, self._total = 0.0, work + 0.5  # above zero even when there are no epochs to run
        self._has_lines = is_shown and not sys.stderr.isatty()
        self._start = self._last_line = time.monotonic()
        self._last_stage = 0
        if is_shown:
            log.info(f"Training {n_runs - n_done:,} run{'s' * (n_runs - n_done > 1)}.")
        self._bar = tqdm(
            total=self._total, desc=self._runs(), bar_format=_BAR, smoothing=0, mininterval=0.2,
            disable=self._has_lines or not is_shown,
        )  # fmt: skip

    def advance(self, work: float) -> None:
        self._work += work
        self._bar.update(work)
        share, now = self._work / self._total, time.monotonic()
        is_due = self._last_stage < (stage := int(share * _MOST_LINES)) < _MOST_LINES
        if self._has_lines and is_due and now - self._last_line >= _LEAST_PAUSE_SECONDS:
            self._last_stage, self._last_line = stage, now
            left = tqdm.format_interval((now - self._start) * (1 / share - 1))
            log.info(f"{share:.0%}: {self._runs()} in {self._elapsed()}, about {left} left.")

    def count(self, n_runs: int) -> None:
        self.n_done += n_runs
        self._bar.set_description_str(self._runs(), refresh=False)

    def finish(self) -> None:
        self._bar.n = self._total
        if self._has_lines:
            log.info(f"100%: {self._runs()} in {self._elapsed()}.")

    def close(self) -> None:
        self._bar.close()

    def _runs(self) -> str:
        return f"{self.n_done}/{self._n_runs} runs"

    def _elapsed(self) -> str:
        return tqdm.format_interval(time.monotonic() - self._start)
