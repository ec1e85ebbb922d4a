"""Grids of ResNets: a user's, or the tables of Yao et al. (2021)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from dbn.csm.training import check_device
from dbn.data.dataset import Dataset
from dbn.data.images import read_own_images
from dbn.data.label_noise import Noise, warn_of_shares
from dbn.data.named.loader import load_named, load_or_imitate
from dbn.data.opening import existing_file, is_name
from dbn.study.execution.study import (
    Study,
    check_run_count,
    warn_of_idle_data_dir,
    warn_of_no_effect,
)
from dbn.study.planning.grid import Grid
from dbn.study.published import csm_table

from .runs import CSMRun

Cells = list[dict[str, Any]]  # with fields of CSMRun


def crossed(dataset: str, **axes: Sequence[Any]) -> Cells:
    return [
        {"dataset": dataset, **dict(zip(axes, c, strict=True))} for c in product(*axes.values())
    ]


def published_cells(tables: Iterable[str]) -> dict[str | None, Cells]:
    names = ("dataset", "model", "train_percent", "weight")
    return {
        table: [
            {name: getattr(cell, name) for name in names} | {"noise": Noise.parse(cell.noise)}
            for cell in csm_table(table)
        ]
        for table in tables
    }


def plan_resnets(
    tables: Mapping[str | None, Cells], given: Mapping[str, Any], *, repeats: int, seed: int,
    data_dir: Path | None, out: Path | None, scheduler: str | None, dry_run: bool,
) -> Study:  # fmt: skip
    check_run_count(repeats * sum(map(len, tables.values())))
    if dry_run or not scheduler:
        check_device(given["device"])
    sources = dict.fromkeys(cell["dataset"] for cells in tables.values() for cell in cells)
    warn_of_idle_data_dir(data_dir, sources)
    opened = {source: _open_images(source, data_dir, dry_run) for source in sources}
    given = {**given, "folder": None if scheduler else out}  # a worker has another file system
    runs_of = {
        table: [
            replace(
                CSMRun(**cell, seed=seed + repeat, **given), dataset=opened[cell["dataset"]].name
            )
            for cell, repeat in product(cells, range(repeats))
        ]
        for table, cells in tables.items()
    }
    study = Study({data.name: data for data in opened.values()}, runs_of, out)
    _warn_of_options([cell for cells in tables.values() for cell in cells], given, opened.values())
    return study


def estimated_seconds(grid: Grid, jobs: int, rates: dict[str, float]) -> float:
    """`rates` keeps each family's trial. Depth changes the rate little, and makes a trial slow."""
    seconds = 0.0
    for run, task in grid.missing:
        assert isinstance(run, CSMRun)
        if (family := run.model[:-2]) not in rates:
            rates[family] = run.work_per_second(task.data)
        seconds += task.work / rates[family]
    return seconds / max(1, min(jobs, grid.n_missing))


def _warn_of_options(cells: Cells, given: Mapping[str, Any], datasets: Iterable[Dataset]) -> None:
    if "targets" in given and not any(cell["weight"] for cell in cells):
        warn_of_no_effect(["--csm-targets"], "every λ is 0. Add one, as in --lambda 0,1")
    n_images = max(len(data.y) for data in datasets)
    for name in ("images", "test_images"):
        if given.get(name, 0) >= n_images:
            flag = f"--{name.replace('_', '-')}"
            warn_of_no_effect([flag], f"the data has only {n_images:,} images")
    warn_of_shares(cell["noise"] for cell in cells)


def _open_images(source: str, data_dir: Path | None, may_imitate: bool) -> Dataset:
    if is_name(source):
        return (load_or_imitate if may_imitate else load_named)(source, data_dir)
    return read_own_images(existing_file(source))
