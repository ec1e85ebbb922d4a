"""A grid of runs as a forest of tasks, in which each shared piece of training appears once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..data.named import Dataset
from ..models.checks import check_layers, check_memory, memory_needed
from ..progress import cd_work, rprop_work
from .runner import Outcome, Task
from .runs import Run, evaluate, pretrain, rows_of

Record = dict[str, Any]

_ROWS = ("seed", "recipe", "n_test", "n_unsupervised")
_CHAIN = ("cd_steps", "persistent", "noise", "steepness")
_CD = ("alpha", "cd_epochs", "momentum", "weight_decay", "batch_size", *_CHAIN)
_FINE_TUNING = ("n_supervised", "layers", "top_epochs", "epochs", "l2")


class Grid:
    """Building it checks every run, so that a mistake is found before any training."""

    def __init__(self, dataset: Dataset, runs: Sequence[Run]) -> None:
        self.dataset, self.runs = dataset, runs
        self.records = [run.describe(dataset) for run in runs]
        self.roots: list[Task] = []
        self._tasks: dict[Hashable, Task] = {}
        self._records_of: dict[Hashable, list[Record]] = defaultdict(list)
        self._n_classes = len(np.unique(dataset.y))
        for run, record in zip(runs, self.records, strict=True):
            self._records_of[self._plan(run, record).key].append(record)

    @property
    def work(self) -> float:
        return sum(root.family_work() for root in self.roots)

    def enter(self, outcome: Outcome) -> list[Record]:
        """Complete the records of the runs that this outcome ends, and return them."""
        records = self._records_of.get(outcome.task.key, [])
        for record in records:
            if outcome.error:
                cause = str(outcome.error) or type(outcome.error).__name__
                record.update(accuracy=None, seconds=None, error=cause)
            else:
                record.update(outcome.result)
        return records

    def warnings(self) -> Iterator[str]:
        lacking = defaultdict(list)
        for run in {(run.split, run.seed): run for run in self.runs}.values():
            labels = self.dataset.y[rows_of(run, self.dataset).supervised]
            if len(np.unique(labels)) < self._n_classes:
                lacking[run.split].append(run.seed)
        for split, seeds in lacking.items():
            yield (
                f"{split} leaves a class without labelled rows, so it is never predicted "
                f"(seed {', '.join(map(str, seeds))})."
            )

    def _plan(self, run: Run, record: Record) -> Task:
        """Add the run's tasks, from its scaling up, and return the last."""
        n_labelled, n_unlabelled = record["n_supervised"], record["n_unsupervised"]
        sizes = (self.dataset.X.shape[1], *check_layers(run.layers), self._n_classes)
        check_memory(max(n_labelled, n_unlabelled), sizes, record["batch_size"])
        memory = memory_needed(max(n_labelled, n_unlabelled), sizes, record["batch_size"])

        def add(
            parent: Task | None,
            identity: tuple[Any, ...],
            function: Callable[..., Any],
            work: float,
        ) -> Task:
            key = (parent.key if parent else (), identity)
            if key not in self._tasks:
                self._tasks[key] = Task(key, function, work, memory)
                (parent.children if parent else self.roots).append(self._tasks[key])
            return self._tasks[key]

        def values(names: Sequence[str]) -> tuple[Any, ...]:
            return tuple(record[name] for name in names)

        task = add(None, values(_ROWS), partial(pretrain, run, 0), 0) if n_unlabelled else None
        for depth in range(1, run.n_pretrained + 1):
            work = record["cd_epochs"] * cd_work(n_unlabelled, sizes[depth - 1], sizes[depth])
            task = add(task, (sizes[depth], *values(_CD)), partial(pretrain, run, depth), work)
        work = record["top_epochs"] * rprop_work(n_labelled, sizes[-2:])
        work += record["epochs"] * rprop_work(n_labelled, sizes)
        return add(task, values(_ROWS + _FINE_TUNING), partial(evaluate, run), work)
