"""Accuracy tables as the paper has them: a row per split code, a column per swept value."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from ..models.recipes import RECIPES
from .metrics import METRICS, REGRESSION_METRICS
from .published import PaperCell, paper_table
from .rendering import Table
from .runs import Record
from .store import View
from .verdicts import Cell, Gain, cell_of, gains

Runs = Sequence[Record]


def tables_of(view: View) -> list[Table]:
    """The chosen metric's table comes first. A regression gets both of its metrics."""
    others = REGRESSION_METRICS if view.metric in REGRESSION_METRICS else ()
    tables = [accuracy_table(view.records, name) for name in dict.fromkeys([view.metric, *others])]
    tables = [_beside_the_paper(view)] if view.paper_table else tables
    return [*tables, *filter(None, [gain_table(view.records, view.metric)])]


def dbn_runs(records: Runs) -> list[Record]:
    return [record for record in records if record["model"] == "dbn"]


def cells_of(records: Runs) -> dict[str, dict[str, list[Record]]]:
    """Group runs by row and column, in their own order. Columns are named for what varies."""
    varies = {key: len({run[key] for run in dbn_runs(records)}) > 1 for key in ("layers", "alpha")}
    cells: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        names = [record["layers"]] if varies["layers"] or not varies["alpha"] else []
        names += [f"α={record['alpha']}"] if varies["alpha"] else []
        column = " ".join(names) if record["model"] == "dbn" else record["model"]
        cells[record["split"]][column].append(record)
    return cells


def shown_scores(runs: Runs, metric: str = "accuracy") -> list[float]:
    """Nothing if a run failed or is missing: the survivors alone would flatter the cell."""
    if any(run.get(metric) is None for run in runs):
        return []
    return [METRICS[metric].factor * run[metric] for run in runs]


def accuracy_table(records: Runs, metric: str = "accuracy") -> Table:
    header, rows = _tabulate(records, lambda runs: _summarise(runs, metric))
    return Table(header, rows, _caption(records, metric), _notes(records))


def gain_table(records: Runs, metric: str) -> Table | None:
    if not (found := gains(records, metric)):
        return None
    header, rows = _tabulate(
        dbn_runs(records), lambda runs: _describe(found.get(cell_of(runs[0])), metric)
    )
    caption = f"Gain in {METRICS[metric].title} from pretraining, on the same labelled rows"
    if any(gain.verdict for gain in found.values()):
        note = (
            "Brackets are 95% intervals, paired by seed. Verdicts are Holm-corrected over this "
            "table, and speak of this data set only."
        )
    else:
        note = "One repeat gives no verdict. Use --repeats 5."
    return Table(header, [row for row in rows if any(row[1:])], caption, [note])


def long_table(views: Sequence[View]) -> Table:
    """A row per cell and a number per column, so that several tables fit one CSV file."""
    header = [
        "table",
        "dataset",
        "recipe",
        "model",
        "split",
        "layers",
        "alpha",
        "repeats",
        "metric",
    ]
    header += ["mean", "std", "published", "difference", "gain", "gain_low", "gain_high", "verdict"]
    rows = []
    for view in views:
        found, published = gains(view.records, view.metric), published_cells(view)
        for runs in (runs for row in cells_of(view.records).values() for runs in row.values()):
            cell, values = cell_of(runs[0]), shown_scores(runs, view.metric)
            mean = statistics.mean(values) if values else None
            spread = statistics.stdev(values) if len(values) > 1 else None
            paper = published[cell].accuracy if cell in published else None
            difference = mean - paper if mean is not None and paper else None
            gain = vars(found[cell]).values() if cell in found else [None] * 4
            labels = [
                view.paper_table,
                *(runs[0][name] for name in header[1:7]),
                len(runs),
                view.metric,
            ]
            figures = [mean, spread, paper, difference, *gain]
            rows.append(
                [_text(value) for value in labels]
                + [_text(v, METRICS[view.metric].number_format) for v in figures]
            )
    return Table(header, rows)


def annotated(view: View) -> list[Record]:
    """The records for JSON, each with its cell's gain and published accuracy, from 0 to 1."""
    found, published, result = gains(view.records, view.metric), published_cells(view), []
    factor = METRICS[view.metric].factor
    for record in view.records:
        extra: Record = {name: record.get(name) for name in ("accuracy", view.metric, "seconds")}
        if view.paper_table:
            paper = published.get(cell_of(record))
            extra |= {"table": view.paper_table, "published": paper and paper.accuracy / 100}
        if gain := found.get(cell_of(record)):
            extra |= {"gain": gain.mean / factor, "verdict": gain.verdict}
            if gain.low is not None and gain.high is not None:
                extra["gain_interval"] = [gain.low / factor, gain.high / factor]
        result.append(record | extra)
    return result


def published_cells(view: View) -> dict[Cell, PaperCell]:
    cells = paper_table(view.paper_table).cells if view.paper_table else []
    return {(str(c.split), "-".join(map(str, c.layers)), c.alpha): c for c in cells}


def means_beside_the_paper(view: View) -> tuple[float, float] | None:
    """Our mean and the paper's over the cells that are not doubtful, if all of those are done."""
    by_cell = {
        cell_of(runs[0]): runs for row in cells_of(view.records).values() for runs in row.values()
    }
    pairs = [
        (shown_scores(by_cell[cell]), paper.accuracy)
        for cell, paper in published_cells(view).items()
        if not paper.is_doubtful
    ]
    if not all(ours for ours, _ in pairs):
        return None
    mean = statistics.mean
    return mean(mean(ours) for ours, _ in pairs), mean(paper for _, paper in pairs)


def _beside_the_paper(view: View) -> Table:
    published, table = published_cells(view), accuracy_table(view.records)

    def paper_figure(runs: Runs) -> str:
        paper = published.get(cell_of(runs[0]))
        return f"{'?' * paper.is_doubtful}{paper.accuracy:.2f}" if paper else ""

    def difference(runs: Runs) -> str:
        paper, values = published.get(cell_of(runs[0])), shown_scores(runs)
        return f"{statistics.mean(values) - paper.accuracy:+.2f}" if paper and values else ""

    theirs, differences = (_tabulate(view.records, f)[1] for f in (paper_figure, difference))
    rows = []
    for (split, *ours), paper, change in zip(table.rows, theirs, differences, strict=True):
        rows += [[split, "here", *ours], ["", "paper", *paper[1:]], ["", "difference", *change[1:]]]
    notes = ["A ? marks a published figure that looks like a slip; see docs/reproduction.md."]
    if means := means_beside_the_paper(view):
        here, paper_mean = means
        notes.append(
            f"Mean of the other cells: {here:.2f} here, {paper_mean:.2f} in the paper "
            f"({here - paper_mean:+.2f})."
        )
    altered = "" if follows_recipe(view.records, "paper") else " (NOT the paper's settings)"
    caption = f"Table {view.paper_table}{altered}. {table.caption}"
    return Table(["split", "", *table.header[1:]], rows, caption, notes + table.notes)


def follows_recipe(records: Runs, recipe: str) -> bool:
    expected = {**vars(RECIPES[recipe]), "stratify": False, "cd_steps": 1, "persistent": False}
    expected |= {"noise": 0, "steepness": 1}
    del expected["learning_rate"]
    top_epochs = expected.pop("top_epochs")
    runs = dbn_runs(records)
    return all(run.items() >= expected.items() for run in runs) and top_epochs == max(
        run["top_epochs"] for run in runs
    )


def _tabulate(records: Runs, text: Callable[[Runs], str]) -> tuple[list[str], list[list[str]]]:
    cells = cells_of(records)
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    rows = [
        [split, *(text(row[name]) if name in row else "" for name in columns)]
        for split, row in cells.items()
    ]
    return ["split", *columns], rows


def _summarise(runs: Runs, metric: str) -> str:
    if n_failed := sum("error" in run for run in runs):
        return f"failed ({n_failed} of {len(runs)})"
    if not (values := shown_scores(runs, metric)):
        return f"unfinished ({sum(metric in run for run in runs)} of {len(runs)} done)"
    style = METRICS[metric].number_format
    spread = f" ± {statistics.stdev(values):{style}}" if len(values) > 1 else ""
    return f"{statistics.mean(values):{style}}{spread}"


def _describe(gain: Gain | None, metric: str) -> str:
    if gain is None:
        return ""
    style = "+" + METRICS[metric].number_format
    interval = f" [{gain.low:{style}}, {gain.high:{style}}] {gain.verdict}" if gain.verdict else ""
    return f"{gain.mean:{style}}{interval}"


def _text(value: Any, number_format: str = "") -> str:
    if value is None:
        return ""
    return format(value, number_format) if isinstance(value, float) else str(value)


def _caption(records: Runs, metric: str) -> str:
    runs = dbn_runs(records)
    first, n_seeds = runs[0], len({run["seed"] for run in runs})
    facts = [first["dataset"], f"recipe {first['recipe']}"]
    if len({run["alpha"] for run in runs}) > 1 and len({run["layers"] for run in runs}) == 1:
        facts.append(f"layers {first['layers']}")
    facts += ["stratified"] * first["stratify"] + ["separate test set"] * (
        "T" not in first["split"]
    )
    spread = f"mean ± standard deviation of {n_seeds} seeds" if n_seeds > 1 else "one seed"
    return f"Test {METRICS[metric].title}: {', '.join(facts)}; {spread}"


def _notes(records: Runs) -> list[str]:
    extra = {run["top_epochs"] for run in dbn_runs(records)}
    if len(extra) == 1:
        return []
    return [
        f"Runs with every layer pretrained have {max(extra)} more supervised epochs, "
        "on the output layer alone."
    ]
