"""Options and their value types, shared between commands."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

MOST_LAYERS = 100
MOST_RUNS = 100_000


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


def parse_layers(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[0-9]+([-–][0-9]+)*", text):
        hint = " To compare networks, use dbn sweep." if "," in text else ""
        raise ValueError(f"{text!r} is not layer sizes joined by hyphens, as in 60-45-30.{hint}")
    layers = tuple(map(int, re.split("[-–]", text)))
    if 0 in layers:
        raise ValueError(f"{text!r} has a layer of size 0. Each needs a unit, as in 60-45-30.")
    if len(layers) > MOST_LAYERS:
        raise ValueError(f"A network has at most {MOST_LAYERS} hidden layers.")
    return layers


def parse_depths(text: str) -> range:
    if match := re.fullmatch(r"([0-9]+)(?:[-–]([0-9]+))?", text):
        first, last = int(match[1]), int(match[2] or match[1])
        if 1 <= first <= last <= MOST_LAYERS:
            return range(first, last + 1)
    raise ValueError(f"{text!r} is not a depth from 1 to {MOST_LAYERS}, or a range such as 1-6.")


def parse_alpha(text: str) -> float:
    try:
        alpha = float(text)
    except ValueError:
        alpha = 0
    if not 0 < alpha < float("inf"):
        raise ValueError(f"α must be a number above 0, such as 0.1; got {text!r}.")
    return alpha


def parse_count(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]*", text):
        raise ValueError(f"{text!r} is not a number of rows, such as 100 or 1000.")
    return int(text)


def parse_pretrained(text: str) -> int | None:
    if not re.fullmatch("[0-9]+|all", text.lower()):
        raise ValueError(f"{text!r} is not a number of layers or all, as in 1 or all,0.")
    return int(text) if text.isdigit() else None


def parse_metric(text: str) -> str:
    from dbn.study.metrics import METRICS

    name = text.lower().replace("-", "_")
    name = {"f1": "macro_f1", "f1_macro": "macro_f1", "balanced": "balanced_accuracy"}.get(
        name, name
    )
    if name not in METRICS:
        raise ValueError(f"Unknown metric {text!r}. Use one of: {', '.join(METRICS)}.")
    return name


def check_run_count(n_runs: int) -> None:
    if n_runs > MOST_RUNS:
        raise click.UsageError(
            f"That is {n_runs:,} runs, and the limit is {MOST_RUNS:,}. Use fewer --repeats."
        )


def check_device(device: str, scheduler: str | None = None) -> None:
    """Before anything slow is read. On a cluster, only the workers need a GPU."""
    if device != "cpu" and not scheduler:
        from dbn.backends import get_backend

        get_backend(device)


def bundle(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def count(
    name: str, least: int, help: str, most: int | None = None, **more: Any
) -> Callable[[Any], Any]:
    kind = click.IntRange(least, most)
    return click.option(name, type=kind, metavar="N", help=help, show_default=True, **more)


def choice(name: str, values: list[str], help: str, **more: Any) -> Callable[[Any], Any]:
    kind = click.Choice(values, case_sensitive=False)
    return click.option(name, type=kind, help=help, show_default=True, **more)


output_format = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "markdown", "latex", "csv", "json"], case_sensitive=False),
    default="table",
    show_default=True,
    help="json has one object per run.",
)

metric = click.option(
    "--metric",
    type=Parsed("name", parse_metric),
    help="accuracy, balanced-accuracy or macro-f1; for regression r2 or rmse.",
)

splits = bundle(
    click.option(
        "--split",
        "codes",
        type=Parsed("codes", str, many=True),
        help="Split codes, one per row; S75-U75-T25 by default. Percentages of the data: S has "
        "labels, U pretrains every layer (L only the first), T tests.",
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
)

# Named as the arguments of DBNClassifier, which checks them.
training = bundle(
    count("--cd-epochs", 0, "Pretraining epochs for each layer."),
    count("--top-epochs", 0, "Epochs on the output layer alone, after full pretraining."),
    count("--epochs", 0, "Epochs on the whole network."),
    choice(
        "--visible-units", ["auto", "bernoulli", "gaussian"], "The first layer's kind of input."
    ),
    count("--cd-steps", 1, "The k of CD-k."),
    click.option("--persistent", is_flag=True, default=None, help="Use persistent CD."),
    count("--batch-size", 1, "Rows in a CD mini-batch."),
    click.option("--momentum", type=float, help="CD momentum."),
    click.option("--weight-decay", type=float, help="CD weight decay."),
    click.option("--unit-noise", "noise", type=float, help="Deviation of R in equation 1."),
    click.option("--steepness", type=float, help="A in equation 1."),
    click.option("--l2", type=float, help="Weight penalty in fine-tuning."),
    choice("--optimizer", ["rprop", "sgd", "adam"], "For fine-tuning; sgd has momentum."),
    click.option("--fine-tuning-rate", type=float, help="The learning rate of sgd and adam."),
    choice("--pretrain", ["rbm", "autoencoder"], "The kind of layer that pretrains."),
    click.option("--corruption", type=float, help="Share of inputs that an autoencoder loses."),
    click.option("--csm", type=float, metavar="λ", help="Weight of the CSM regulariser."),
    click.option("--output-penalty", type=float, metavar="λ", help="Of λ‖v‖², on the last layer."),
    click.option("--radius", type=float, help="How far fine-tuning may move a hidden layer."),
)

machine = bundle(
    count("--jobs", 1, "Cores, or runs side by side on a GPU. It changes no result."),
    click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", show_default=True),
)

seed_and_machine = bundle(count("--seed", 0, "The random seed.", default=0), machine)

data_dir = click.option(
    "--data-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with the data set's original files, or set DBN_DATA_DIR.",
)

grid = bundle(
    seed_and_machine,
    data_dir,
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        help="Store each run in this folder, and reuse the runs that are there.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    click.option(
        "--traceback",
        is_flag=True,
        expose_value=False,
        callback=lambda context, _, value: context.meta.update(traceback=value),
        help="Show where a run failed.",
    ),
    output_format,
)

execution = bundle(
    click.option("--stratify", is_flag=True, help="Keep the class shares in S, U and T."),
    click.option("--baselines", is_flag=True, help="Add SVC, MLP and label spreading."),
    grid,
)


def recipe(default: str) -> Callable[[Any], Any]:
    return click.option(
        "--recipe",
        type=click.Choice(["standard", "semi", "paper"], case_sensitive=False),
        default=default,
        show_default=True,
        help="Supplies every training setting that is not given.",
    )
