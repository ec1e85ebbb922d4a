"""The seven tables of Rusiecki & Kordos (2015)."""

import csv
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from .splits import SplitCode

# docs/reproduction.md gives the grounds for each. They are shown, but left out of the means.
_DOUBTFUL_ROWS = {
    1: {"S03-U25-T25"},
    2: {"S03-U25-T25", "S03-L25-T25"},
    3: {"S03-U25-T25"},
    4: {"S03-U25-T25"},
    5: {"S75-T25", "S25-T25", "S08-T25", "S03-T25", "S03-U75-T25"},
    6: set(),
    7: {"S03-U25-T25"},
}
_DOUBTFUL_CELLS = {(6, "S03-U75-T25", "1000-700-500-200")}


class PaperCell(NamedTuple):
    split: SplitCode
    layers: tuple[int, ...]
    alpha: float
    accuracy: float  # in percent
    is_doubtful: bool


class PaperTable(NamedTuple):
    number: int
    dataset: str
    cells: list[PaperCell]


@cache
def paper_table(number: int) -> PaperTable:
    lines = files("dbn_datasets").joinpath("cd-study.csv").read_text("utf-8").splitlines()
    rows = [row for row in csv.DictReader(lines) if int(row["table"]) == number]
    cells = [
        PaperCell(
            SplitCode.parse(row["split"]),
            tuple(map(int, row["layers"].split("-"))),
            float(row["alpha"]),
            float(row["accuracy"]),
            row["split"] in _DOUBTFUL_ROWS[number]
            or (number, row["split"], row["layers"]) in _DOUBTFUL_CELLS,
        )
        for row in rows
    ]
    return PaperTable(number, rows[0]["dataset"], cells)
