"""dbn reproduce"""

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options

if TYPE_CHECKING:
    from dbn.study.grid import Grid

_TABLES = [str(number) for number in range(1, 8)]


def _parse_table(text: str) -> tuple[int, ...]:
    if text.lower() not in (*_TABLES, "all"):
        raise ValueError(f"The paper has no table {text!r}. Give a number from 1 to 7, or all.")
    return tuple(map(int, _TABLES)) if text.lower() == "all" else (int(text),)


@click.command()
@click.argument(
    "tables", nargs=-1, required=True, type=options.Parsed("table", _parse_table, many=True)
)
@options.recipe(default="paper")
@options.training
@options.count("--repeats", 1, "Runs per cell.", default=5)
@click.option("--dry-run", is_flag=True, help="List the work and estimate its time.")
@options.execution
def reproduce(
    tables: tuple[list[tuple[int, ...]], ...],
    recipe: str,
    repeats: int,
    dry_run: bool,
    seed: int,
    stratify: bool,
    baselines: bool,
    data_dir: Path | None,
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
    style: str,
    **training: Any,
) -> None:
    """Rerun TABLES (1 to 7, or all) of Rusiecki & Kordos (2015), beside the published figures.

    \b
    dbn reproduce all --dry-run
    dbn reproduce 2 --out results/
    """
    from dbn.data.named import load_dataset, load_or_imitate
    from dbn.study.published import paper_table

    numbers = dict.fromkeys(n for argument in tables for item in argument for n in item)
    papers = [paper_table(number) for number in numbers]
    options.check_run_count(repeats * sum(len(paper.cells) for paper in papers))
    options.check_device(training["device"], None if dry_run else scheduler)
    load = load_or_imitate if dry_run else load_dataset
    datasets = {name: load(name, data_dir) for name in dict.fromkeys(p.dataset for p in papers)}

    from dbn.study.dbn_runs import DBNRun
    from dbn.study.grid import Grid
    from dbn.study.runs import SplitRun
    from dbn.study.store import Store

    from .execute import cores, run_tables, with_baselines

    given = {name: value for name, value in training.items() if value is not None}
    store, runs_of = Store(out) if out else None, {}
    for paper in papers:
        runs: list[SplitRun] = [
            DBNRun(
                dataset=paper.dataset,
                split=cell.split,
                seed=seed + repeat,
                stratify=stratify,
                layers=cell.layers,
                recipe=recipe,
                settings={**given, "learning_rate": cell.alpha},
            )
            for cell, repeat in product(paper.cells, range(repeats))
        ]
        runs_of[paper.number] = with_baselines(runs, datasets[paper.dataset]) if baselines else runs
    if dry_run:
        grids = {number: Grid(datasets, runs, store) for number, runs in runs_of.items()}
        _show_plan(grids, cores(jobs) if training["device"] == "cpu" else 1, style)
        return

    run_tables(datasets, runs_of, store, jobs, scheduler, style)


def _show_plan(grids: dict[int, "Grid"], n_cores: int, style: str) -> None:
    from dbn.study.dbn_runs import DBNRun
    from dbn.study.estimate import work_per_second

    from .execute import show_plan

    plan = []
    for number, grid in grids.items():
        runs = [run for run in grid.runs if isinstance(run, DBNRun)]
        first_row = [run for run in runs if run.split == runs[0].split]
        typical = first_row[len(first_row) // 2]
        data = grid.datasets[typical.dataset]
        seconds = grid.work / work_per_second(typical, data) / n_cores if grid.work else 0
        plan.append((number, data.name, grid, seconds))
    show_plan(plan, f"Work, {n_cores} at a time", style)
