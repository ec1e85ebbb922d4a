"""The CSM study's tables: a row for each setting, a column for each λ, and gains over λ = 0."""

from collections.abc import Callable, Iterator

from dbn.study.metrics import METRICS
from dbn.study.published import CSMCell, csm_table
from dbn.study.record import RunRecord, Runs
from dbn.study.report.departures import departures
from dbn.study.report.findings import finding
from dbn.study.report.rendering import Table
from dbn.study.report.summaries import (
    best_of,
    describe_gain,
    describe_repeats,
    gain_keys,
    gain_note,
    grouped,
    score_columns,
    shown_scores,
    summarise,
)
from dbn.study.report.verdicts import Gain, judged
from dbn.study.run import Record
from dbn.study.store import View

Row = tuple[str, str, float, str]
Cell = tuple[Row, float]

_HEADER = ["data", "model", "training %", "noise"]


def row_of(run: RunRecord) -> Row:
    return run["dataset"], run["model"], run["train_percent"], run["noise"]


def row_words(row: Row) -> str:
    dataset, model, percent, noise = row
    return f"{model} on {percent:g}% of {dataset}" + f", noise {noise}" * (noise != "none")


def cell_of(run: RunRecord) -> Cell:
    return row_of(run), run["lambda"]


def gains(records: Runs) -> dict[Cell, Gain]:
    """Paired by seed. A cell with a failed or missing run on either side is left out whole."""
    cells, differences = grouped(records, cell_of), {}
    for (row, weight), runs in cells.items():
        plain = cells.get((row, 0), [])
        if weight and shown_scores(runs) and shown_scores(plain):
            by_seed = {run["seed"]: run["accuracy"] for run in plain}
            differences[row, weight] = [100 * (r["accuracy"] - by_seed[r["seed"]]) for r in runs]
    return judged(differences, {cell: 100 / runs[0]["n_test"] for cell, runs in cells.items()})


def tables_of(view: View) -> list[Table]:
    records, found, published = view.records, gains(view.records), _published(view)
    header, rows = _tabulate(records, lambda runs: summarise(runs, "accuracy"))
    if published:
        titles, theirs = _tabulate(records, lambda runs: _paper(published[cell_of(runs[0])]))
        header += [f"paper, {title}" for title in titles[len(_HEADER) :]]
        rows = [ours + paper[len(_HEADER) :] for ours, paper in zip(rows, theirs, strict=True)]
    marks: Record = {"best": set(_best(records)), "best_note": "Bold is the best mean of its row."}
    tables = [Table(header, rows, _caption(view), _notes(view), n_keys=len(_HEADER), **marks)]
    if found:
        regularised = [run for run in records if run["lambda"]]
        parts = _tabulate(regularised, lambda runs: describe_gain(found.get(cell_of(runs[0]))))
        caption = "Gain in accuracy (%) over λ = 0, with the same images and first weights"
        tables.append(Table(*parts, caption, [gain_note(found.values())], n_keys=len(_HEADER)))
    return tables


def findings_of(view: View) -> list[str]:
    cells, found = grouped(view.records, cell_of), gains(view.records)
    sentences = [finding("CSM", found.values(), METRICS["accuracy"])] if found else []
    for row, weight in best_of(cells, "accuracy")[:1]:
        runs = cells[row, weight]
        sentences.append(
            f"The best test accuracy (%) is {summarise(runs, 'accuracy')} "
            f"({describe_repeats(runs)}), with {row_words(row)}, at λ = {weight:g}."
        )
    if any(run["departures"] for run in view.records):
        sentences.append("These runs are shortened or altered, and are not the paper's protocol.")
    return sentences


def annotated(view: View) -> list[Record]:
    found, published, result = gains(view.records), _published(view), []
    for run in view.records:
        extra: Record = {name: run.get(name) for name in ("accuracy", "seconds")}
        extra["shortened"] = bool(run["departures"])
        if view.paper_table:
            paper = published.get(cell_of(run))
            extra |= {"table": view.paper_table, "published": paper and paper.accuracy / 100}
        result.append(run | extra | gain_keys(found.get(cell_of(run)), 100))
    return result


def long_rows(view: View) -> Iterator[tuple[Record, Record]]:
    found, published = gains(view.records), _published(view)
    names = ("dataset", "model", "train_percent", "noise", "lambda")
    for cell, runs in grouped(view.records, cell_of).items():
        settings, paper = {name: runs[0][name] for name in names}, published.get(cell)
        settings["departures"] = "; ".join(runs[0]["departures"])
        yield settings, score_columns(runs, "accuracy", paper and paper.accuracy, found.get(cell))


def _published(view: View) -> dict[Cell, CSMCell]:
    cells = csm_table(str(view.paper_table)) if view.paper_table else []
    return {
        ((c.dataset, c.model, c.train_percent, c.noise), c.weight): c for c in cells if c.accuracy
    }


def _paper(cell: CSMCell) -> str:
    return f"{cell.accuracy:.2f} ± {cell.deviation:.2f}"


def _tabulate(records: Runs, text: Callable[[Runs], str]) -> tuple[list[str], list[list[str]]]:
    cells, weights = grouped(records, cell_of), list(grouped(records, lambda run: run["lambda"]))
    rows = [
        [*row[:2], f"{row[2]:g}", row[3], *(text(cells[row, weight]) for weight in weights)]
        for row in grouped(records, row_of)
    ]
    return [*_HEADER, *(f"λ={weight:g}" for weight in weights)], rows


def _best(records: Runs) -> Iterator[tuple[int, int]]:
    for number, runs in enumerate(grouped(records, row_of).values()):
        cells = dict(enumerate(grouped(runs, cell_of).values(), len(_HEADER)))
        yield from ((number, column) for column in best_of(cells, "accuracy") if len(cells) > 1)


def _caption(view: View) -> str:
    caption = f"Test accuracy (%) at the best validation epoch; {describe_repeats(view.records)}"
    if any(run["departures"] for run in view.records):
        caption = f"SHORTENED or altered, not the paper's protocol. {caption}"
    return f"{view.title}. {caption}" if view.paper_table else caption


def _notes(view: View) -> list[str]:
    notes: dict[str, None] = {}
    for run in view.records:
        counts = (f"{run[f'n_{name}']:,}" for name in ("supervised", "validation", "test"))
        sizes = "{} training, {} validation and {} test images".format(*counts)
        notes[f"{run['dataset']} at {run['train_percent']:g}%: {sizes}."] = None
    if changes := departures(view.records):
        notes[f"Unlike the paper: {'; '.join(changes)}."] = None
    return list(notes)
