"""Reading a sweep's options, each of which is one value or a list."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from typing import Any

from dbn.config import rules
from dbn.config.recipes import check_values
from dbn.config.settings import SETTINGS, setting_named
from dbn.data.opening import FILE_OPTIONS
from dbn.errors import InputError

from .splits import SplitCode

_WIDTH = 100  # of each layer in a sweep of depths
_OWN_OPTIONS = ("layers", "repeats", "folds", "baselines", "metric")


def settings_in(options: dict[str, Any]) -> dict[str, list[Any]]:
    """Each given setting's values, as the types that a flag gives, so that ids agree."""
    axes: dict[str, list[Any]] = {}
    for given, values in options.items():
        if not (setting := setting_named(given)):
            likely = (
                ["seed"]
                if given == "random_state"
                else get_close_matches(given, [*SETTINGS, *FILE_OPTIONS, *_OWN_OPTIONS], 1)
            )
            raise InputError(
                f"{given!r} is not an option." + "".join(f" Is it {n}?" for n in likely)
            )
        if setting.name in axes:
            raise InputError(f"{setting.name} is given twice, once as {given}.")
        axes[setting.name] = []
        for value in listed(given, values):
            if given == "balanced" or (value is False and setting.name == "class_weight"):
                value = "balanced" if value else None
            if isinstance(value, str) and "," in value:
                raise InputError(f"Give {given} a list of values, not the text {value!r}.")
            if isinstance(value, dict):
                raise InputError('A sweep weighs classes only as "balanced", or not at all (None).')
            if value is not None:
                check_values({setting.name: value})
                value = (
                    bool(value)
                    if value in (True, False) and setting.rule.switch
                    else setting.rule.parse(str(value))
                )
            axes[setting.name].append(value)
    return {name: list(dict.fromkeys(values)) for name, values in axes.items()}


def networks_in(layers: Any, depth: Any, width: int | None) -> list[tuple[int, ...] | None]:
    if depth is not None and layers is not None:
        raise InputError("Give either --layers or --depth, as in --depth 1-6 --width 100.")
    if depth is not None:
        depths = [checked("depth", n, 1) for n in listed("depth", depth)]
        layers = [(width or _WIDTH,) * min(n, rules.MOST_LAYERS + 1) for n in depths]
    elif width:
        raise InputError("--width goes with --depth, as in --depth 1-6 --width 100.")
    if layers is None:
        return [None]
    are_sizes = not isinstance(layers, str) and all(
        isinstance(n, Integral) for n in listed("layers", layers)
    )
    if are_sizes and isinstance(layers, list) and len(layers) > 1:
        raise InputError(
            f"layers={layers} may be one network or several. Write {tuple(layers)} for one, or "
            f"{[(size,) for size in layers]} to compare them."
        )
    return list(
        dict.fromkeys(map(rules.parse_layers, [layers] if are_sizes else listed("layers", layers)))
    )


def splits_in(codes: Any, labels: Any, has_test_set: bool, has_folds: bool) -> list[SplitCode]:
    codes = listed("split", codes or ("S100-U100" if has_test_set or has_folds else "S75-U75-T25"))
    counts = [n and checked("labels", n, 1) for n in listed("labels", labels)]
    parts = [part for code in codes for part in str(code).split(",")]
    return list(
        dict.fromkeys(SplitCode.parse(p, has_test_set, n, has_folds) for n in counts for p in parts)
    )


def listed(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | dict) or not isinstance(values, Iterable):
        return [values]
    if not (result := list(values)):
        raise InputError(f"{name} is empty. Give at least one value.")
    return result


def checked(name: str, value: Any, least: int) -> int:
    rules.whole(least, least + 1).check(name, value)
    return int(value)
