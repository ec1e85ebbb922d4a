"""Keep the runs of the paper's tables, and write docs/results/reproduction.md from them.

    dbn reproduce 2 --out results/
    python -m benchmarks.quality.reproduction [results/ ...]

Finished tables in those folders replace the same ones in benchmarks/results/reproduction.csv.
"""

import csv
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.pages import DOCS, RESULTS, fill
from dbn.study.record import RunRecord
from dbn.study.report.departures import departures
from dbn.study.report.rendering import Table
from dbn.study.report.verdicts import t_interval
from dbn.study.store import Store, View
from dbn.study.tracks.dbn.axes import row_of
from dbn.study.tracks.dbn.gains import differences, twins
from dbn.study.tracks.dbn.tables import means_beside_the_paper, published_cells

RECORDS, PAGE = RESULTS / "reproduction.csv", "reproduction.md"
FIELDS = {"table": int, "recipe": str, "split": str, "layers": str, "alpha": float, "seed": int}
FIELDS |= {"pretrain_layers": int, "n_supervised": int, "n_test": int, "n_correct": int}

Tables = dict[tuple[int, str], list[RunRecord]]


def cell_of(run: RunRecord) -> tuple[str, str, float]:
    return row_of(run), run["layers"], run["alpha"]


def kept_tables() -> Tables:
    tables = defaultdict(list)
    for row in csv.DictReader(RECORDS.read_text().splitlines() if RECORDS.exists() else []):
        run = {name: kind(row[name]) for name, kind in FIELDS.items()}
        run |= {"model": "dbn", "accuracy": run["n_correct"] / run["n_test"]}
        tables[run["table"], run["recipe"]].append(RunRecord(run))
    return dict(tables)


def keep(folders: list[str]) -> None:
    tables = kept_tables()
    for view in (view for folder in folders for view in Store(Path(folder)).views()):
        runs = [run for run in view.records if run["model"] == "dbn"]
        is_finished = all(run.get("accuracy") is not None for run in runs)
        if not (view.paper_table and is_finished and not departures(runs)):
            print(f"Leaving out table {view.paper_table}: it is unfinished, failed or altered.")
            continue
        tables[view.paper_table, runs[0]["recipe"]] = [
            run | {"table": view.paper_table, "n_correct": round(run["accuracy"] * run["n_test"])}
            for run in runs
        ]
    with RECORDS.open("w", newline="") as file:
        writer = csv.DictWriter(file, FIELDS, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(run for key in sorted(tables) for run in tables[key])


def means(tables: Tables) -> Table:
    rows = []
    for number in range(1, 8):
        runs = tables[number, "paper"]
        here, paper = means_beside_the_paper(View(runs, number))
        repeats = len({run["seed"] for run in runs})
        rows.append(
            [str(number), str(repeats), f"{here:.2f}", f"{paper:.2f}", f"{here - paper:+.2f}"]
        )
    return Table(["table", "repeats", "mean here", "published mean", "difference"], rows)


def depth(layers: str) -> int:
    return layers.count("-") + 1


# Which cells' gains are pooled, given a split code and a network.
GAINS: dict[str, Callable[[str, str], bool]] = {
    "U over none, 4 or more layers": lambda split, layers: "U" in split and depth(layers) >= 4,
    "U over none, 1 or 2 layers": lambda split, layers: "U" in split and depth(layers) <= 2,
    "U over none, S08 and S03": lambda split, _: "U" in split and split[:3] in ("S08", "S03"),
    "U over none, S75 and S25": lambda split, _: "U" in split and split[:3] in ("S75", "S25"),
}


def contrasts(runs: list[RunRecord]) -> dict[str, list[dict[int, float]]]:
    """For each contrast, each of its cells' difference by seed."""
    gains = differences(twins(runs))
    found = {
        name: [d for c, d in gains.items() if chosen(*c[:2])] for name, chosen in GAINS.items()
    }
    cells: dict = defaultdict(dict)
    for run in runs:
        cells[cell_of(run)][run["seed"]] = 100 * run["accuracy"]

    def minus(cell: tuple, other: tuple) -> dict[int, float]:
        return {seed: value - cells[other][seed] for seed, value in cells[cell].items()}

    found["L over U, 2 or more layers"] = [
        minus((split, layers, alpha), (split.replace("L", "U"), layers, alpha))
        for split, layers, alpha in cells
        if "L" in split and depth(layers) > 1
    ]
    found["α = 0.4 over α = 0.05"] = [minus(c, (*c[:2], 0.05)) for c in cells if c[2] == 0.4]
    return {name: cells for name, cells in found.items() if cells}


def conclusions(tables: Tables) -> Table:
    rows = []
    for (number, recipe), runs in sorted(tables.items()):
        for name, cells in contrasts(runs).items():
            pooled = [statistics.mean(cell[seed] for cell in cells) for seed in cells[0]]
            text = f"{statistics.mean(pooled):+z.2f}"
            if len(pooled) > 1:
                _, low, high, _ = t_interval(pooled)
                text += f" [{low:+.2f}, {high:+.2f}]"
            rows.append([name, str(number), recipe, str(len(cells)), text])
    rows.sort(key=lambda row: row[0], reverse=True)
    return Table(["contrast", "table", "recipe", "cells", "points, with 95% interval"], rows)


def plot(tables: Tables) -> None:
    numbers = sorted(number for number, recipe in tables if recipe == "paper")
    across = min(4, len(numbers))
    down = -(-len(numbers) // across)
    figure = Figure((3.8 * across, 3.8 * down), layout="constrained")
    for index, number in enumerate(numbers, 1):
        runs = tables[number, "paper"]
        axes = figure.add_subplot(down, across, index, title=f"Table {number}")
        for is_doubtful, style in [(False, "o"), (True, "x")]:
            points = [
                (
                    paper.accuracy,
                    statistics.mean(100 * r["accuracy"] for r in runs if cell_of(r) == cell),
                )
                for cell, paper in published_cells(View(runs, number)).items()
                if paper.is_doubtful == is_doubtful
            ]
            label = "doubtful" if is_doubtful else "cell"
            axes.plot(*zip(*points, strict=True), style, markersize=4, alpha=0.7, label=label)
        axes.axline((90, 90), slope=1, color="grey", linewidth=0.8)
        axes.set(xlabel="published accuracy (%)", ylabel="mean here (%)")
        axes.legend(frameon=False)
    figure.savefig(DOCS / "figures" / "reproduction.png", dpi=110)


if __name__ == "__main__":
    keep(sys.argv[1:])
    kept = kept_tables()
    fill(PAGE, "means", means(kept).render("markup"))
    fill(PAGE, "conclusions", conclusions(kept).render("markup"))
    plot(kept)
