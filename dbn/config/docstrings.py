"""The settings' entries in the estimators' docstrings, written from their declarations."""

import inspect
import textwrap
from typing import Any, TypeVar

from .settings import SETTINGS

Kind = TypeVar("Kind", bound=type)

_OF_EVERY_ESTIMATOR = {
    "random_state": (
        "int, RandomState or None",
        "The same integer gives the same model, whatever `n_threads` is.",
    ),
    "device": ('{"cpu", "cuda"}', "Where it trains and predicts."),
    "n_threads": ("int or None", "The most threads to use. None is one for each core."),
    "pretrained": (
        "DBN or None",
        "A fitted stack whose scaling and layers are taken instead of trained. Wrap it in "
        "`sklearn.frozen.FrozenEstimator` to keep it through `clone`.",
    ),
    "image_shape": (
        "tuple of int or None",
        "For convolutions: a signal's (length,), an image's (height, width), or that with the "
        "channels first or last. Signals of several channels are (channels, 1, length). None is "
        "the shape of `X` if that is an array of images, and otherwise a square.",
    ),
    "pretrain_layers": ("int or None", "Pretrain only this many layers, from the input up."),
    "unlabeled": (
        "object",
        "The value in `y` that marks a row without a label, such as -1 or NaN. Such rows pretrain, "
        "and in self-training they get targets of their own.",
    ),
}
_OF_TABLES = """\
n_components : int, default=192
    Hidden units.
categorical : sequence of column names, default=()
    Columns whose numbers are categories, or whose text is although it seldom recurs.
drop : sequence of column names, default=()
    Columns to leave out.
missing : sequence of numbers or texts, default=()
    Codes that stand for a missing value in any column, such as -99 or "NA".
rules : bool, default=True
    Whether to learn what all training rows keep, such as a sum, and to keep it.
n_bins : int, default=16
    Quantiles that a column of numbers is cut at. Its tails and point masses get bins besides.
n_updates : int or "auto", default="auto"
    Steps of Adam. "auto" is 40 √rows, from 300 to 15,000.
learning_rate : float, default=0.02
    Adam's first rate, which falls to zero.
l2 : float, default=1.5
    Training adds l2/2 · Σ w² to the loss summed over the rows, and less below 13 columns."""


def documented(kind: Kind) -> Kind:
    """Replace {settings} by an entry for each argument that the docstring has none for."""
    text, entries = inspect.cleandoc(kind.__doc__ or "").replace("{table}", _OF_TABLES), []
    for name, parameter in inspect.signature(kind).parameters.items():
        if f"\n{name} :" not in text and text:
            entries.append(_entry(name, parameter.default))
    kind.__doc__ = text.replace("{settings}", "\n".join(entries))
    return kind


def _entry(name: str, default: Any) -> str:
    if setting := SETTINGS.get(name):
        type_name, text = setting.rule.type_name, setting.help
        if default is None and setting.values["standard"] is not None:
            text += f" None is the recipe's: {setting.describe_values()}."
    else:
        type_name, text = _OF_EVERY_ESTIMATOR[name]
    shown = f'"{default}"' if isinstance(default, str) else default
    body = textwrap.fill(text, 92, initial_indent="    ", subsequent_indent="    ")
    return f"{name} : {type_name}, default={shown}\n{body}"
