"""A grid's axes, which are the settings that differ between its runs, and its cells."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from dbn.config.settings import SETTINGS
from dbn.study.report.departures import asked_value, changed_keys
from dbn.study.report.summaries import Runs, best_of, grouped
from dbn.study.run import Record
from dbn.study.store import View

KEYS = ("layers", *(setting.key for setting in SETTINGS.values()))

Cell = tuple[str, str, float, tuple[Any, ...]]  # row, layers, α, and all settings


def dbn_runs(records: Runs) -> list[Record]:
    return [record for record in records if record["model"] == "dbn"]


def value_of(run: Record, key: str) -> Any:
    """Early runs record only the top epochs that were run, which follow from the row."""
    return None if key == "top_epochs" and "asked" not in run else asked_value(run, key)


def variant_of(run: Record) -> tuple[Any, ...]:
    return tuple(value_of(run, key) for key in KEYS)


def row_of(record: Record) -> str:
    """The split code, and the number of pretrained layers where that is not the code's own."""
    split, n_pretrained = record["split"], record.get("pretrain_layers")
    if n_pretrained is None or not {"U", "L"} & set(split):
        return split
    implied = 1 if "L" in split else record["layers"].count("-") + 1
    return split if n_pretrained == implied else f"{split}, {n_pretrained} pretrained"


def cell_of(record: Record) -> Cell:
    return row_of(record), record["layers"], record["alpha"], variant_of(record)


def axes_of(records: Runs) -> list[str]:
    """What differs only because the recipes do is no axis of its own."""
    runs = list({variant_of(run): run for run in dbn_runs(records)}.values())
    chosen = {"layers", "recipe", *(key for run in runs for key in changed_keys(run))}
    by_recipe = grouped(runs, lambda run: run.get("recipe")).values()

    def varies(key: str, among: Runs) -> bool:
        return len({value_of(run, key) for run in among}) > 1

    return [
        key
        for key in KEYS
        if (key in chosen and varies(key, runs)) or any(varies(key, part) for part in by_recipe)
    ]


def column_of(view: View) -> str:
    """Networks have long names, so they give the columns only if nothing else does."""
    if view.columns in (axes := axes_of(view.records)):
        return str(view.columns)
    return next((key for key in axes if key != "layers"), "layers")


def best_cell(runs: Runs, metric: str) -> list[Record]:
    """Of DBNs. It is empty if no cell is whole, and on a tie the first."""
    cells = grouped(runs, cell_of)
    return next((cells[key] for key in best_of(cells, metric)), [])


def title_of(key: str) -> str:
    return "α" if key == "alpha" else key.replace("_", " ")


def text_of(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)


def name_of(run: Record, keys: Sequence[str]) -> str:
    return " ".join(
        run[key] if key == "layers" else f"{title_of(key)}={text_of(value_of(run, key))}"
        for key in keys
    )


def cells_of(
    records: Runs, keys: Sequence[str] = (), whole: Runs = ()
) -> dict[str, dict[str, list[Record]]]:
    """Group runs by row and column, in their own order. By default all axes name the columns.

    If the runs are part of a `whole` table, their rows are named as they are there.
    """
    runs, keys = dbn_runs(whole or records), keys or axes_of(records) or ["layers"]
    has_one_row_per_code = len({*map(row_of, runs)}) == len({run["split"] for run in runs})
    cells: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        column = name_of(record, keys) if record["model"] == "dbn" else record["model"]
        cells[record["split"] if has_one_row_per_code else row_of(record)][column].append(record)
    return cells
