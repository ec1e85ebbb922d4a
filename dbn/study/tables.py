"""Accuracy tables as the paper has them: a row per split code, a column per swept value."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator

from ..models.recipes import RECIPES
from .departures import departures
from .metrics import METRICS, REGRESSION_METRICS, UNDEFINED_R2
from .published import PaperCell, paper_table
from .rendering import Table
from .runs import Record
from .store import View
from .summaries import (
    Runs,
    describe_gain,
    describe_spread,
    gain_keys,
    gain_note,
    score_columns,
    shown_scores,
    summarise,
)
from .verdicts import Cell, cell_of, gains, row_of, twins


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
    has_one_row_per_code = len({*map(row_of, dbn_runs(records))}) == len(
        {run["split"] for run in dbn_runs(records)}
    )
    cells: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        names = [record["layers"]] if varies["layers"] or not varies["alpha"] else []
        names += [f"α={record['alpha']}"] if varies["alpha"] else []
        column = " ".join(names) if record["model"] == "dbn" else record["model"]
        cells[record["split"] if has_one_row_per_code else row_of(record)][column].append(record)
    return cells


def accuracy_table(records: Runs, metric: str = "accuracy") -> Table:
    header, rows = _tabulate(records, lambda runs: summarise(runs, metric))
    notes = [UNDEFINED_R2] * any("undefined" in row for row in rows) + _notes(records)
    return Table(header, rows, _caption(records, metric), notes)


def gain_table(records: Runs, metric: str) -> Table | None:
    if not (found := gains(records, metric)):
        return None
    header, rows = _tabulate(
        dbn_runs(records), lambda runs: describe_gain(found.get(cell_of(runs[0])), metric)
    )
    caption = f"{METRICS[metric].gain_title} from pretraining, on the same labelled rows"
    notes = [gain_note(found.values()), *_what_else_differs(records)]
    return Table(header, [row for row in rows if any(row[1:])], caption, notes)


def _what_else_differs(records: Runs) -> Iterator[str]:
    pairs = [pair for cell in twins(records).values() for pair in cell]
    if mixed := [(a, b) for a, b in pairs if a.get("fitted_on") != b.get("fitted_on")]:
        note = "Scaling, encoding and the kind of units are fitted on U with pretraining, and on S "
        note += "without."
        for key, words in [("chosen_visible_units", "units"), ("n_features", "features in use")]:
            if n_unlike := sum(a.get(key) != b.get(key) for a, b in mixed):
                note += f" The {words} differ in {n_unlike} of {len(mixed)} pairs."
        yield f"{note} For the gain of pretraining alone, add --pretrain-layers all,0."


def long_rows(view: View) -> Iterator[tuple[Record, Record]]:
    """Each cell's settings and scores."""
    found, published = gains(view.records, view.metric), published_cells(view)
    for runs in (runs for row in cells_of(view.records).values() for runs in row.values()):
        paper = published.get(cell := cell_of(runs[0]))
        scores = score_columns(runs, view.metric, paper and paper.accuracy, found.get(cell))
        yield settings_columns(runs), scores | {"doubtful": paper and paper.is_doubtful}


def settings_columns(runs: Runs) -> Record:
    names = ("dataset", "target", "model", "recipe", "split", "layers", "pretrain_layers", "alpha")
    return {name: runs[0].get(name) for name in names} | {"departures": "; ".join(departures(runs))}


def annotated(view: View) -> list[Record]:
    found, published, result = gains(view.records, view.metric), published_cells(view), []
    factor = METRICS[view.metric].factor
    for record in view.records:
        extra: Record = {name: record.get(name) for name in ("accuracy", view.metric, "seconds")}
        extra["departures"] = departures([record])
        if view.paper_table:
            paper = published.get(cell_of(record))
            extra |= {"table": view.paper_table, "published": paper and paper.accuracy / 100}
            extra["doubtful"] = paper and paper.is_doubtful
        result.append(record | extra | gain_keys(found.get(cell_of(record)), factor))
    return result


def published_cells(view: View) -> dict[Cell, PaperCell]:
    cells = paper_table(int(view.paper_table)).cells if view.paper_table else []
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
    notes = ["A doubtful published figure (?) looks like a slip; see docs/reproduction.md."]
    if means := means_beside_the_paper(view):
        here, paper_mean = means
        notes.append(
            f"Mean of the other cells: {here:.2f} here, {paper_mean:.2f} in the paper "
            f"({here - paper_mean:+.2f})."
        )
    first = dbn_runs(view.records)[0]
    changes = [f"recipe {first['recipe']}"] * (first["recipe"] != "paper")
    if changes := changes + departures(view.records):
        notes.append(f"Unlike the paper: {'; '.join(changes)}.")
    altered = " (NOT the paper's settings)" if changes else ""
    caption = f"Table {view.paper_table}{altered}. {table.caption}"
    return Table(["split", "", *table.header[1:]], rows, caption, notes + table.notes)


def _tabulate(records: Runs, text: Callable[[Runs], str]) -> tuple[list[str], list[list[str]]]:
    cells = cells_of(records)
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    rows = [
        [split, *(text(row[name]) if name in row else "" for name in columns)]
        for split, row in cells.items()
    ]
    return ["split", *columns], rows


def _caption(records: Runs, metric: str) -> str:
    runs = dbn_runs(records)
    first = runs[0]
    facts = [first["dataset"], *([f"target {first['target']}"] if "target" in first else [])]
    facts.append(f"recipe {first['recipe']}")
    if len({run["alpha"] for run in runs}) == 1:
        facts += [f"α={first['alpha']}"] * (
            first["alpha"] != RECIPES[first["recipe"]].learning_rate
        )
    elif len({run["layers"] for run in runs}) == 1:
        facts.append(f"layers {first['layers']}")
    facts += departures(runs)
    facts += ["separate test set"] * ("T" not in first["split"] and not first.get("test_file"))
    return f"Test {METRICS[metric].title}: {', '.join(facts)}; {describe_spread(runs)}"


def _notes(records: Runs) -> list[str]:
    runs, notes = dbn_runs(records), []
    if len(extra := {run["top_epochs"] for run in runs}) > 1:
        notes.append(
            f"Runs with every layer pretrained have {max(extra)} more supervised epochs, "
            "on the output layer alone."
        )
        if max(extra) > runs[0].get("epochs", max(extra)):
            notes[-1] += " That is most of their training. To compare alike, add --top-epochs 0."
    if n_plain := sum(run.get("self_trained") is False for run in runs):
        notes.append(
            f"In {n_plain} of {len(runs)} runs, neighbouring rows were a poor guide to held-out "
            "labels, so semi fine-tuned as standard does."
        )
    if n_constant := sum(bool(run.get("is_constant")) for run in runs):
        notes.append(
            f"In {n_constant} of {len(runs)} runs, the network gives every training row the same "
            "output. It has learned nothing."
        )
    has_both = len({bool(run.get("pretrain_layers")) for run in runs}) > 1
    if runs[0].get("self_training") and has_both and not gains(records):
        notes.append(
            "Under semi the U rows also teach, so a code without them says nothing of pretraining. "
            "For a verdict, add --pretrain-layers all,0."
        )
    return notes
