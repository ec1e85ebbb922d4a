"""Measure what a second worker gains on Table 2, and a grid's memory against its size.

python -m benchmarks.speed.workers
"""

import os
import subprocess
import time

from benchmarks.commands import DBN
from benchmarks.pages import fill
from dbn.study.report.rendering import Table

SHORT = "--cd-epochs 1 --top-epochs 1 --epochs 1"


def run(line: str, copies: int = 1) -> tuple[float, float]:
    """Seconds until all copies have ended, and the peak memory of the last in MB, on Linux."""
    start, quiet = time.perf_counter(), dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    for process in [subprocess.Popen([*DBN, *line.split()], **quiet) for _ in range(copies)]:
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, line
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def workers() -> Table:
    line = "reproduce 2 --repeats 1 --jobs"
    one, two, apart = run(f"{line} 1")[0], run(f"{line} 2")[0], run(f"{line} 1", copies=2)[0]
    rows = [
        ["one worker", f"{one:.1f}", "1"],
        ["two workers", f"{two:.1f}", f"{one / two:.2f}"],
        ["two independent processes, a table each", f"{apart:.1f}", f"{2 * one / apart:.2f}"],
    ]
    return Table(["Table 2, one repeat", "seconds", "throughput"], rows)


def memory() -> Table:
    rows = []
    for n_rates in (4, 16, 64):
        rates = ",".join(str(step / 1000) for step in range(1, n_rates + 1))
        line = f"sweep optdigits8 --split S08-U08-T25,S03-U08-T25 --alpha {rates} --layers 1000-500"
        rows.append([str(2 * n_rates), f"{run(f'{line} {SHORT} --jobs 2')[1]:.0f}"])
    return Table(["cells", "peak memory (MB)"], rows)


if __name__ == "__main__":
    run(f"run penbased {SHORT}")  # compiles
    for measure in (workers, memory):
        print(text := measure().render("markup"), flush=True)
        fill("performance.md", measure.__name__, text)
