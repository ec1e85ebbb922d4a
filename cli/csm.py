"""dbn csm run and dbn csm reproduce"""

import math
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import click

from . import options
from .command import Command
from .options import Parsed, given, take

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
_training = options.section(
    "Training",
    options.count(
        "--epochs",
        1,
        "Passes over the images; 350 by default. Fewer scale the learning rate's schedule.",
        10**6,
    ),
    click.option(
        "--width", type=Parsed("factor", _parse_width), help="A factor on the channels, as 0.25."
    ),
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
    click.option("--crop/--no-crop", default=None, help="Shift images at random; on by default."),
    options.count(
        "--threads", 1, "Cores for each run; 1 by default. It changes the rounding.", 4096
    ),
)


def _many(name: str, parse: Callable[[str], Any], default: str, help: str) -> Any:
    kind = Parsed("list", parse, many=True)
    return click.option(name, type=kind, default=default, show_default=True, help=help)


@click.group(short_help="Train ResNets with and without the CSM regulariser.")
def csm() -> None:
    """ResNets with the CSM regulariser of Yao et al. (2021). It needs the extra torch."""
    if not find_spec("torch"):
        raise click.UsageError("dbn csm needs torch. Run: pip install 'dbn-toolkit[torch]'.")


@csm.command(cls=Command)
@click.argument("dataset")
@_many("--model", _parse_model, "preact18", "resnet or preact, with 18, 34 or 50 layers.")
@_many("--lambda", _parse_lambda, "0,1", "CSM's weights. Gains are over 0.")
@_many("--noise", str, "none", "Label noise in percent, as in none,sym-50,pair-45.")
@_many("--train-percent", _parse_share, "100", "Shares of the training images.")
@options.repeats(1)
@_training
@options.results()
@options.running(options.dry_run)
def run(dataset: str, noise: list[str], **arguments: Any) -> None:
    """Train ResNets on DATASET, a name, an .npz or a folder of images, with and without CSM.

    \b
    dbn csm run optdigits8 --width 0.25 --epochs 5
    dbn csm run cifar10 --model preact18 --lambda 0,1 --noise sym-50 --device cuda
    """
    from dbn.data.label_noise import Noise
    from dbn.study.tracks.csm.plans import crossed

    axes = take(arguments, ["model", "train_percent"])
    axes |= {"noise": [*dict.fromkeys(map(Noise.parse, noise))], "weight": arguments.pop("lambda")}
    _run_cells({None: crossed(dataset, **axes)}, **arguments)


@csm.command(cls=Command)
@click.argument(
    "tables",
    nargs=-1,
    required=True,
    type=Parsed("table", _parse_table, many=True),
    callback=options.flattened,
)
@options.repeats(5)
@_training
@options.results()
@options.running(options.dry_run)
def reproduce(tables: list[str], **arguments: Any) -> None:
    """Rerun TABLES (II to VI, figure-1 or all) of the paper, beside the published figures.

    \b
    dbn csm reproduce all --dry-run
    dbn csm reproduce VI --device cuda --out results/
    """
    from dbn.study.tracks.csm.plans import published_cells

    _run_cells(published_cells(tables), **arguments)


def _run_cells(tables: Any, jobs: int | None, style: str, **arguments: Any) -> None:
    from dbn.study.execution.study import cores, warn_of_no_effect
    from dbn.study.report.departures import departures
    from dbn.study.tracks.csm import plans

    from .running import raise_failures, run_and_show, show_plan

    names = ("repeats", "seed", "data_dir", "out", "scheduler", "dry_run")
    of_grid = {name: arguments.pop(name) for name in names}
    arguments["targets"] = arguments.pop("csm_targets")
    study = plans.plan_resnets(tables, given(arguments), **of_grid)
    is_on_gpu, scheduler = arguments["device"] == "cuda", of_grid["scheduler"]
    if is_on_gpu and jobs and not scheduler:
        warn_of_no_effect(["--jobs"], "one ResNet fills a GPU")
    n_at_once = 1 if is_on_gpu else max(1, cores(jobs) // (arguments["threads"] or 1))
    if not of_grid["dry_run"]:
        run_and_show(study, jobs if scheduler else n_at_once, scheduler, style)
        raise_failures(study)
        return
    plan, rates = [], dict[str, float]()
    for table, grid in study.grids().items():
        datasets = ", ".join(dict.fromkeys(run.dataset for run in grid.runs))
        plan.append((table, datasets, grid, plans.estimated_seconds(grid, n_at_once, rates)))
    notes = departures(study.grid.records)
    shortened = [f"SHORTENED or altered, unlike the paper: {'; '.join(notes)}."] if notes else []
    show_plan(plan, f"Work, {n_at_once} at a time", style, shortened)
