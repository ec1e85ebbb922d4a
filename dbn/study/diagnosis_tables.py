"""The table of `dbn diagnose`: a row for each measure, a column for each number of labels."""

import statistics

from .rendering import Table
from .runs import Record
from .store import View
from .summaries import Runs, grouped, shown_scores, summarise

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
    for depth in range(1, records[0]["layers"].count("-") + 2):
        titles[f"moved_{depth}"] = f"layer {depth} moved, r"
        titles[f"moved_share_{depth}"] = f"layer {depth} moved, share of its norm"
    titles |= {f"rank_{when}": f"Tikhonov effective rank, {when}" for when in ("before", "after")}
    return titles | {f"instability_{how}": f"instability, {how}" for how in ("frozen", "tuned")}


def start_of(run: Record) -> str:
    return "pretrained" if run["pretrain_layers"] else "random"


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
    caption = (
        f"Before and after fine-tuning: {first['dataset']}, layers {first['layers']}, "
        f"{first['pretrain']}, λ = {first['output_penalty']:g}; "
        + (f"mean of {n_seeds} seeds" if n_seeds > 1 else "one seed")
    )
    return [Table(header, rows, caption, _NOTES)]


def annotated(view: View) -> list[Record]:
    return [{"accuracy": None, "seconds": None} | run for run in view.records]


def long_rows(view: View) -> list[Record]:
    cells = grouped(view.records, lambda run: (run["split"], start_of(run)))
    return [
        {"dataset": runs[0]["dataset"], "split": split, "layers": runs[0]["layers"], "start": start}
        | {"repeats": len(runs), "metric": key, "mean": _text(mean_of(runs, key))}
        for (split, start), runs in cells.items()
        for key in measures(runs)
    ]


def _text(value: float | None) -> str:
    return "" if value is None else f"{value:.3g}"
