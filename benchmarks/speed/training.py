"""CD on odd shapes, and a whole table of the study, beside their peers."""

from collections.abc import Iterator
from functools import partial

import torch

from benchmarks import inputs
from benchmarks.peers import plain_torch
from benchmarks.speed.races import cd, timed
from benchmarks.timing import CORES, limited_to, race
from dbn.config.recipes import resolve
from dbn.data.named.loader import load_named
from dbn.study.execution.runner import run_locally
from dbn.study.planning.grid import Grid
from dbn.study.published import paper_table
from dbn.study.tracks.dbn.runs import DBNRun


def other_shapes() -> Iterator[dict]:
    """Shapes that the kernels were not tuned on, with input that has no zeros to skip."""
    for n_rows, n_visible, n_hidden, batch in [
        (50_000, 3, 5, 100),
        (5000, 4096, 10, 100),
        (5000, 10, 4096, 100),
        (500, 513, 257, 1),
        (10_000, 500, 500, 2000),
        (1000, 2048, 2048, 250),
    ]:
        work = f"CD-1 {n_visible}×{n_hidden}, uniform, batch {batch}"
        X = inputs.uniform(n_rows, n_visible)
        yield timed(work, partial(cd, X, n_hidden, batch, 1, "CD-1"), CORES)


def table_1() -> Iterator[dict]:
    dataset, cd_epochs, epochs = load_named("penbased"), 10, 5
    settings = {"cd_epochs": cd_epochs, "top_epochs": epochs, "epochs": epochs}
    common = {
        "dataset": "penbased",
        "seed": 0,
        "settings": resolve({"recipe": "paper", **settings}),
    }
    runs = [DBNRun(split=c.split, layers=c.layers, **common) for c in paper_table(1).cells]
    X, y = map(torch.tensor, inputs.named("penbased"))

    def ours() -> None:
        outcomes = run_locally(
            Grid({"penbased": dataset}, runs).roots, CORES, 2**40, lambda work: None
        )
        if errors := [outcome.error for outcome in outcomes if outcome.error]:
            raise errors[0]

    def theirs() -> None:
        for run in runs:
            rows = list(map(torch.tensor, run.rows(dataset)))
            plain_torch.cell(X, y, rows, run.layers, cd_epochs, epochs)

    with limited_to(CORES):
        yield {
            "work": "Table 1, at 1/30 of the epochs",
            "threads": CORES,
            "seconds": race({"dbn": ours, "torch": theirs}, repeats=1),
        }
