"""What sets a run apart from a plain one of its recipe or protocol, in words."""

from collections.abc import Iterable, Iterator

from ..models.recipes import PLAIN_CD, RECIPES
from .runs import Record

_OF_THE_ROWS = {
    "dropped": "without {}",
    "categorical": "categorical {}",
    "group": "grouped by {}",
    "test_file": "tested on {}",
    "stratify": "stratified",
}


def departures(runs: Iterable[Record]) -> list[str]:
    """α is not among them, since it names a cell."""
    return list(dict.fromkeys(text for run in runs for text in _of_one(run)))


def _of_one(run: Record) -> Iterator[str]:
    yield from run.get("departures", ())  # a ResNet's are stored, since they need its data
    if run.get("recipe"):
        usual = {**vars(RECIPES[run["recipe"]]), **PLAIN_CD}
        if run.get("pretrain_layers") != run["layers"].count("-") + 1:
            del usual["top_epochs"]  # such a run has no phase on the output layer
        for name, value in usual.items():
            if run.get(name, value) != value:
                yield name if run[name] is True else f"{name.replace('_', ' ')} {run[name]}"
    for name, words in _OF_THE_ROWS.items():
        if value := run.get(name):
            yield words.format(" + ".join(value) if isinstance(value, list) else value)
