"""Rerun Tables 4 and 6 with a smaller limit on Rprop's step, for docs/results/reproduction.md.

python -m benchmarks.quality.rprop_steps results/
"""

import statistics
import sys
from pathlib import Path

from benchmarks.commands import dbn
from benchmarks.pages import fill
from dbn.study.report.rendering import Table
from dbn.study.store import Store

REPEATS, STEPS = 3, (50, 0.05)
STALLED_LOSS = 0.025  # half of what one of ten output units costs when it never fires


def reproduce(table: int, max_step: float) -> list[dict]:
    runs = dbn(f"reproduce {table} --repeats {REPEATS} --max-step {max_step}")
    return [run for run in runs if not run["doubtful"]]


def has_stalled(run: dict) -> bool:
    return Store(Path(sys.argv[1])).run(run["id"])["curves"]["fine_tuning"][-1] > STALLED_LOSS


def difference(runs: list[dict]) -> str:
    return f"{statistics.mean(100 * (run['accuracy'] - run['published']) for run in runs):+.2f}"


def row(table: int, max_step: float) -> list[str]:
    runs = reproduce(table, max_step)
    return [
        str(table),
        f"{max_step:g}",
        f"{sum(map(has_stalled, runs))} of {len(runs)}",
        difference(runs),
        difference([run for run in runs if not has_stalled(run)]),
        difference([run for run in runs if run["layers"] == "1000"]),
        difference([run for run in runs if not run["pretrain_layers"]]),
    ]


if __name__ == "__main__":
    header = [
        "table",
        "largest step",
        "stalled runs",
        "all runs",
        "not stalled",
        "one layer",
        "no U",
    ]
    rows = [row(table, step) for table in (6, 4) for step in STEPS]
    fill("reproduction.md", "steps", Table(header, rows).render("markup"))
