"""The table of `dbn diagnose`: a row for each measure, a column for each number of labels."""

import statistics
from collections.abc import Iterator

from dbn.study.metrics import METRICS
from dbn.study.record import RunRecord, Runs
from dbn.study.report.departures import departures
from dbn.study.report.findings import finding
from dbn.study.report.rendering import Table
from dbn.study.report.summaries import grouped, score_columns, shown_scores, summarise
from dbn.study.run import Record
from dbn.study.store import View
from dbn.study.tracks.dbn.gains import gains
from dbn.study.tracks.dbn.report import settings_columns

from .advice import advice

_NOTES = [
    "Residuals are ‖ε‖/‖x‖ on test rows. The linear one has the decoder of equations 1 and 3, and "
    "the other the stack's own, with sigmoids and biases.",
    "Instability is how far the output weights move when one labelled row is replaced: with the "
    "hidden layers frozen (equation 4), and with all of them fine-tuned.",
]


def measures(records: Runs) -> dict[str, str]:
    """Each measure's key in a record, and its title."""
    titles: dict[str, str] = {}
    for key, name in [("residual", "linear residual"), ("own_residual", "own residual")]:
        titles |= {f"{key}_{when}": f"{name}, {when}" for when in ("before", "after")}
    for depth in range(1, len(records[0].layers) + 1):
        titles[f"moved_{depth}"] = f"layer {depth} moved, r"
        titles[f"moved_share_{depth}"] = f"layer {depth} moved, share of its norm"
    titles |= {f"rank_{when}": f"Tikhonov effective rank, {when}" for when in ("before", "after")}
    return titles | {f"instability_{how}": f"instability, {how}" for how in ("frozen", "tuned")}


def start_of(run: RunRecord) -> str:
    return "pretrained" if run.n_pretrained else "random"


def mean_of(runs: Runs, key: str) -> float | None:
    return statistics.mean(run[key] for run in runs) if shown_scores(runs) else None


def tables_of(view: View) -> list[Table]:
    first, rows = view.records[0], []
    starts = {
        start: list(grouped(runs, lambda run: run["n_supervised"]).values())
        for start, runs in grouped(view.records, start_of).items()
    }
    for start, cells in starts.items():
        rows.append(["accuracy (%)", start, *(summarise(runs, "accuracy") for runs in cells)])
    for key, title in measures(view.records).items():
        for start, cells in starts.items():
            rows.append([title, start, *(_text(mean_of(runs, key)) for runs in cells)])
    header = ["measure", "start", *(f"{runs[0]['n_supervised']} labels" for runs in cells)]
    n_seeds = len({run["seed"] for run in view.records})
    facts = [first["dataset"], f"layers {first['layers']}", f"recipe {first['recipe']}"]
    seeds = f"mean of {n_seeds} seeds" if n_seeds > 1 else "one seed"
    caption = f"Before and after fine-tuning: {', '.join(facts + departures([first]))}; {seeds}"
    return [Table(header, rows, caption, [*_NOTES, *advice(view.records)], n_keys=2)]


def findings_of(view: View) -> list[str]:
    found = gains(view.records).values()
    return [finding("Pretraining", found, METRICS["accuracy"])] if found else []


def annotated(view: View) -> list[Record]:
    outcome = {"accuracy": None, "seconds": None}
    return [outcome | run | {"departures": departures([run])} for run in view.records]


def long_rows(view: View) -> Iterator[tuple[Record, Record]]:
    for runs in grouped(view.records, lambda run: (run["split"], start_of(run))).values():
        for key in ("accuracy", *measures(runs)):
            yield settings_columns(runs), score_columns(runs, key)


def _text(value: float | None) -> str:
    return "" if value is None else f"{value:.3g}"
