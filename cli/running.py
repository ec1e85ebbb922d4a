"""Running a study from a command, or printing its plan."""

import traceback
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from dbn.study.execution.study import Study, cores
from dbn.study.planning.grid import Grid
from dbn.study.planning.idle import warn_of_idle_spread
from dbn.study.report.rendering import Table, to_json
from dbn.study.tracks.dbn.captions import shape_of
from dbn.study.tracks.dbn.estimate import estimated_seconds

from .command import invocation
from .messages import tell
from .output import show


def run_or_plan(study: Study, style: str, arguments: Mapping[str, Any]) -> None:
    """A study of DBNs."""
    if not arguments["dry_run"]:
        run_and_show(study, arguments["jobs"], arguments["scheduler"], style)
        raise_failures(study)
        return
    study.warn_of_rows()
    is_on_cpu = arguments["device"] == "cpu"
    n_cores = min(cores(arguments["jobs"]), len(study.grid.runs)) if is_on_cpu else 1
    plan = [
        (number, grid.runs[0].dataset, grid, estimated_seconds(grid) / n_cores)
        for number, grid in study.grids().items()
    ]
    shapes = [shape_of(view.records) for view in study.views if not view.paper_table]
    show_plan(plan, f"Work, {n_cores} at a time", style, shapes)


def run_and_show(study: Study, jobs: int | None, scheduler: str | None, style: str) -> None:
    study.invocation = invocation()
    try:
        study.run(jobs, scheduler)
    except KeyboardInterrupt:
        if study.store:
            tell("", f"The finished runs are in {study.store.folder}. The same command resumes.")
        raise
    warn_of_idle_spread(study.grid)
    show(study.views, style, is_one_grid=None in study.runs_of)


def show_plan(
    parts: Sequence[tuple[Any, str, Grid, float]],
    caption: str,
    style: str,
    notes: Iterable[str] = (),
) -> None:
    """Each part is a table's name, its data, its grid and its estimated seconds."""
    plan = [
        {"table": table, "dataset": data, "runs": len(grid.runs), "to_run": grid.n_missing}
        | {
            "TFLOP": round(grid.work / 1e12, 1),
            "minutes": round(seconds / 60, 1 if seconds > 60 else 2),
        }
        for table, data, grid, seconds in parts
    ]
    if style == "json":
        click.echo(to_json(plan))
        return
    totals = [round(sum(row[name] for row in plan), 1) for name in list(plan[0])[2:]]
    header, rows = list(plan[0]), [*([*row.values()] for row in plan), ["all", "", *totals]]
    if plan[0]["table"] is None:  # a user's own grid
        header, rows = header[1:], [rows[0][1:]]
    absent = {name for *_, grid, _ in parts for name, d in grid.datasets.items() if d.is_imitation}
    notes = ["Times come from a short trial on this machine.", *notes]
    notes += [
        f"{name} is not on this machine yet, and will be downloaded." for name in sorted(absent)
    ]
    texts = [list(map(str, row)) for row in rows]
    click.echo(Table(header, texts, caption, notes).render(style))


def raise_failures(study: Study) -> None:
    lines, errors = study.failures(), study.grid.errors
    if click.get_current_context().meta.get("traceback"):
        for error in errors.values():
            traceback.print_exception(error)
    elif any(why != str(error) for why, error in errors.items()):
        lines.append("That looks like a bug. Add --traceback to see where it is.")
    if lines:
        raise click.ClickException("\n".join(lines))
