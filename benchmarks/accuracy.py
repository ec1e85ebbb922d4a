"""Measure the recipes' accuracy through the command line, and update docs/results/accuracy.md.

python benchmarks/accuracy.py
"""

import json
import subprocess
import sys
from pathlib import Path

from pages import fill

from dbn.study.published import paper_table
from dbn.study.report.rendering import Table
from dbn.study.store import View
from dbn.study.tracks.dbn.tables import score_table

PAGE = "accuracy.md"


def dbn(line: str) -> list[dict]:
    command = [Path(sys.executable).with_name("dbn"), *line.split(), "--repeats=5", "--format=json"]
    return json.loads(subprocess.check_output(command))


def summary(runs: list[dict]) -> str:
    return score_table(View(runs)).rows[0][1]


def standard() -> Table:
    rows = []
    for name in ("penbased", "optdigits8", "mnist10k"):
        runs = dbn(f"run {name} --split S75-U75-T25")
        rows.append([name, summary(runs)])
    return Table(["data set", "accuracy (%)"], rows)


def paper() -> Table:
    splits = ["S75-U75-T25", "S25-U75-T25", "S08-U75-T25"]
    runs = dbn(f"run penbased --recipe paper --layers 100 --split {','.join(splits)}")
    published = {str(c.split): c.accuracy for c in paper_table(1).cells if c.layers == (100,)}
    rows = [
        [split, summary([run for run in runs if run["split"] == split]), f"{published[split]:.2f}"]
        for split in splits
    ]
    return Table(["split", "accuracy (%)", "Table 1"], rows)


def deep() -> Table:
    table = score_table(
        View(dbn("sweep penbased --split S75-U75-T25,S75-T25 --depth 6 --width 60"))
    )
    return Table(table.header, table.rows)


if __name__ == "__main__":
    for measure in (standard, paper, deep):
        print(text := measure().render("markup"), flush=True)
        fill(PAGE, measure.__name__, text)
