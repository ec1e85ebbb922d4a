"""What the best DBN's runs say of each class."""

import statistics
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbn.study.metrics import METRICS, ClassCounts, always_answering, mean_of_defined
from dbn.study.record import Runs
from dbn.study.report.rendering import Table
from dbn.study.store import View

from .axes import axes_of, best_cell, dbn_runs
from .words import cell_words


def examined(view: View, key: str) -> tuple[Runs, str]:
    """The DBN's best cell, if its runs have that outcome, and words for it."""
    runs = dbn_runs(view.records)
    best = best_cell(runs, view.metric)
    if not best or not all(key in run for run in best):
        return [], ""
    cell = cell_words(best[0], runs, axes_of(runs))
    return best, f" of the best DBN ({cell})" * bool(cell)


def confusion_of(runs: Runs) -> NDArray[Any]:
    return np.sum([run["confusion_matrix"] for run in runs], axis=0)


def has_uneven_classes(view: View) -> bool:
    runs, _ = examined(view, "confusion_matrix")
    return bool(runs) and ClassCounts.of(confusion_of(runs)).are_uneven


def notes_on_classes(view: View) -> list[str]:
    """Uneven classes flatter the accuracy, and a mean over the classes skips untested ones."""
    runs, whose = examined(view, "confusion_matrix")
    if not runs:
        return []
    counts = ClassCounts.of(confusion_of(runs))
    pooled = counts.scores()
    if view.metric == "accuracy" and counts.are_uneven:
        note = always_answering(runs[0]["classes"][counts.true.argmax()], pooled["commonest_share"])
        note += " The DBN does no better." * (pooled["accuracy"] <= pooled["commonest_share"])
        balanced = statistics.mean(run["balanced_accuracy"] for run in runs)
        chance = 1 / max(2, len(counts.true))
        return [f"{note} The balanced accuracy{whose} is {balanced:.2%}; chance is {chance:.2%}."]
    n_classes = np.count_nonzero(counts.true)
    n_lacking = sum(np.count_nonzero(run["per_class"]["support"]) < n_classes for run in runs)
    if n_lacking and view.metric in ("balanced_accuracy", "macro_f1"):
        return [
            f"The test rows of {n_lacking} of {len(runs)} runs lack a class, which distorts their "
            f"{METRICS[view.metric].name}. Pooled, the score{whose} is "
            f"{100 * pooled[view.metric]:.2f}."
        ]
    return []


def class_table(view: View) -> Table | None:
    runs, whose = examined(view, "confusion_matrix")
    if not runs:
        return None
    pooled = ClassCounts.of(confusion_of(runs)).by_class()
    columns = {"class": runs[0]["classes"], "test rows": [f"{n:,}" for n in pooled["support"]]}
    for key, title in [("precision", "precision"), ("recall", "recall"), ("f1", "F1")]:
        columns[f"{title} (%)"] = ["" if x is None else f"{100 * x:.2f}" for x in pooled[key]]
    for key in ("auc", "average_precision"):
        means = map(mean_of_defined, zip(*(run["per_class"][key] for run in runs), strict=True))
        columns[METRICS[key].title] = ["" if x is None else METRICS[key].text(x) for x in means]
    note = (
        f"The test rows of {len(runs)} runs are pooled. AUC and average precision are their means."
    )
    rows = list(map(list, zip(*columns.values(), strict=True)))
    return Table(list(columns), rows, f"Scores by class{whose}", [note] * (len(runs) > 1))
