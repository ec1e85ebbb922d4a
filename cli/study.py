"""dbn run and dbn sweep"""

from itertools import product
from pathlib import Path
from typing import Any

import click

from . import files, options
from .options import Parsed
from .startup import import_scikit_learn

_grid_options = options.bundle(
    options.recipe(default="standard"),
    click.option(
        "--pretrain-layers",
        type=Parsed("counts", options.parse_pretrained, many=True),
        help="Pretrain this many layers in codes with U or L. all,0 compares with none.",
    ),
    options.training,
    options.count("--repeats", 1, "Runs per cell.", default=1),
    options.execution,
    files.columns,
    click.option("--group", metavar="COLUMN", help="Keep each group on one side of the split."),
    options.metric,
)


@click.command()
@click.argument("dataset")
@options.splits
@click.option(
    "--layers",
    type=Parsed("sizes", options.parse_layers),
    help="Hidden layer sizes, as in 60-45-30.",
)
@click.option("--alpha", type=Parsed("number", options.parse_alpha), help="CD learning rate.")
@_grid_options
def run(layers: tuple[int, ...] | None, alpha: float | None, **rest: Any) -> None:
    """Train one network on DATASET, a name or a file, under each split code.

    \b
    dbn run penbased --split S25-U75-T25,S25-T25 --layers 60-45-30 --repeats 5
    """
    _run_grid(networks=[layers], alphas=[alpha], **rest)


@click.command()
@click.argument("dataset")
@options.splits
@click.option(
    "--layers",
    type=Parsed("networks", options.parse_layers, many=True),
    help="Networks, as in 60,60-45,60-45-30.",
)
@click.option(
    "--depth",
    type=Parsed("depths", options.parse_depths, many=True),
    help="Numbers of hidden layers, as in 1-6 or 1,2,4.",
)
@options.count("--width", 1, "Units in each layer of a depth sweep; 100 by default.")
@click.option(
    "--alpha",
    type=Parsed("numbers", options.parse_alpha, many=True),
    help="CD learning rates, as in 0.05,0.1,0.2.",
)
@_grid_options
def sweep(
    layers: list[tuple[int, ...]] | None,
    depth: list[range] | None,
    width: int | None,
    alpha: list[float] | None,
    **rest: Any,
) -> None:
    """Compare values of α, networks or depths on DATASET, a column each.

    \b
    dbn sweep penbased --split S08-U75-T25 --layers 100-100 --alpha 0.05,0.1,0.2,0.4
    dbn sweep mnist10k --split S08-U75-T25,S08-T25 --depth 1-6 --width 100
    """
    if depth and layers:
        raise click.UsageError("Give either --layers or --depth, as in --depth 1-6 --width 100.")
    if width and not depth:
        raise click.UsageError("--width goes with --depth, as in --depth 1-6 --width 100.")
    if not (layers or depth or alpha):
        raise click.UsageError(
            "Nothing to sweep. Give --alpha 0.05,0.1 or --layers 60,60-45 or --depth 1-6."
        )
    if depth:
        layers = list(dict.fromkeys((width or 100,) * n for span in depth for n in span))
    _run_grid(networks=layers or [None], alphas=alpha or [None], **rest)


def _run_grid(
    dataset: str,
    codes: list[str] | None,
    labels: list[int] | None,
    test: str | None,
    metric: str | None,
    networks: list[Any],
    alphas: list[Any],
    recipe: str,
    pretrain_layers: list[int | None] | None,
    repeats: int,
    seed: int,
    stratify: bool,
    baselines: bool,
    data_dir: Path | None,
    out: Path | None,
    scheduler: str | None,
    jobs: int | None,
    style: str,
    **training: Any,
) -> None:
    from dbn.study.metrics import REGRESSION_METRICS
    from dbn.study.splits import SplitCode

    codes = codes or ["S100-U100" if test else "S75-U75-T25"]
    counts: list[Any] = labels or [None]
    splits = dict.fromkeys(SplitCode.parse(code, bool(test), n) for n in counts for code in codes)
    depths = pretrain_layers or [None]
    if any(depths) and not any(split.unsupervised for split in splits):
        raise click.UsageError("--pretrain-layers needs a code with U or L, as in S25-U75-T25.")
    options.check_run_count(len(splits) * len(depths) * len(networks) * len(alphas) * repeats)
    options.check_device(training["device"], scheduler)
    data = files.open_data(dataset, test, data_dir, files.take_file_options(training))
    metric = metric or ("r2" if data.is_regression else "accuracy")
    if (metric in REGRESSION_METRICS) != data.is_regression:
        fitting = "r2 or rmse" if data.is_regression else "accuracy, balanced-accuracy or macro-f1"
        raise click.UsageError(f"That --metric does not suit this target. Use {fitting}.")
    import_scikit_learn()

    from dbn.models.recipes import DEFAULT_LAYERS
    from dbn.study.dbn_runs import DBNRun
    from dbn.study.grid import Grid
    from dbn.study.store import Store, View

    from .execute import execute, raise_failures, show, with_baselines

    given = {name: value for name, value in training.items() if value is not None}
    runs = [
        DBNRun(
            dataset=data.name,
            split=split,
            seed=seed + repeat,
            stratify=stratify,
            layers=layers or DEFAULT_LAYERS,
            recipe=recipe,
            pretrain_layers=depth,
            settings={**given, "learning_rate": alpha},
        )
        for split, depth, layers, alpha, repeat in product(
            splits, depths, networks, alphas, range(repeats)
        )
    ]
    # Several depths come to the same in a shallow network, or in a code without U or L.
    runs = list(
        {
            (r.split, r.n_pretrained, r.layers, r.settings["learning_rate"], r.seed): r
            for r in runs
        }.values()
    )
    store = Store(out) if out else None
    grid = Grid({data.name: data}, with_baselines(runs, data) if baselines else runs, store)
    views = [View(grid.records, metric=metric)]
    execute(grid, views, jobs, scheduler)
    show(views, style, is_one_grid=True)
    raise_failures(grid)
