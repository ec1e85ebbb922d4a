"""How long a grid will take, from a short trial on this machine."""

import time
import warnings
from dataclasses import replace

from dbn.config.recipes import given_values, resolve
from dbn.data.dataset import Dataset
from dbn.study.planning.grid import Grid

from .runs import DBNRun

_TRIAL_WORK = 2e10
_MOST_EPOCHS = 100  # on a few rows an epoch costs more than its arithmetic


def estimated_seconds(grid: Grid) -> float:
    """On one core, by a trial of the first row's middle cell."""
    runs = [run for run in grid.runs if isinstance(run, DBNRun)]
    first_row = [run for run in runs if run.split == runs[0].split]
    typical = first_row[len(first_row) // 2]
    with warnings.catch_warnings(action="ignore"):  # of networks that the trial hardly trains
        return grid.work and grid.work / _work_per_second(typical, grid.datasets[typical.dataset])


def _work_per_second(run: DBNRun, data: Dataset) -> float:
    """One core's rate on a few epochs of `run`."""

    def shortened(epochs: int) -> DBNRun:
        lengths = dict.fromkeys(["cd_epochs", "top_epochs", "epochs"], epochs)
        return replace(run, settings=resolve(given_values(run.settings) | lengths))

    def trial(run: DBNRun) -> float:
        start, result = time.perf_counter(), None
        for step in run.steps(data):
            result = step.function(data, result, 1)
        return time.perf_counter() - start

    trial(replace(shortened(1), layers=(2,)))  # compiles
    epoch_work = sum(step.work for step in shortened(1).steps(data))
    epochs = min(max(1, round(_TRIAL_WORK / epoch_work)), _MOST_EPOCHS)
    setup = trial(shortened(0))
    total = trial(shortened(epochs))
    return epochs * epoch_work / max(total - setup, total / 2)
