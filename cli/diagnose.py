"""dbn diagnose"""

from itertools import product
from pathlib import Path
from typing import Any

import click

from . import files, options
from .options import Parsed

_OUTPUT_PENALTY = 0.001


@click.command(short_help="Measure residuals, movement and stability.")
@click.argument("dataset")
@click.option(
    "--labels",
    type=Parsed("counts", options.parse_count, many=True),
    default="50,200,800",
    show_default=True,
    help="Numbers of labelled rows.",
)
@click.option("--split", "code", default="U75-T25", show_default=True, help="The U and T rows.")
@click.option("--layers", type=Parsed("sizes", options.parse_layers), help="As in 60-45-30.")
@click.option(
    "--alpha", "learning_rate", type=Parsed("number", options.parse_alpha), help="CD learning rate."
)
@options.choice("--recipe", ["standard", "paper"], "For other settings.", default="standard")
@options.training
@options.count("--repeats", 1, "Runs per cell.", default=1)
@options.grid
@files.columns
def diagnose(
    dataset: str,
    labels: list[int],
    code: str,
    layers: tuple[int, ...] | None,
    recipe: str,
    repeats: int,
    seed: int,
    data_dir: Path | None,
    out: Path | None,
    scheduler: str | None,
    jobs: int | None,
    style: str,
    **training: Any,
) -> None:
    """Measure what the theory of Yao et al. (2021) rests on, with and without pretraining.

    It shows reconstruction residuals, how far the layers move, the Tikhonov matrix's spectrum and
    stability, against the number of labels. With --out it also draws them.

    \b
    dbn diagnose penbased --layers 100-50 --repeats 3 --out diagnosis/
    """
    from dbn.study.splits import SplitCode

    splits = [SplitCode.parse(code, n_labels=n) for n in sorted(labels)]
    if not splits[0].unsupervised:
        raise click.UsageError("There is no pretraining to compare without U or L, as in U75-T25.")
    options.check_run_count(2 * len(splits) * repeats)
    options.check_device(training["device"], scheduler)
    data = files.open_data(dataset, None, data_dir, files.take_file_options(training))

    from dbn.models.recipes import DEFAULT_LAYERS
    from dbn.study.diagnosis_runs import DiagnosisRun
    from dbn.study.grid import Grid
    from dbn.study.report import write_report
    from dbn.study.store import Store, View

    from .execute import execute, raise_failures, show

    given = {name: value for name, value in training.items() if value is not None}
    runs = [
        DiagnosisRun(
            dataset=data.name,
            split=split,
            seed=seed + repeat,
            layers=layers or DEFAULT_LAYERS,
            recipe=recipe,
            pretrain_layers=depth,
            settings={"output_penalty": _OUTPUT_PENALTY, **given},
        )
        for depth, split, repeat in product([None, 0], splits, range(repeats))
    ]
    store = Store(out) if out else None
    grid = Grid({data.name: data}, runs, store)
    views = [View(grid.records)]
    execute(grid, views, jobs, scheduler)
    show(views, style, is_one_grid=True)
    if store:
        page = write_report(store, store.views())
        files.tell([f"Wrote {page}, and its figures in {store.folder / 'figures'}."])
    else:
        files.tell(["For plots, add --out diagnosis/."])
    raise_failures(grid)
