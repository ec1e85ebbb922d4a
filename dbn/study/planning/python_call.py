"""A call of `dbn.sweep` as the command that does the same, for a result folder to record."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from dbn.config.settings import setting_named

from .invocation import Invocation


def invocation_of(dataset: Any, options: Mapping[str, Any]) -> Invocation | None:
    """None if no command can say it, as of a table in memory."""
    if not all(isinstance(s, str | os.PathLike | None) for s in (dataset, options.get("test"))):
        return None
    lists = {name: _listed(value) for name, value in options.items() if value is not None}
    if not all(_can_be_typed(name, value) for name, values in lists.items() for value in values):
        return None
    flags: dict[str, Any] = {"dataset": str(dataset)}
    flags |= (_flag(name, values) for name, values in lists.items() if values)
    has_list = any(isinstance(v, list) and setting_named(key) for key, v in flags.items())
    if has_list or flags.keys() & {"layers", "depth"}:
        return Invocation("sweep", flags)
    return Invocation("run", {key: value for key, value in flags.items() if key != "compare"})


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)


def _can_be_typed(name: str, value: Any) -> bool:
    """A flag has no word for a switch's auto, or for the recipe's value within a list."""
    if not (setting := setting_named(name)):
        return True
    if value is None:
        return setting.values["standard"] is None
    return not (setting.rule.switch and value == "auto")


def _flag(name: str, values: list[Any]) -> tuple[str, Any]:
    setting = setting_named(name)
    if name == "is_regression":
        return "regression" if values[0] else "classification", True
    if name == "baselines" and values in ([True], [False]):
        return name, "default" if any(values) else "none"
    if name in ("stratify", "compare", "has_header") or (setting and setting.rule.switch):
        values = [bool(item) for item in values]
    elif name == "layers":
        are_sizes = not any(isinstance(item, Iterable) for item in values)
        networks = [values] if are_sizes else values
        values = [n if isinstance(n, str) else "-".join(map(str, n)) for n in networks]
    else:
        unset = "all" if name == "pretrain_layers" else "none"
        values = [unset if item is None else str(item) for item in values]
    key = setting.flag[2:] if setting else name.removeprefix("has_").replace("_", "-")
    return key, values[0] if len(values) == 1 else values
