"""Time whole commands beside another version's, and update docs/results/performance.md.

    python -m benchmarks.speed.whole_commands OTHER/.venv/bin/dbn

The versions take turns, once their kernels are compiled. Threads change no result, so the five
seeds of the accuracy are shared out between one thread and two.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks import inputs
from benchmarks.pages import fill
from dbn.study.report.rendering import Table

SEEDS = {1: (0, 1, 2), 2: (3, 4)}  # by the number of threads
MNIST = "run mnist10k --layers 500-500-1000 --split {}-U75-T25"
RUNS = [*map(MNIST.format, ("S75", "S25", "S03")), "run penbased"]
PREDICT = "predict model.dbn rows.csv"
COMPILING = "run mnist10k --layers 100 --split S03-U08-T03 --cd-epochs 1 --epochs 1"


def call(program: Path, line: str, folder: str, n_threads: int) -> tuple[float, str]:
    names = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    environment, start = os.environ | dict.fromkeys(names, str(n_threads)), time.perf_counter()
    printed = subprocess.check_output(
        [program, *line.split()], cwd=folder, env=environment, stderr=subprocess.DEVNULL, text=True
    )
    return time.perf_counter() - start, printed


def compared(line: str, versions: dict[Path, str]) -> list[list[str]]:
    rows, accuracies = [], {program: list[float]() for program in versions}
    for n_threads, seeds in SEEDS.items():
        times = {program: list[float]() for program in versions}
        for seed in seeds:
            options = f" --seed {seed} --format json" if line in RUNS else ""
            for program, folder in versions.items():
                seconds, printed = call(program, line + options, folder, n_threads)
                times[program].append(seconds)
                if options:
                    accuracies[program].append(100 * json.loads(printed)[0]["accuracy"])
        ours, theirs = map(statistics.median, times.values())
        cells = [f"{ours:.1f} s", f"{theirs:.1f} s", f"**{theirs / ours:.2f}×**"]
        rows.append([f"`{line.replace(' --layers 500-500-1000', '')}`", str(n_threads), *cells])
    means = [f"{statistics.mean(found):.2f}" if found else "" for found in accuracies.values()]
    print(rows, list(accuracies.values()), flush=True)
    return [row + means for row in rows]


def main(other: Path) -> None:
    X, y = inputs.named("penbased")
    frame = pd.DataFrame(X[:300]).add_prefix("x").assign(digit=y[:300])
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        versions = {Path(sys.executable).with_name("dbn"): ours, other: theirs}
        for program, folder in versions.items():
            frame.to_csv(Path(folder) / "rows.csv", index=False)
            for line in (COMPILING, "fit rows.csv --target digit --out model.dbn", PREDICT):
                call(program, line, folder, 1)
        rows = [row for line in (*RUNS, PREDICT) for row in compared(line, versions)]
    header = ["command", "threads", "time", "the other's", "speed-up", "accuracy", "the other's"]
    fill("performance.md", "commands", Table(header, rows).render("markup"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute()) if len(sys.argv) == 2 else sys.exit(__doc__)
