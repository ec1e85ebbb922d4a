"""dbn run, sweep, reproduce, diagnose, report and datasets

The library is imported only once a command runs, so that --help is quick.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from dbn.config.rules import parse_layers
from dbn.config.settings import SETTINGS

from . import file_options, options
from .command import invocation
from .messages import tell
from .options import Parsed, section, take
from .setting_flags import TrainingCommand, setting_flags

_TABLES = [str(number) for number in range(1, 8)]
_OF_A_DATA_SET = ["name", "rows", "features", "classes", "source", "title", "credit"]


def _parse_table(text: str) -> tuple[int, ...]:
    if text.lower() not in (*_TABLES, "all"):
        raise ValueError(f"The paper has no table {text!r}. Give a number from 1 to 7, or all.")
    return tuple(map(int, _TABLES)) if text.lower() == "all" else (int(text),)


def _request(networks: Callable[[Any], Any], *shown: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The fields of a `Request`."""
    pretrain_layers = click.option(
        "--pretrain-layers",
        type=Parsed("counts", options.parse_pretrained, many=True),
        help="Layers to pretrain; all,0 shows what pretraining gains. It is for codes with U or L.",
    )
    return options.bundle(
        click.argument("dataset"),
        section(
            "Rows",
            options.splits,
            options.group,
            options.order,
            options.stratify,
            options.label_noise,
        ),
        section("Series", options.windows),
        section("A file's columns", file_options.file_columns),
        section("Network", networks, pretrain_layers),
        options.results(options.repeats(1), options.baselines, options.metric, *shown),
        options.running(options.dry_run),
    )


def _parse_width(text: str) -> int | str:
    return text.lower() if text.lower().startswith("c") else options.parse_count(text)


_networks = options.bundle(
    click.option(
        "--layers",
        type=Parsed("networks", parse_layers, many=True),
        help="Networks' hidden layers, as in 60,60-45,60-45-30.",
    ),
    click.option(
        "--depth",
        type=Parsed("depths", options.parse_depths, many=True),
        callback=options.flattened,
        help="Numbers of hidden layers, as in 1-6 or 1,2,4.",
    ),
    click.option(
        "--width",
        type=Parsed("width", _parse_width),
        help="Units in each of those layers, 100 by default; or filters, as in c64.",
    ),
)

_layout = options.bundle(
    click.option(
        "--columns",
        metavar="SETTING",
        help="The swept setting that gives the columns. The others give groups of rows.",
    ),
    click.option("--compare/--no-compare", help="Compare each column with the first, by seed."),
)


@click.command(cls=TrainingCommand)
@_request(options.layers)
@setting_flags()
def run(**arguments: Any) -> None:
    """Train and test one network on DATASET, a name or a file.

    \b
    dbn run mnist10k --labels 100,300 --layers 500 --pretrain-layers all,0 --repeats 5
    dbn run train.csv --target species --folds 10 --baselines logistic,forest
    dbn run load.csv --target mw --window 48 --horizon 12
    """
    _run_request(**arguments)


@click.command(cls=TrainingCommand)
@_request(_networks, _layout)
@setting_flags(many=True)
def sweep(**arguments: Any) -> None:
    """Compare networks, or values of any settings, on DATASET.

    Give a setting a list, and a switch yes,no. The first list gives the columns.

    \b
    dbn sweep penbased --split S08-U75-T25 --alpha 0.05,0.1,0.2 --depth 1-3
    dbn sweep penbased --momentum 0,0.5,0.9 --centred no,yes --repeats 5 --compare
    """
    has_list = any(len(arguments[name] or ()) > 1 for name in (*SETTINGS, "window", "label_noise"))
    if not (has_list or arguments["depth"] or arguments["layers"] or arguments["learning_rate"]):
        raise click.UsageError(
            "Nothing to sweep. Give a list, such as --momentum 0,0.5 or --layers 60,60-45 or "
            "--depth 1-6."
        )
    _run_request(**arguments)


def _run_request(dataset: str, style: str, **arguments: Any) -> None:
    from dbn.study.planning.request import Request
    from dbn.study.planning.sweeps import plan_sweep

    from .running import run_or_plan

    run_or_plan(plan_sweep(Request.of(dataset, **arguments)), style, arguments)


@click.command(cls=TrainingCommand, short_help="Rerun the tables of Rusiecki & Kordos (2015).")
@click.argument(
    "tables", nargs=-1, required=True, type=Parsed("table", _parse_table, many=True),
    callback=options.flattened,
)  # fmt: skip
@section("Rows", options.stratify)
@options.results(options.repeats(5), options.baselines)
@options.running(options.dry_run)
@setting_flags(without=["learning_rate"])
def reproduce(tables: list[int], style: str, **arguments: Any) -> None:
    """Rerun TABLES (1 to 7, or all) of Rusiecki & Kordos (2015), beside the published figures.

    The recipe is paper by default.

    \b
    dbn reproduce all --dry-run
    dbn reproduce 2 --out results/
    """
    from dbn.study.execution.study import check_device
    from dbn.study.tracks.dbn.reproduction import plan_reproduction

    from .running import run_or_plan

    settings = take(arguments, SETTINGS)
    where = {name: arguments.pop(name) for name in ("jobs", "scheduler")}
    check_device(arguments["device"], None if arguments["dry_run"] else where["scheduler"])
    run_or_plan(plan_reproduction(tables, settings, **arguments), style, arguments | where)


@click.command(cls=TrainingCommand, short_help="Measure residuals, movement and stability.")
@click.argument("dataset")
@section(
    "Rows",
    click.option(
        "--labels",
        type=Parsed("counts", options.parse_count, many=True),
        default="50,200,800",
        help="Numbers of labelled rows; 50,200,800 by default.",
    ),
    click.option("--split", default="U75-T25", help="The U and T rows; U75-T25 by default."),
    options.group,
    options.order,
)
@section("A file's columns", file_options.file_columns)
@section("Network", options.layers)
@options.results(options.repeats(1))
@options.running()
@setting_flags(without=["self_training"])
def diagnose(
    dataset: str, data_dir: Path | None, jobs: int | None, scheduler: str | None, style: str,
    **arguments: Any,
) -> None:  # fmt: skip
    """Measure what the theory of Yao et al. (2021) rests on, with and without pretraining.

    It shows reconstruction residuals, how far the layers move, the Tikhonov matrix's spectrum and
    stability, against the number of labels. With --out it also draws them. --output-penalty is
    0.001 by default.

    \b
    dbn diagnose penbased --layers 100-50 --repeats 3 --out diagnosis/
    """
    from dbn.data.opening import FILE_OPTIONS, open_data
    from dbn.study.execution.study import check_device, warn_of_idle_data_dir
    from dbn.study.planning.idle import warn_of_idle_settings
    from dbn.study.report.output import stored_views
    from dbn.study.tracks.diagnosis.runs import plan_diagnosis

    from .output import show_report
    from .running import raise_failures, run_and_show

    check_device(arguments["device"], scheduler)
    warn_of_idle_data_dir(data_dir, [dataset])
    data = open_data(dataset, None, data_dir, take(arguments, FILE_OPTIONS))
    study = plan_diagnosis(data, settings := take(arguments, SETTINGS), **arguments)
    warn_of_idle_settings(settings, study.grid.runs)
    run_and_show(study, jobs, scheduler, style)
    if study.store:
        show_report(study.store, stored_views(study.store))
    else:
        tell("For plots, add --out diagnosis/.")
    raise_failures(study)


@click.command(short_help="Print a result folder's tables, and write its report.")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.metric
@_layout
@options.output_format
@click.option("--pdf", is_flag=True, help="Also draw each figure as PDFs for a paper.")
def report(
    folder: Path, metric: str | None, columns: str | None, compare: bool, style: str, pdf: bool
) -> None:
    """Print the tables in FOLDER, and write report.html and figures/ there.

    Grids that differ only in settings become one table.
    """
    from dbn.study.report.output import stored_views
    from dbn.study.store import Store
    from dbn.study.tracks.dbn.axes import axes_of

    from .output import show, show_report

    store = Store(folder)
    views = stored_views(store, metric, None, compare)
    axes = {key for view in views if view.track == "dbn" for key in axes_of(view.records)}
    if columns:
        from dbn.study.planning.sweeps import column_key

        views = stored_views(store, metric, columns := column_key(columns, axes), compare)
    if (columns and columns not in axes) or (compare and not axes):
        raise click.UsageError(
            f"No table in {folder} has several values of {columns or 'a setting'}. Grids join "
            "only if they have the same data, split codes and seeds."
        )
    show(views, style)
    if metric or columns or compare or any(view.commands[1:] for view in views):
        line = invocation().line()
        views = [v._replace(commands=(*v.commands, line)) if v.commands else v for v in views]
    show_report(store, views, pdf)
    store.warn_of_damage()


@click.command()
@options.output_format
def datasets(style: str) -> None:
    """List the named data sets, with their credits."""
    from dbn.data.named.catalogue import catalogue
    from dbn.study.report.rendering import Table, to_json

    entries = [{key: getattr(e, key) for key in _OF_A_DATA_SET} for e in catalogue().values()]
    if style == "json":
        click.echo(to_json(entries))
    else:
        rows = [list(map(str, entry.values())) for entry in entries]
        click.echo(Table(_OF_A_DATA_SET, rows, align="left").render(style))


COMMANDS = (run, sweep, reproduce, diagnose, report, datasets)
