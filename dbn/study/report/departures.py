"""What sets a run apart from a plain one of its recipe or protocol, in words."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from dbn.config.settings import SETTINGS
from dbn.study.run import Record

OF_THE_ROWS = {
    "dropped": "without {}",
    "categorical": "categorical {}",
    "group": "grouped by {}",
    "test_file": "tested on {}",
    "stratify": "stratified",
}


# Where `standard` and `semi` had other values in runs that record no method revision.
_FIRST_STANDARD = {"alpha": 0.1, "weight_decay": 0.0002, "batch_size": 20, "cd_epochs": 50}
_FIRST_STANDARD |= {"persistent": False}
_FIRST_RECIPES = {"standard": _FIRST_STANDARD | {"epochs": 200}, "semi": _FIRST_STANDARD}


def asked_value(run: Record, key: str) -> Any:
    """A setting as it was asked for. What came of it may differ between the rows of one grid."""
    return run.get("asked", {}).get(key, run.get(key))


def departures(runs: Iterable[Record], without: Collection[str] = ()) -> list[str]:
    """α is not among them, since it names a cell."""
    return list(dict.fromkeys(text for run in runs for text in _of_one(run, {"alpha", *without})))


def changed_keys(run: Record) -> Iterator[str]:
    """The settings that are not the recipe's."""
    if not (recipe := run.get("recipe")):
        return
    is_all_pretrained = run.get("pretrain_layers") == run["layers"].count("-") + 1
    earlier = {} if "method_revision" in run else _FIRST_RECIPES.get(recipe, {})
    for setting in SETTINGS.values():
        key, usual = setting.key, earlier.get(setting.key, setting.values[recipe])
        is_idle = key == "recipe" or (key == "top_epochs" and not is_all_pretrained)
        if key in run and asked_value(run, key) != usual and not is_idle:
            yield key


def _of_one(run: Record, without: Collection[str]) -> Iterator[str]:
    yield from run.get("departures", ())  # a ResNet's are stored, since they need its data
    for key in changed_keys(run):
        if key not in without:
            name, value = key.replace("_", " "), asked_value(run, key)
            yield name if value is True else f"no {name}" if value is False else f"{name} {value}"
    for name, words in OF_THE_ROWS.items():
        if value := run.get(name):
            yield words.format(" + ".join(value) if isinstance(value, list) else value)
