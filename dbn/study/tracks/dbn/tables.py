"""Tables of scores: a row per split code, a column per value of one swept setting.

Further swept settings give groups of rows.
"""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import replace

from dbn.study.metrics import METRICS, REGRESSION_METRICS, WHY_UNDEFINED
from dbn.study.published import PaperCell, paper_table
from dbn.study.record import RunRecord, Runs
from dbn.study.report.departures import departures
from dbn.study.report.rendering import Table
from dbn.study.report.summaries import (
    best_of,
    describe_gain,
    gain_note,
    grouped,
    shown_scores,
    summarise,
)
from dbn.study.report.verdicts import Gain
from dbn.study.store import View

from .axes import (
    Cell,
    axes_of,
    cell_of,
    cells_of,
    column_of,
    dbn_runs,
    name_of,
    text_of,
    title_of,
)
from .captions import caption_of, notes_on, what_else_differs
from .classes import has_uneven_classes, notes_on_classes
from .columns import importance_of
from .gains import baseline_gains, column_gains, gains
from .words import labels_words

Text = Callable[[Runs], str]
Row = tuple[list[str], list[list[RunRecord]]]  # its names, and the runs in each column


def tables_of(view: View) -> list[Table]:
    """The chosen metric's table comes first, then the scores that it needs beside it."""
    tables = [_beside_the_paper(view) if view.paper_table else score_table(view)]
    beside: tuple[str, ...] = REGRESSION_METRICS if view.metric in REGRESSION_METRICS else ()
    if view.metric == "accuracy" and not view.paper_table and has_uneven_classes(view):
        beside = ("balanced_accuracy",)
    done = [run for run in view.records if run.get("seconds") is not None]
    for name in beside:
        if name != view.metric and all(name in run for run in done):  # older runs have no MAE
            table = score_table(view._replace(metric=name))
            notes = [note for note in table.notes if note not in tables[0].notes]
            caption = f"Test {METRICS[name].title}, of the same runs"
            tables.append(replace(table, caption=caption, notes=notes, best_note=""))
    title, runs = METRICS[view.metric].gain_title, dbn_runs(view.records)
    if found := gains(runs, view.metric):
        tables.append(
            _gain_table(view, found, f"{title} from pretraining, on the same labelled rows")
        )
        tables[-1].notes += what_else_differs(runs)
    if found := column_gains(view):
        first = name_of(runs[0], [column_of(view)])
        tables.append(_gain_table(view, found, f"{title} over {first}, on the same rows"))
    if over_baselines := baseline_gains(view):
        tables.append(_baseline_table(view, over_baselines))
    if importance := importance_of(view):
        tables.append(importance.table())
    return tables


def score_table(view: View) -> Table:
    keys, columns, rows = _arranged(view, view.records)
    texts = [
        [*names, *(summarise(runs, view.metric) if runs else "" for runs in cells)]
        for names, cells in rows
    ]
    is_undefined = any("undefined" in row[len(keys) :] for row in texts)
    notes = ([WHY_UNDEFINED[view.metric]] if is_undefined else []) + notes_on(view.records)
    notes += notes_on_classes(view)
    cells = {
        (row, column): runs
        for row, (_, of_row) in enumerate(rows)
        for column, runs in enumerate(of_row, len(keys))
        if runs
    }
    labelling = {place: (labels_words(run), run.label_noise) for place, (run, *_) in cells.items()}
    rivals = grouped(cells, labelling.__getitem__).values()
    best = {
        place
        for places in rivals
        if len(places) > 1
        for place in best_of({place: cells[place] for place in places}, view.metric)
    }
    kinds = zip(["number of labels", "noise"], zip(*labelling.values(), strict=True), strict=True)
    each = " and ".join(name for name, values in kinds if len(set(values)) > 1)
    note = f"Bold is the best mean{f' for each {each}' * bool(each)}."
    if column_of(view) == "layers" and len(dbn_runs(view.records)) < len(view.records):
        note += " The sizes of its hidden layers name a DBN."
    caption = caption_of(view.records, view.metric)
    return Table(
        [*keys, *columns], texts, caption, notes, n_keys=len(keys), best=best, best_note=note
    )


def wide_table(view: View) -> Table | None:
    """A sweep of networks and α has a column for each pair of them."""
    if not {"layers", "alpha"} >= set(axes_of(view.records)):
        return None
    return Table(*_flat(view.records, lambda runs: summarise(runs, view.metric)))


def published_cells(view: View) -> dict[tuple[str, str, float], PaperCell]:
    cells = paper_table(int(view.paper_table)).cells if view.paper_table else []
    return {(str(c.split), "-".join(map(str, c.layers)), c.alpha): c for c in cells}


def means_beside_the_paper(view: View) -> tuple[float, float] | None:
    """Our mean and the paper's over the cells that are not doubtful, if all of those are done."""
    by_cell = grouped(dbn_runs(view.records), lambda run: cell_of(run)[:3])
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
    published, table = published_cells(view), score_table(view)

    def paper_figure(runs: Runs) -> str:
        paper = published.get(cell_of(runs[0])[:3])
        return f"{'?' * paper.is_doubtful}{paper.accuracy:.2f}" if paper else ""

    def difference(runs: Runs) -> str:
        paper, values = published.get(cell_of(runs[0])[:3]), shown_scores(runs)
        return f"{statistics.mean(values) - paper.accuracy:+.2f}" if paper and values else ""

    theirs, differences = (_flat(view.records, f)[1] for f in (paper_figure, difference))
    rows = []
    for (split, *ours), paper, change in zip(table.rows, theirs, differences, strict=True):
        rows += [[split, "here", *ours], ["", "paper", *paper[1:]], ["", "difference", *change[1:]]]
    notes = ["A doubtful published figure (?) looks like a slip; see docs/results/reproduction.md."]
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
    header, best = ["split", "", *table.header[1:]], {(3 * r, c + 1) for r, c in table.best}
    notes += table.notes
    return Table(header, rows, caption, notes, n_keys=2, best=best, best_note=table.best_note)


def _gain_table(view: View, found: Mapping[Cell, Gain], caption: str) -> Table:
    """Rows and columns that have no gain are left out."""
    runs = [run for run in dbn_runs(view.records) if cell_of(run) in found]
    keys, columns, rows = _arranged(view, runs)
    texts = [
        [*names, *(describe_gain(found[cell_of(c[0])], view.metric) if c else "" for c in cells)]
        for names, cells in rows
    ]
    return Table([*keys, *columns], texts, caption, [gain_note(found.values())], n_keys=len(keys))


def _baseline_table(view: View, found: Mapping[str, Mapping[Cell, Gain]]) -> Table:
    """A row for each of the DBN's cells."""
    axes, rows = axes_of(view.records), []
    for split, cells in cells_of(dbn_runs(view.records)).items():
        for run, *_ in cells.values():
            texts = [describe_gain(over.get(cell_of(run)), view.metric) for over in found.values()]
            rows.append([split, *(text_of(run.settings[key]) for key in axes), *texts])
            split = ""
    caption = f"{METRICS[view.metric].gain_title} with the DBN in place of each baseline"
    note = gain_note([gain for over in found.values() for gain in over.values()])
    keys = ["split", *map(title_of, axes)]
    return Table([*keys, *found], rows, f"{caption}, on the same rows", [note], n_keys=len(keys))


def _arranged(view: View, records: Runs) -> tuple[list[str], list[str], list[Row]]:
    """The titles of the rows' names, the columns and the rows, as far as `records` fill them.

    Baselines do not depend on the settings, and so recur in every group of rows with their noise.
    """
    column, baselines = column_of(view), [run for run in records if not run.is_dbn]
    others = [key for key in axes_of(view.records) if key != column]
    groups = grouped(dbn_runs(records), lambda run: tuple(text_of(run.settings[k]) for k in others))
    columns = list(
        dict.fromkeys(name for row in cells_of(records, [column]).values() for name in row)
    )
    rows: list[Row] = []
    for values, runs in groups.items():
        noises = {run.label_noise for run in runs}
        alike = [run for run in baselines if run.label_noise in noises]
        for split, cells in cells_of([*runs, *alike], [column], view.records).items():
            rows.append(([*values, split], [cells.get(name, []) for name in columns]))
            values = ("",) * len(values)
    return [*map(title_of, others), "split"], columns, rows


def _flat(records: Runs, text: Text) -> tuple[list[str], list[list[str]]]:
    cells = cells_of(records)
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    rows = [
        [split, *(text(row[name]) if name in row else "" for name in columns)]
        for split, row in cells.items()
    ]
    return ["split", *columns], rows
