"""dbn run, sweep, reproduce, diagnose and report"""

import warnings
from pathlib import Path
from typing import Any

import click

from dbn.config.settings import SETTINGS
from dbn.data.opening import FILE_OPTIONS, open_data
from dbn.errors import ResultWarning
from dbn.study.execution.study import Study, check_device, cores
from dbn.study.planning.sweeps import column_key, plan_sweep
from dbn.study.report.output import stored_views
from dbn.study.report.page import write_report
from dbn.study.store import Store, View
from dbn.study.tracks.dbn.axes import axes_of
from dbn.study.tracks.dbn.captions import shape_of
from dbn.study.tracks.dbn.estimate import estimated_seconds
from dbn.study.tracks.dbn.reproduction import plan_reproduction
from dbn.study.tracks.diagnosis.runs import plan_diagnosis
from dbn_cli.messages import tell
from dbn_cli.options import given, take

from .output import raise_failures, run_and_show, show, show_plan


def run(dataset: str, jobs: int | None, style: str, **options: Any) -> None:
    study = plan_sweep(dataset, **given(options))
    _run_or_plan(study, jobs, options["scheduler"], style, options)


def sweep(depth: list[range] | None, **options: Any) -> None:
    has_list = any(len(options[name] or ()) > 1 for name in SETTINGS)
    if not (has_list or depth or options["layers"] or options["learning_rate"]):
        raise click.UsageError(
            "Nothing to sweep. Give a list, such as --momentum 0,0.5 or --layers 60,60-45 or "
            "--depth 1-6."
        )
    run(depth=depth and [n for span in depth for n in span], **options)


def reproduce(
    tables: tuple[list[tuple[int, ...]], ...],
    jobs: int | None,
    scheduler: str | None,
    style: str,
    **options: Any,
) -> None:
    numbers = dict.fromkeys(n for argument in tables for item in argument for n in item)
    check_device(options["device"], None if options["dry_run"] else scheduler)
    study = plan_reproduction(numbers, take(options, SETTINGS), **options)
    _run_or_plan(study, jobs, scheduler, style, options)


def diagnose(
    dataset: str,
    data_dir: Path | None,
    jobs: int | None,
    scheduler: str | None,
    style: str,
    **options: Any,
) -> None:
    check_device(options["device"], scheduler)
    data = open_data(dataset, None, data_dir, take(options, FILE_OPTIONS))
    study = plan_diagnosis(data, take(options, SETTINGS), **options)
    run_and_show(study, jobs, scheduler, style)
    if study.store:
        _write_report(study.store, stored_views(study.store))
    else:
        tell("For plots, add --out diagnosis/.")
    raise_failures(study)


def report(
    folder: Path, metric: str | None, columns: str | None, compare: bool, style: str
) -> None:
    store = Store(folder)
    views = stored_views(store, metric, columns := columns and column_key(columns), compare)
    axes = {key for view in views if view.track == "dbn" for key in axes_of(view.records)}
    if (columns and columns not in axes) or (compare and not axes):
        raise click.UsageError(
            f"No table in {folder} has several values of {columns or 'a setting'}. Grids join "
            "only if they have the same data, split codes and seeds."
        )
    show(views, style)
    invocation = click.get_current_context().meta["invocation"]
    if metric or columns or compare or any(view.commands[1:] for view in views):
        line = invocation.line()
        views = [v._replace(commands=(*v.commands, line)) if v.commands else v for v in views]
    _write_report(store, views)
    store.warn_of_damage()


def _run_or_plan(
    study: Study, jobs: int | None, scheduler: str | None, style: str, options: dict[str, Any]
) -> None:
    if not options["dry_run"]:
        run_and_show(study, jobs, scheduler, style)
        raise_failures(study)
        return
    for warning in study.grid.warnings():
        warnings.warn(warning, ResultWarning, stacklevel=1)
    n_cores = min(cores(jobs), len(study.grid.runs)) if options["device"] == "cpu" else 1
    plan = [
        (number, grid.runs[0].dataset, grid, estimated_seconds(grid) / n_cores)
        for number, grid in study.grids().items()
    ]
    shapes = [shape_of(view.records) for view in study.views if not view.paper_table]
    show_plan(plan, f"Work, {n_cores} at a time", style, shapes)


def _write_report(store: Store, views: list[View]) -> None:
    tell(f"Wrote {write_report(store, views)}, and its figures in {store.folder / 'figures'}.")
