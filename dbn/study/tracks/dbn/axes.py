"""A grid's axes, which are the settings that differ between its runs, and its cells."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from dbn.study.record import RunRecord, Runs
from dbn.study.report.summaries import best_of, grouped
from dbn.study.store import View

Cell = tuple[str, str, Any, tuple[Any, ...]]  # row, layers, α, and all settings


def dbn_runs(records: Runs) -> list[RunRecord]:
    return [record for record in records if record.is_dbn]


def variant_of(run: RunRecord) -> tuple[Any, ...]:
    return tuple(run.settings.values())


def row_of(run: RunRecord) -> str:
    """The split code, and the number of pretrained layers where that is not the code's own."""
    is_implied = run.n_pretrained == run.split.pretrained_layers(len(run.layers))
    return run["split"] + f", {run.n_pretrained} pretrained" * (not is_implied)


def cell_of(record: RunRecord) -> Cell:
    return row_of(record), record["layers"], record.settings["alpha"], variant_of(record)


def axes_of(records: Runs) -> list[str]:
    """What differs only because the recipes do, as their layers may, is no axis of its own."""
    runs = list({variant_of(run): run for run in dbn_runs(records)}.values())
    chosen = {"recipe", *(key for run in runs for key in run.changed_keys)}
    by_recipe = grouped(runs, lambda run: run.get("recipe")).values()

    def varies(key: str, among: Runs) -> bool:
        return len({run.settings[key] for run in among}) > 1

    return [
        key
        for key in (runs[0].settings if runs else ())
        if (key in chosen and varies(key, runs)) or any(varies(key, part) for part in by_recipe)
    ]


def column_of(view: View) -> str:
    """Networks have long names, so they give the columns only if nothing else does.

    Label noise is a matter of the rows, and gives columns only if there is no more to compare.
    """
    if view.columns in (axes := axes_of(view.records)):
        return str(view.columns)
    if view.compare and axes == ["label_noise"]:
        return "label_noise"
    return next((key for key in axes if key not in ("layers", "label_noise")), "layers")


def best_cell(runs: Runs, metric: str) -> list[RunRecord]:
    """Of DBNs. It is empty if no cell is whole, and on a tie the first."""
    cells = grouped(runs, cell_of)
    return next((cells[key] for key in best_of(cells, metric)), [])


def title_of(key: str) -> str:
    return "α" if key == "alpha" else key.replace("_", " ")


def text_of(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)


def name_of(run: RunRecord, keys: Sequence[str]) -> str:
    return " ".join(
        run[key] if key == "layers" else f"{title_of(key)}={text_of(run.settings[key])}"
        for key in keys
    )


def cells_of(
    records: Runs, keys: Sequence[str] = (), whole: Runs = ()
) -> dict[str, dict[str, list[RunRecord]]]:
    """Group runs by row and column, in their own order. By default all axes name the columns.

    If the runs are part of a `whole` table, their rows are named as they are there.
    """
    runs, keys = dbn_runs(whole or records), keys or axes_of(records) or ["layers"]
    has_one_row_per_code = len({*map(row_of, runs)}) == len({run["split"] for run in runs})
    cells: dict[str, dict[str, list[RunRecord]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        column = name_of(record, keys) if record.is_dbn else record["model"]
        if not record.is_dbn and "label_noise" in keys:
            column += f" {name_of(record, ['label_noise'])}"
        cells[record["split"] if has_one_row_per_code else row_of(record)][column].append(record)
    return cells
