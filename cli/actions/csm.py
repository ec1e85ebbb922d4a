"""dbn csm run and dbn csm reproduce"""

from typing import Any

from dbn.data.label_noise import Noise
from dbn.study.execution.study import cores
from dbn.study.report.departures import departures
from dbn.study.tracks.csm import plans
from dbn_cli.messages import tell
from dbn_cli.options import given

from .output import raise_failures, run_and_show, show_plan


def run(
    dataset: str,
    models: list[str],
    weights: list[float],
    noises: list[str],
    shares: list[float],
    **rest: Any,
) -> None:
    kinds = list(dict.fromkeys(map(Noise.parse, noises)))
    for kind in kinds:
        if 0 < kind.percent < 1:
            meant = Noise(kind.kind, 100 * kind.percent)
            tell(f"Warning: {kind} changes under 1% of the labels. For a share, write {meant}.")
    cells = plans.crossed(dataset, model=models, train_percent=shares, noise=kinds, weight=weights)
    _run_cells({None: cells}, **rest)


def reproduce(tables: tuple[list[tuple[str, ...]], ...], **rest: Any) -> None:
    names = (table for argument in tables for item in argument for table in item)
    _run_cells(plans.published_cells(names), **rest)


def _run_cells(
    tables: dict[str | None, plans.Cells], jobs: int | None, style: str, **options: Any
) -> None:
    names = ("repeats", "seed", "data_dir", "out", "scheduler", "dry_run")
    of_grid = {name: options.pop(name) for name in names}
    options["targets"] = options.pop("csm_targets")
    study = plans.plan_resnets(tables, given(options), **of_grid)
    # One ResNet fills a GPU.
    jobs = 1 if options["device"] == "cuda" else max(1, cores(jobs) // (options["threads"] or 1))
    if not of_grid["dry_run"]:
        run_and_show(study, jobs, of_grid["scheduler"], style)
        raise_failures(study)
        return
    plan, rates = [], dict[str, float]()
    for table, grid in study.grids().items():
        datasets = ", ".join(dict.fromkeys(run.dataset for run in grid.runs))
        plan.append((table, datasets, grid, plans.estimated_seconds(grid, jobs, rates)))
    notes = departures(study.grid.records)
    shortened = [f"SHORTENED or altered, unlike the paper: {'; '.join(notes)}."] if notes else []
    show_plan(plan, f"Work, {jobs} at a time", style, shortened)
