"""Options and their value types, shared between commands."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from dbn.config.rules import MOST_LAYERS, parse_layers


class Parsed(click.ParamType):
    """A value that `parse` reads, or with `many` a comma-separated list of distinct ones."""

    def __init__(self, name: str, parse: Callable[[str], Any], many: bool = False) -> None:
        self.name, self.parse, self.many = name, parse, many

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not isinstance(value, str):
            return value
        try:
            if self.many:
                return list(dict.fromkeys(self.parse(item.strip()) for item in value.split(",")))
            return self.parse(value.strip())
        except ValueError as error:
            self.fail(str(error), param, ctx)


def parse_depths(text: str) -> range:
    if match := re.fullmatch(r"([0-9]+)(?:[-–]([0-9]+))?", text):
        first, last = int(match[1]), int(match[2] or match[1])
        if 1 <= first <= last <= MOST_LAYERS:
            return range(first, last + 1)
    raise ValueError(f"{text!r} is not a depth from 1 to {MOST_LAYERS}, or a range such as 1-6.")


def parse_count(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]*", text):
        raise ValueError(f"{text!r} is not a number of rows, such as 100 or 1000.")
    return int(text)


def parse_pretrained(text: str) -> int | str:
    if not re.fullmatch("[0-9]+|all", text.lower()):
        raise ValueError(f"{text!r} is not a number of layers or all, as in 1 or all,0.")
    return int(text) if text.isdigit() else "all"


def given(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def take(arguments: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Move these out of a command's arguments, and return those that were given."""
    return given({name: arguments.pop(name, None) for name in names})


def flattened(ctx: click.Context, param: click.Parameter, value: Any) -> list[Any] | None:
    """A callback, for lists whose items may each stand for several, as 1-3 and all do."""

    def items(part: Any) -> list[Any]:
        is_several = isinstance(part, list | tuple | range)
        return [item for inner in part for item in items(inner)] if is_several else [part]

    return list(dict.fromkeys(items(value))) if value else None


def _baselines(ctx: click.Context, param: click.Parameter, text: str | None) -> list[str] | None:
    """Checked at once, since a bare --baselines may have taken the data set for a name."""
    if text is None:
        return None
    from dbn.study.tracks.dbn.baseline_models import baseline_names

    return baseline_names(text)


def _named_folder(ctx: click.Context, param: click.Parameter, name: str | None) -> Path | None:
    if name == "":  # as from a shell variable that is not set
        raise click.BadParameter("It is empty. Name a folder, such as results/.")
    return None if name is None else Path(name)


def bundle(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def section(heading: str, *options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A bundle that --help lists under a heading."""

    def apply(function: Any) -> Any:
        n_others = len(getattr(function, "__click_params__", ()))
        for option in bundle(*options)(function).__click_params__[n_others:]:
            option.heading = heading
        return function

    return apply


def count(
    name: str, least: int, help: str, most: int | None = None, **more: Any
) -> Callable[[Any], Any]:
    kind = click.IntRange(least, most)
    return click.option(name, type=kind, metavar="N", help=help, show_default=True, **more)


def choice(name: str, values: list[str], help: str, *key: str, **more: Any) -> Callable[[Any], Any]:
    kind = click.Choice(values, case_sensitive=False)
    return click.option(name, *key, type=kind, help=help, show_default=True, **more)


def _style(ctx: click.Context, param: click.Parameter, style: str) -> str:
    if not ctx.meta.get("float"):
        return style
    if style not in ("latex", "table"):
        raise click.UsageError(f"--float is for LaTeX. Leave out --format {style}, or --float.")
    return "float"


def _noted(ctx: click.Context, param: click.Parameter, value: bool) -> None:
    ctx.meta[param.name or ""] = value


output_format = bundle(
    choice(
        "--format",
        ["table", "markdown", "latex", "csv", "json"],
        "How to print the results. json has one object per run.",
        "style",
        default="table",
        callback=_style,
    ),
    click.option(
        "--float/--no-float",
        is_eager=True,
        expose_value=False,
        callback=_noted,
        help="LaTeX in a table environment, with a caption and a label.",
    ),
)

metric = click.option(
    "--metric",
    metavar="NAME",
    help="The score to show, such as auc or rmse. For classes accuracy, balanced-accuracy, "
    "macro-f1, auc, average-precision or log-loss; for a regression r2, rmse or mae.",
)

group = click.option("--group", metavar="COLUMN", help="Keep each group on one side of a split.")

order = bundle(
    click.option(
        "--time",
        metavar="COLUMN",
        help="The dates or numbers that order the rows; found out by default. Later rows test.",
    ),
    click.option(
        "--shuffle",
        is_flag=True,
        default=None,
        help="Hold out random rows even of ordered ones, which flatters.",
    ),
)

windows = bundle(
    click.option(
        "--window",
        type=Parsed("steps", parse_count, many=True),
        help="Predict from so many steps of a series. A list compares them.",
    ),
    count("--horizon", 1, "Forecast the target so many steps past the window."),
    count("--stride", 1, "Learn from a window every so many steps."),
    click.option(
        "--spectrum", is_flag=True, default=None, help="Take the log spectrum of each window."
    ),
    click.option(
        "--summary/--no-summary",
        default=None,
        help="Take a window's mean, slope and last value in place of its steps; by default where "
        "the columns drift slowly under noise.",
    ),
)

splits = bundle(
    click.option(
        "--split",
        type=Parsed("codes", str, many=True),
        help="Percentages of the data that have labels (S), pretrain (U) and test (T); "
        "S75-U75-T25 by default. Each code is a row of the table. L in place of U pretrains only "
        "the first layer.",
    ),
    click.option(
        "--labels",
        type=Parsed("counts", parse_count, many=True),
        help="Numbers of labelled rows, in place of each code's S.",
    ),
    click.option(
        "--test",
        metavar="official|FILE",
        help="Test on the data set's own test set, or on a file. The codes then have no T.",
    ),
    count(
        "--folds",
        2,
        "Cross-validate: stratified, by --group or forward in time. The codes then have no T.",
    ),
)

label_noise = click.option(
    "--noise",
    "label_noise",
    type=Parsed("kinds", str, many=True),
    help="Wrong labels, as in none,sym-50,pair-45. The numbers are percentages: sym gives such a "
    "label any other class, and pair the next one. Test labels stay clean.",
)

layers = click.option(
    "--layers",
    type=Parsed("sizes", parse_layers),
    help="Hidden layer sizes, as in 60-45-30 or c32-c128.",
)

dry_run = click.option("--dry-run", is_flag=True, help="List the work and estimate its time.")

machine = bundle(
    count("--jobs", 1, "Cores, or runs side by side on a GPU. It changes no result."),
    click.option(
        "--device",
        type=click.Choice(["cpu", "cuda"]),
        default="cpu",
        show_default=True,
        help="Where to compute.",
    ),
)

seed_and_machine = bundle(count("--seed", 0, "The random seed.", default=0), machine)

data_dir = click.option(
    "--data-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with the data set's original files, or set DBN_DATA_DIR.",
)


def repeats(default: int) -> Callable[[Any], Any]:
    return count("--repeats", 1, "Runs per cell, of which a verdict takes 5.", default=default)


stratify = click.option("--stratify/--no-stratify", help="Keep the class shares in S, U and T.")

baselines = click.option(
    "--baselines",
    is_flag=False,
    flag_value="default",
    metavar="[NAMES]",
    callback=_baselines,
    help="Compare with scikit-learn's models. Alone it is svc, mlp and spreading. It also takes a "
    "list of those and logistic, forest and boosting, or all. A forecast has persistence.",
)


def results(*more: Callable[[Any], Any]) -> Callable[[Any], Any]:
    out = click.option(
        "--out",
        type=click.Path(file_okay=False),
        callback=_named_folder,
        help="Store each run in this folder, and reuse the runs that are there.",
    )
    return section("Results", out, *more, output_format)


def running(*more: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return section(
        "Running",
        *more,
        seed_and_machine,
        data_dir,
        click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
        click.option(
            "--traceback",
            is_flag=True,
            expose_value=False,
            callback=_noted,
            help="Show where a run failed.",
        ),
    )
