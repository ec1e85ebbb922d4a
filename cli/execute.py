"""Running a grid with a progress bar, and printing what came of it."""

import sys
import traceback
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import fields
from typing import Any

import click
import joblib
from tqdm import tqdm

from dbn.data.dataset import Dataset
from dbn.models.checks import memory_available
from dbn.study.grid import Grid
from dbn.study.rendering import Table, to_json
from dbn.study.runner import run_locally
from dbn.study.runs import Run, SplitRun
from dbn.study.store import Store, View
from dbn.study.tracks import json_records, long_table, tables_of

_BAR = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}, {remaining} left]"
_RUNS_PER_GPU = 8  # one of the study's networks is too small to fill it


def cores(jobs: int | None) -> int:
    return min(jobs or joblib.cpu_count(), joblib.cpu_count())


def with_baselines(runs: Sequence[SplitRun], data: Dataset) -> list[SplitRun]:
    from dbn.study.baselines import BaselineRun, baselines_for

    shared = [{field.name: getattr(run, field.name) for field in fields(SplitRun)} for run in runs]
    baselines = (
        BaselineRun(model=model, **rows) for model in baselines_for(data) for rows in shared
    )
    return [*runs, *dict.fromkeys(baselines)]


def run_tables(
    datasets: Mapping[str, Dataset],
    runs_of: Mapping[Any, Sequence[Run]],
    store: Store | None,
    jobs: int | None,
    scheduler: str | None,
    style: str,
) -> None:
    """Run several tables as one grid, and print them. The key None is a table of no paper."""
    grid = Grid(datasets, [run for runs in runs_of.values() for run in runs], store)
    records = iter(grid.records)
    views = [View([next(records) for _ in runs], table) for table, runs in runs_of.items()]
    execute(grid, views, jobs, scheduler)
    show(views, style, is_one_grid=None in runs_of)
    raise_failures(grid)


def execute(grid: Grid, views: Sequence[View], jobs: int | None, scheduler: str | None) -> None:
    warn(grid.warnings())
    n_runs = len(grid.runs)
    n_done = n_runs - grid.n_missing
    with ExitStack() as stack:
        if scheduler and grid.n_missing:
            from dbn.study.cluster import connect, run_on_cluster

            client = stack.enter_context(connect(scheduler))
            if not client.nthreads():
                warn([f"Waiting for workers. Start some with `dask worker {scheduler}`."])
        if grid.store:
            warn_of_damage(grid.store)
            for view in views:
                grid.store.add_view(view)
            if n_done:
                click.echo(f"{n_done} of {n_runs} runs are in {grid.store.folder}.", err=True)
        if not grid.n_missing:
            return
        total = grid.work + 0.5  # above zero even when there are no epochs to run
        interval = 0.2 if sys.stderr.isatty() else 10
        bar = stack.enter_context(
            tqdm(
                total=total,
                desc=f"{n_done}/{n_runs} runs",
                bar_format=_BAR,
                smoothing=0,
                mininterval=interval,
            )
        )
        if scheduler:
            outcomes = run_on_cluster(client, grid.roots, bar.update)
        else:
            is_on_gpu = any(record.get("device") == "cuda" for record in grid.records)
            n_workers = (jobs or _RUNS_PER_GPU) if is_on_gpu else cores(jobs)
            outcomes = run_locally(grid.roots, n_workers, memory_available(), bar.update)
        for outcome in stack.enter_context(closing(outcomes)):
            was_stored = not grid.unstored
            n_done += grid.enter(outcome)
            if was_stored and grid.unstored:
                bar.write(
                    f"Warning: {grid.unstored[0]} Going on, to print the results.", sys.stderr
                )
            bar.set_description_str(f"{n_done}/{n_runs} runs", refresh=False)
        bar.n = total


def show(views: Sequence[View], style: str, is_one_grid: bool = False) -> None:
    """JSON and CSV stay readable by programs: what they have no place for goes to stderr."""
    tables = [table for view in views for table in tables_of(view)]
    aside = list(dict.fromkeys(note for table in tables for note in table.notes))
    if style == "json":
        click.echo(to_json(json_records(views)))
    elif style != "csv":
        click.echo("\n\n".join(table.render(style) for table in tables))
        aside = []
    elif is_one_grid:
        first, *others = tables
        click.echo(first.render("csv"))
        aside = [first.caption, *first.notes, *(table.render("table") for table in others)]
    else:
        click.echo(long_table(views).render("csv"))
    for text in aside:
        click.echo(text, err=True)


def show_plan(
    parts: Sequence[tuple[Any, str, Grid, float]],
    caption: str,
    style: str,
    notes: Iterable[str] = (),
) -> None:
    """Each part is a table's name, its data, its grid and its estimated seconds."""
    plan = [
        {"table": table, "dataset": data, "runs": len(grid.runs), "to_run": grid.n_missing}
        | {"TFLOP": round(grid.work / 1e12, 1), "minutes": round(seconds / 60, 1)}
        for table, data, grid, seconds in parts
    ]
    if style == "json":
        click.echo(to_json(plan))
        return
    totals = [round(sum(row[name] for row in plan), 1) for name in list(plan[0])[2:]]
    rows = [*(row.values() for row in plan), ["all", "", *totals]]
    absent = {name for *_, grid, _ in parts for name, d in grid.datasets.items() if d.is_imitation}
    notes = ["Times come from a short trial on this machine.", *notes]
    notes += [
        f"{name} is not on this machine yet, and will be downloaded." for name in sorted(absent)
    ]
    texts = [["" if value is None else str(value) for value in row] for row in rows]
    click.echo(Table(list(plan[0]), texts, caption, notes).render(style))


def raise_failures(grid: Grid) -> None:
    failures = Counter(record["error"] for record in grid.records if "error" in record)
    lines = [f"{n} of {len(grid.records)} runs failed. {why}" for why, n in failures.items()]
    if click.get_current_context().meta.get("traceback"):
        for error in grid.errors.values():
            traceback.print_exception(error)
    elif any(why != str(error) for why, error in grid.errors.items()):
        lines.append("That looks like a bug. Add --traceback to see where it is.")
    if grid.unstored:
        lines.append(f"{len(grid.unstored)} runs are shown, but not stored. {grid.unstored[0]}")
    if lines:
        raise click.ClickException("\n".join(lines))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)


def warn_of_damage(store: Store) -> None:
    warn(f"{path} is damaged, and counts as missing." for path in sorted(store.damaged))
