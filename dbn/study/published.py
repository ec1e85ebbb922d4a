"""The published tables of Rusiecki & Kordos (2015) and of Yao et al. (2021)."""

import csv
from functools import cache
from importlib.resources import files
from itertools import product
from typing import NamedTuple

from .planning.splits import SplitCode

# docs/results/reproduction.md gives the grounds. They are shown, but left out of the means.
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
    rows = _rows("cd-study.csv", str(number))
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


class CSMCell(NamedTuple):
    dataset: str
    model: str
    train_percent: float
    noise: str
    weight: float  # λ
    accuracy: float = 0  # in percent; Figure 1 gives no numbers
    deviation: float = 0


@cache
def csm_table(name: str) -> list[CSMCell]:
    if name == "figure-1":
        # The paper prints 0.0125 and 0.025, which do not fit the doubling that follows.
        weights = [0.0, *(2.0**power for power in range(-3, 5))]
        return [
            CSMCell("cifar10", model, percent, "none", weight)
            for model, percent, weight in product(["resnet18", "preact18"], [50, 100], weights)
        ]
    return [
        CSMCell(
            row["dataset"],
            row["model"],
            float(row["train_percent"]),
            row["noise"] or "none",
            *(float(row[column]) for column in ("lambda", "accuracy", "std")),
        )
        for row in _rows("csm-study.csv", name)
    ]


def _rows(file: str, table: str) -> list[dict[str, str]]:
    lines = files("dbn_datasets").joinpath(file).read_text("utf-8").splitlines()
    return [row for row in csv.DictReader(lines) if row["table"] == table]
