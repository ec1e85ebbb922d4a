"""dbn csm run and dbn csm reproduce"""

import math
from collections.abc import Callable
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import files, options
from .options import Parsed

if TYPE_CHECKING:
    from dbn.data.dataset import Dataset
    from dbn.study.grid import Grid

_MODELS = [f"{family}{depth}" for family in ("resnet", "preact") for depth in (18, 34, 50)]
_TABLES = {"2": "II", "3": "III", "4": "IV", "5": "V", "6": "VI", "figure1": "figure-1"}


def _number(name: str, is_valid: Callable[[float], bool], expected: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text.removesuffix("%") if "share" in name else text)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and is_valid(value)):
            raise ValueError(f"{name} must be {expected}; got {text!r}.")
        return value + 0.0  # not -0

    return parse


def _parse_model(text: str) -> str:
    if (name := text.lower().replace("-", "").replace("_", "")) not in _MODELS:
        raise ValueError(f"Unknown model {text!r}. Use one of: {', '.join(_MODELS)}.")
    return name


def _parse_noise(text: str) -> Any:
    from dbn.data.label_noise import Noise

    return Noise.parse(text)


def _parse_table(text: str) -> tuple[str, ...]:
    key = text.lower().replace("-", "").replace("_", "").replace("fig1", "figure1")
    if key == "all":
        return tuple(_TABLES.values())
    if (name := _TABLES.get(key, text.upper())) not in _TABLES.values():
        raise ValueError(f"There is no table {text!r}. Give II to VI, figure-1 or all.")
    return (name,)


_parse_lambda = _number("λ", lambda value: value >= 0, "0 or more, such as 1")
_parse_share = _number("The training share", lambda v: 0 < v <= 100, "above 0 and at most 100")
_parse_width = _number("The width", lambda value: 0 < value <= 16, "above 0 and at most 16")
_parse_rate = _number("The learning rate", lambda value: value > 0, "above 0, such as 0.1")

# Named as the fields of CSMRun, which has the defaults.
_training = options.bundle(
    options.count(
        "--epochs", 1, "350 by default. Fewer scale the learning rate's schedule.", 10**6
    ),
    click.option("--width", type=Parsed("factor", _parse_width), help="On the channels, as 0.25."),
    options.choice("--stem", ["cifar", "imagenet"], "By default imagenet for resnet, else cifar."),
    options.count("--images", 1, "Use only this many of the training set's images."),
    options.count("--test-images", 1, "Use only this many test images."),
    options.choice(
        "--csm-targets",
        ["labels", "predictions", "detached"],
        "CSM's Y. The labels, or under noise the predictions; detached gets no gradient.",
    ),
    options.count("--batch-size", 2, "128 by default.", 10**9),
    click.option("--learning-rate", type=Parsed("rate", _parse_rate), help="0.1 by default."),
    click.option("--flip/--no-flip", default=None, help="Mirror images; on, except for digits."),
    options.count(
        "--threads", 1, "Cores for each run; 1 by default. It changes the rounding.", 4096
    ),
    click.option("--dry-run", is_flag=True, help="List the work and estimate its time."),
    options.grid,
)


def _many(name: str, key: str, parse: Callable[[str], Any], default: str, help: str) -> Any:
    kind = Parsed("list", parse, many=True)
    return click.option(name, key, type=kind, default=default, show_default=True, help=help)


@click.group()
def csm() -> None:
    """ResNets with the CSM regulariser of Yao et al. (2021). It needs the extra torch."""


@csm.command()
@click.argument("dataset")
@_many("--model", "models", _parse_model, "preact18", "resnet or preact, with 18, 34 or 50 layers.")
@_many("--lambda", "weights", _parse_lambda, "0,1", "CSM's weights. Gains are over 0.")
@_many("--noise", "noises", _parse_noise, "none", "Label noise, as in none,sym-50,pair-45.")
@_many("--train-percent", "shares", _parse_share, "100", "Shares of the training images.")
@options.count("--repeats", 1, "Runs per cell.", default=1)
@_training
def run(
    dataset: str,
    models: list[str],
    weights: list[float],
    noises: list[Any],
    shares: list[float],
    **rest: Any,
) -> None:
    """Train ResNets on DATASET, a name or an .npz file, with and without CSM.

    \b
    dbn csm run optdigits8 --width 0.25 --epochs 5
    dbn csm run cifar10 --model preact18 --lambda 0,1 --noise sym-50 --device cuda
    """
    cells = [
        {
            "dataset": dataset,
            "model": model,
            "train_percent": share,
            "noise": noise,
            "weight": weight,
        }
        for model, share, noise, weight in product(models, shares, noises, weights)
    ]
    _run_cells({None: cells}, **rest)


@csm.command()
@click.argument("tables", nargs=-1, required=True, type=Parsed("table", _parse_table, many=True))
@options.count("--repeats", 1, "Runs per cell.", default=5)
@_training
def reproduce(tables: tuple[list[tuple[str, ...]], ...], **rest: Any) -> None:
    """Rerun TABLES (II to VI, figure-1 or all) of the paper, beside the published figures.

    \b
    dbn csm reproduce all --dry-run
    dbn csm reproduce VI --device cuda --out results/
    """
    from dbn.study.published import csm_table

    names = ("dataset", "model", "train_percent", "weight")
    grids: dict[str | None, list[dict[str, Any]]] = {
        table: [
            {name: getattr(cell, name) for name in names} | {"noise": _parse_noise(cell.noise)}
            for cell in csm_table(table)
        ]
        for table in (table for argument in tables for item in argument for table in item)
    }
    _run_cells(grids, **rest)


def _run_cells(
    tables: dict[str | None, list[dict[str, Any]]],
    repeats: int,
    seed: int,
    dry_run: bool,
    data_dir: Path | None,
    out: Path | None,
    scheduler: str | None,
    jobs: int | None,
    style: str,
    **training: Any,
) -> None:
    if not find_spec("torch"):
        raise click.UsageError("dbn csm needs torch. Run: pip install 'dbn-toolkit[torch]'.")
    options.check_run_count(repeats * sum(map(len, tables.values())))

    from dbn.csm.training import check_device
    from dbn.study.csm_runs import CSMRun
    from dbn.study.grid import Grid
    from dbn.study.store import Store

    from .execute import cores, run_tables

    if dry_run or not scheduler:
        check_device(training["device"])
    sources = dict.fromkeys(cell["dataset"] for cells in tables.values() for cell in cells)
    opened = {source: _open_images(source, data_dir, dry_run) for source in sources}
    datasets, store = {data.name: data for data in opened.values()}, Store(out) if out else None
    training["targets"] = training.pop("csm_targets")
    given = {name: value for name, value in training.items() if value is not None}
    given["folder"] = None if scheduler else out  # a worker does not share this file system
    runs_of = {
        table: [
            CSMRun(**cell | {"dataset": opened[cell["dataset"]].name}, seed=seed + repeat, **given)
            for cell, repeat in product(cells, range(repeats))
        ]
        for table, cells in tables.items()
    }
    # One ResNet fills a GPU.
    jobs = 1 if training["device"] == "cuda" else max(1, cores(jobs) // given.get("threads", 1))
    if dry_run:
        _show_plan(
            {name: Grid(datasets, runs, store) for name, runs in runs_of.items()}, jobs, style
        )
        return
    run_tables(datasets, runs_of, store, jobs, scheduler, style)


def _open_images(source: str, data_dir: Path | None, may_imitate: bool) -> "Dataset":
    from dbn.data.images import read_npz
    from dbn.data.named import load_dataset, load_or_imitate

    if files.is_name(source):
        return (load_or_imitate if may_imitate else load_dataset)(source, data_dir)
    return read_npz(files.FILE.convert(Path(source), None, None))


def _show_plan(grids: dict[str | None, "Grid"], jobs: int, style: str) -> None:
    from dbn.study.csm_runs import CSMRun
    from dbn.study.departures import departures

    from .execute import show_plan

    rates: dict[str, float] = {}
    plan = []
    for table, grid in grids.items():
        seconds = 0.0
        for run, task in grid.missing:
            assert isinstance(run, CSMRun)
            # Depth changes the rate little, and a trial of the deepest takes a minute on a CPU.
            if (family := run.model[:-2]) not in rates:
                rates[family] = run.work_per_second(task.data)
            seconds += task.work / rates[family]
        names = ", ".join(dict.fromkeys(run.dataset for run in grid.runs))
        plan.append((table, names, grid, seconds / max(1, min(jobs, grid.n_missing))))
    notes = departures(record for grid in grids.values() for record in grid.records)
    shortened = [f"SHORTENED or altered, unlike the paper: {'; '.join(notes)}."] if notes else []
    show_plan(plan, f"Work, {jobs} at a time", style, shortened)
