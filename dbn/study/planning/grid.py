"""A grid of runs as a forest of tasks, in which each shared piece of training appears once."""

import gc
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from traceback import clear_frames
from typing import Any

import numpy as np

from dbn.data.dataset import Dataset
from dbn.errors import StorageError, describe_failure
from dbn.study.execution.runner import Outcome, Task
from dbn.study.record import RunRecord
from dbn.study.run import Run, SplitRun
from dbn.study.store import Store, identified

_NEVER = 1e-15  # a probability


@contextmanager
def _without_collections() -> Iterator[None]:
    """Planning makes millions of objects and no garbage, and Python would keep searching them."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Grid:
    """Building it checks every run, so that a mistake is found before any training."""

    @_without_collections()
    def __init__(
        self,
        datasets: Mapping[str, Dataset],
        runs: Sequence[Run],
        store: Store | None = None,
        metric: str | None = None,
    ) -> None:
        """A stored run from before `metric` existed is made again."""
        self.datasets, self.runs, self.store = datasets, runs, store
        self.records: list[RunRecord] = []
        self.roots: list[Task] = []
        self.missing: list[tuple[Run, Task]] = []  # each with its last task
        self.errors: dict[str, BaseException] = {}  # one of each kind, by its text
        self.unstored: list[str] = []  # why, for each run that could not be stored
        self._tasks: dict[Hashable, Task] = {}
        self._records_of: dict[Task, list[RunRecord]] = defaultdict(list)
        for run in runs:
            data = datasets[run.dataset]
            record = identified(run, data)
            stored = store.record(record) if store else None
            if stored and "error" not in stored and (metric is None or metric in stored):
                record = stored
            else:
                self.missing.append((run, task := self._plan(run, data)))
                self._records_of[task].append(record)
            self.records.append(record)

    @property
    def n_missing(self) -> int:
        return len(self.missing)

    @property
    def work(self) -> float:
        return sum(root.family_work() for root in self.roots)

    def enter(self, outcome: Outcome) -> int:
        """Complete and store the runs that this outcome ends, and count them."""
        records = self._records_of.get(outcome.task, [])
        for record in records:
            if outcome.error:
                record.update(accuracy=None, seconds=None, error=describe_failure(outcome.error))
                self.errors.setdefault(record["error"], outcome.error)
                clear_frames(outcome.error.__traceback__)  # they hold the run's memory
            else:
                record.update(outcome.result.outcome)
            try:
                if self.store:
                    self.store.add_run(record, outcome.result)
            except StorageError as error:  # the result can still be shown
                self.unstored.append(str(error))
        return len(records)

    def warnings(self) -> Iterator[str]:
        lacking, untested = defaultdict(set), defaultdict(set)
        runs = [run for run in self.runs if isinstance(run, SplitRun)]
        enough = {name: _rows_for_every_class(data) for name, data in self.datasets.items()}
        for run in {(run.split, run.row_order): run for run in runs}.values():
            data = self.datasets[run.dataset]
            n_labelled, _, n_test = run.sizes(data)
            is_certain = run.split.test and min(n_labelled, n_test) >= enough[run.dataset]
            if data.is_regression or is_certain:
                continue
            rows = run.rows(data)
            if len(np.unique(data.y[rows.supervised])) < data.n_outputs:
                lacking[run.dataset, run.split].add(run.seed)
            if not run.fold and len(np.unique(data.y[rows.test])) < data.n_outputs:
                untested[run.dataset, run.split].add(run.seed)
        for (name, split), seeds in untested.items():
            is_in_time = bool(split.test) and self.datasets[name].times is not None
            yield (
                f"{split} leaves a class without test rows, so the scores say nothing of it "
                f"({name}, seed {', '.join(map(str, sorted(seeds)))})."
            ) + " The latest rows test, and --shuffle draws any." * is_in_time
        for split in dict.fromkeys(run.split for run in runs if 0 < run.split.test < 1):
            yield f"{split} tests on under 1% of the rows. Its numbers are percentages."
        for (name, split), seeds in lacking.items():
            yield (
                f"{split} leaves a class without labelled rows, so it is never predicted "
                f"({name}, seed {', '.join(map(str, sorted(seeds)))})."
            )

    def _plan(self, run: Run, data: Dataset) -> Task:
        """Add those of the run's steps that are new, and return its last task."""
        task: Any = None
        for identity, function, work, memory in run.steps(data):
            parent, key = task, (task, identity)
            if (task := self._tasks.get(key)) is None:
                task = self._tasks[key] = Task(key, function, work, memory, data)
                (parent.children if parent else self.roots).append(task)
        return task


def _rows_for_every_class(data: Dataset) -> float:
    """So many random rows hold every class, which spares drawing them for each seed."""
    if any(ties is not None for ties in (data.groups, data.times, data.originals)):
        return math.inf
    rarest = np.unique(data.y, return_counts=True)[1].min() / len(data.y)
    return math.log(data.n_outputs / _NEVER) / rarest  # as (1 - p)ⁿ ≤ exp(-np)
