"""Accuracy tables as the paper has them: a row per split code, a column per swept value."""

import csv
import io
import json
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tabulate import tabulate

Record = Mapping[str, Any]

FORMATS = ("table", "markdown", "latex", "csv", "json")
_TABULATE_STYLES = {"table": "simple", "markdown": "pipe", "latex": "latex_booktabs"}
_LATEX_SYMBOLS = str.maketrans({"±": r"$\pm$", "α": r"$\alpha$", "×": r"$\times$"})


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    notes: list[str] = field(default_factory=list)
    align: str = "right"  # of all columns but the first

    def render(self, style: str) -> str:
        """CSV has no place for the caption and the notes."""
        if style == "csv":
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows([self.header, *self.rows])
            return text.getvalue().rstrip("\n")
        body = tabulate(
            self.rows,
            self.header,
            _TABULATE_STYLES[style],
            disable_numparse=True,
            colalign=["left", *[self.align] * (len(self.header) - 1)],
        )
        if style == "latex":
            comments = [f"% {line}" for line in (self.caption, *self.notes) if line]
            return "\n".join([*comments, body.translate(_LATEX_SYMBOLS)])
        return "\n\n".join(filter(None, [self.caption, body, *self.notes]))


def to_json(records: Iterable[Record]) -> str:
    return json.dumps(list(records), indent=1, allow_nan=False)


def cells_of(records: Sequence[Record]) -> dict[str, dict[str, list[Record]]]:
    """Group runs by row and column, in their own order. Columns are named for what varies."""
    varies = {key: len({record[key] for record in records}) > 1 for key in ("layers", "alpha")}
    cells: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        names = [record["layers"]] if varies["layers"] or not varies["alpha"] else []
        names += [f"α={record['alpha']}"] if varies["alpha"] else []
        cells[record["split"]][" ".join(names)].append(record)
    return cells


def accuracy_table(records: Sequence[Record]) -> Table:
    cells = cells_of(records)
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    rows = [[split, *(summarise(row[name]) for name in columns)] for split, row in cells.items()]
    return Table(["split", *columns], rows, _caption(records), _notes(records))


def summarise(runs: Sequence[Record]) -> str:
    """A cell with a failed run gets no mean: one of the survivors alone would flatter it."""
    if n_failed := sum(run["accuracy"] is None for run in runs):
        return f"failed ({n_failed} of {len(runs)})"
    percent = [100 * run["accuracy"] for run in runs]
    if len(percent) < 2:
        return "".join(f"{value:.2f}" for value in percent)
    return f"{statistics.mean(percent):.2f} ± {statistics.stdev(percent):.2f}"


def _caption(records: Sequence[Record]) -> str:
    first, n_seeds = records[0], len({record["seed"] for record in records})
    facts = [first["dataset"], f"recipe {first['recipe']}"]
    if len({record["alpha"] for record in records}) > 1:
        layers = {record["layers"] for record in records}
        facts += [f"layers {first['layers']}"] if len(layers) == 1 else []
    spread = f"mean ± standard deviation of {n_seeds} seeds" if n_seeds > 1 else "one seed"
    return f"Test accuracy (%): {', '.join(facts)}; {spread}"


def _notes(records: Sequence[Record]) -> list[str]:
    extra = {record["top_epochs"] for record in records}
    if len(extra) == 1:
        return []
    return [
        f"Runs with every layer pretrained have {max(extra)} more supervised epochs, "
        "on the output layer alone."
    ]
