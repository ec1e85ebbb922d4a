"""A study: tables of runs, trained as one grid, here or on a cluster."""

import logging
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import joblib
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from dbn.backends import get_backend
from dbn.data.dataset import Dataset
from dbn.data.opening import is_name
from dbn.errors import InputError, MachineWarning, ResultWarning, SettingWarning
from dbn.memory import memory_available
from dbn.study.planning.grid import Grid
from dbn.study.planning.invocation import Invocation
from dbn.study.run import Run
from dbn.study.store import Store, View
from dbn.text import printable

from .cluster import connect, run_on_cluster
from .meter import Meter
from .runner import run_locally

_log = logging.getLogger(__name__)

MOST_RUNS = 100_000

_RUNS_PER_GPU = 8  # one of the study's networks is too small to fill it


class Study:
    """`runs_of` has each table's runs. The key None is a table of no paper."""

    def __init__(
        self,
        datasets: Mapping[str, Dataset],
        runs_of: Mapping[Any, Sequence[Run]],
        out: Path | None = None,
        **view_options: Any,
    ) -> None:
        self.runs_of, self.store = runs_of, Store(out) if out else None
        self.invocation: Invocation | None = None  # what a result folder records of the command
        self._metric = view_options.get("metric")
        everything = [run for runs in runs_of.values() for run in runs]
        self.grid = Grid(datasets, everything, self.store, self._metric)
        records = iter(self.grid.records)
        self.views = [
            View([next(records) for _ in runs], table, **view_options)
            for table, runs in runs_of.items()
        ]

    def grids(self) -> dict[Any, Grid]:
        """Each table as if it ran alone."""
        if len(self.runs_of) == 1:
            return dict.fromkeys(self.runs_of, self.grid)
        return {
            table: Grid(self.grid.datasets, runs, self.store, self._metric)
            for table, runs in self.runs_of.items()
        }

    def run(self, jobs: int | None, scheduler: str | None, has_bar: bool = True) -> None:
        """Complete the views' records. A run that fails gets an `error`, and the rest go on."""
        grid = self.grid
        self.warn_of_rows()
        if jobs and scheduler:
            warn_of_no_effect(["--jobs"], "a cluster's workers have their own threads")
        with ExitStack() as stack:
            stack.enter_context(_process_set_for_training())
            client = stack.enter_context(connect(scheduler)) if scheduler and grid.missing else None
            if client and not client.nthreads():
                message = f"Waiting for workers. Start some with `dask worker {scheduler}`."
                warnings.warn(message, MachineWarning, stacklevel=2)
            self._announce()
            if not grid.missing:
                return
            counts = len(grid.runs) - grid.n_missing, len(grid.runs)
            meter = stack.enter_context(closing(Meter(grid.work, *counts, has_bar)))
            if client:
                outcomes = run_on_cluster(client, grid.roots, meter.advance)
            else:
                is_on_gpu = any(record.get("device") == "cuda" for record in grid.records)
                n_workers = (jobs or _RUNS_PER_GPU) if is_on_gpu else cores(jobs)
                outcomes = run_locally(grid.roots, n_workers, memory_available(), meter.advance)
            for outcome in stack.enter_context(closing(outcomes)):
                was_stored = not grid.unstored
                meter.count(grid.enter(outcome))
                if was_stored and grid.unstored:
                    message = f"{grid.unstored[0]} Going on, to show the results."
                    warnings.warn(message, MachineWarning, stacklevel=2)
            meter.finish()

    def warn_of_rows(self) -> None:
        for warning in self.grid.warnings():
            warnings.warn(warning, ResultWarning, stacklevel=3)

    def failures(self) -> list[str]:
        records, unstored = self.grid.records, self.grid.unstored
        causes = Counter(record["error"] for record in records if "error" in record)
        lines = [f"{n} of {len(records)} runs failed. {why}" for why, n in causes.items()]
        return lines + [
            f"{len(unstored)} runs are shown, but not stored. {w}" for w in unstored[:1]
        ]

    def _announce(self) -> None:
        if not self.store:
            return
        self.store.warn_of_damage()
        commands = (self.invocation.line(),) if self.invocation else ()
        for view in self.views:
            self.store.add_view(view._replace(commands=commands))
        if self.invocation:
            self.store.add_study(self.invocation)
        if n_done := len(self.grid.runs) - self.grid.n_missing:
            folder = printable(str(self.store.folder))
            _log.info(f"{n_done} of {len(self.grid.runs)} runs are in {folder}.")


@contextmanager
def _process_set_for_training() -> Iterator[None]:
    """Both are the process's, so no worker thread could set and restore them for itself."""
    # BLAS rounds differently on more threads.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=ConvergenceWarning)  # baselines are not tuned
        yield


def warn_of_no_effect(flags: Sequence[str], cause: str) -> None:
    message = f"{', '.join(flags)} {'have' if flags[1:] else 'has'} no effect, since {cause}."
    warnings.warn(message, SettingWarning, stacklevel=3)


def warn_of_idle_data_dir(data_dir: Path | None, sources: Iterable[Any]) -> None:
    if data_dir and not any(map(is_name, sources)):
        warn_of_no_effect(["--data-dir"], "it is for named data sets. Give a file's own path")


def cores(jobs: int | None) -> int:
    return min(jobs or joblib.cpu_count(), joblib.cpu_count())


def check_run_count(n_runs: int) -> None:
    if n_runs > MOST_RUNS:
        raise InputError(
            f"That is {n_runs:,} runs, and the limit is {MOST_RUNS:,}. Use fewer --repeats."
        )


def check_device(device: str, scheduler: str | None = None) -> None:
    """Before anything slow is read. On a cluster, only the workers need a GPU."""
    if device != "cpu" and not (scheduler and device == "cuda"):
        get_backend(device)
