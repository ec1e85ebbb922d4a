"""A grid of runs as a forest of tasks, in which each shared piece of training appears once."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from dbn.data.dataset import Dataset
from dbn.errors import StorageError, describe_failure

from .run import Record, Run, SplitRun
from .runner import Outcome, Task
from .store import Store, identified


class Grid:
    """Building it checks every run, so that a mistake is found before any training."""

    def __init__(
        self,
        datasets: Mapping[str, Dataset],
        runs: Sequence[Run],
        store: Store | None = None,
        metric: str | None = None,
    ) -> None:
        """A stored run from before `metric` existed is made again."""
        self.datasets, self.runs, self.store = datasets, runs, store
        self.records: list[Record] = []
        self.roots: list[Task] = []
        self.missing: list[tuple[Run, Task]] = []  # each with its last task
        self.errors: dict[str, BaseException] = {}  # one of each kind, by its text
        self.unstored: list[str] = []  # why, for each run that could not be stored
        self._tasks: dict[Hashable, Task] = {}
        self._records_of: dict[Hashable, list[Record]] = defaultdict(list)
        for run in runs:
            data = datasets[run.dataset]
            record = identified(run, data)
            stored = store.record(record) if store else None
            if stored and "error" not in stored and (metric is None or metric in stored):
                record = stored
            else:
                self.missing.append((run, task := self._plan(run, data)))
                self._records_of[task.key].append(record)
            self.records.append(record)

    @property
    def n_missing(self) -> int:
        return len(self.missing)

    @property
    def work(self) -> float:
        return sum(root.family_work() for root in self.roots)

    def enter(self, outcome: Outcome) -> int:
        """Complete and store the runs that this outcome ends, and count them."""
        records = self._records_of.get(outcome.task.key, [])
        for record in records:
            if outcome.error:
                record.update(accuracy=None, seconds=None, error=describe_failure(outcome.error))
                self.errors.setdefault(record["error"], outcome.error)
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
        for run in {(run.split, run.row_order): run for run in runs}.values():
            data = self.datasets[run.dataset]
            if len(np.unique(data.y[run.rows(data).supervised])) < data.n_outputs:
                lacking[run.dataset, run.split].add(run.seed)
            if not run.fold and len(np.unique(data.y[run.rows(data).test])) < data.n_outputs:
                untested[run.dataset, run.split].add(run.seed)
        for (name, split), seeds in untested.items():
            yield (
                f"{split} leaves a class without test rows, so the scores say nothing of it "
                f"({name}, seed {', '.join(map(str, sorted(seeds)))})."
            )
        for split in dict.fromkeys(run.split for run in runs if 0 < run.split.test < 1):
            yield f"{split} tests on under 1% of the rows. Its numbers are percentages."
        for (name, split), seeds in lacking.items():
            yield (
                f"{split} leaves a class without labelled rows, so it is never predicted "
                f"({name}, seed {', '.join(map(str, sorted(seeds)))})."
            )

    def _plan(self, run: Run, data: Dataset) -> Task:
        """Add those of the run's steps that are new, and return its last task."""
        key: Hashable = ()
        siblings = self.roots
        for identity, function, work, memory in run.steps(data):
            key = (key, identity)
            if key not in self._tasks:
                self._tasks[key] = Task(key, function, work, memory, data)
                siblings.append(self._tasks[key])
            siblings = self._tasks[key].children
        return self._tasks[key]
