"""Running a grid with a progress bar, and printing what came of it."""

import sys
from collections import Counter
from collections.abc import Sequence

import click
import joblib
from tqdm import tqdm

from dbn.models.checks import memory_available
from dbn.study.grid import Grid, Record
from dbn.study.runner import run_locally
from dbn.study.tables import accuracy_table, to_json

_BAR = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}, {remaining} left]"


def execute(grid: Grid, jobs: int | None) -> None:
    for warning in grid.warnings():
        click.echo(f"Warning: {warning}", err=True)
    cores = min(jobs or joblib.cpu_count(), joblib.cpu_count())
    n_done, n_runs = 0, len(grid.runs)
    # The half keeps the total above zero when there are no epochs to run.
    with tqdm(
        total=grid.work + 0.5, desc=f"0/{n_runs} runs", bar_format=_BAR, smoothing=0.05,
        mininterval=0.2 if sys.stderr.isatty() else 10,
    ) as bar:  # fmt: skip
        for outcome in run_locally(grid.roots, grid.dataset, cores, memory_available(), bar.update):
            n_done += len(grid.enter(outcome))
            bar.set_description_str(f"{n_done}/{n_runs} runs", refresh=False)
        bar.n = grid.work + 0.5


def show(records: Sequence[Record], style: str) -> None:
    table = accuracy_table(records)
    click.echo(to_json(records) if style == "json" else table.render(style))
    if style in ("csv", "json"):
        for note in table.notes:
            click.echo(note, err=True)
    if failures := Counter(record["error"] for record in records if "error" in record):
        raise click.ClickException(
            "\n".join(f"{n} of {len(records)} runs failed. {why}" for why, n in failures.items())
        )
