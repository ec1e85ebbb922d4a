"""What the report shows of each class."""

import statistics
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbn.study.class_scores import by_class
from dbn.study.metrics import METRICS
from dbn.study.report.rendering import Table
from dbn.study.report.summaries import Runs
from dbn.study.store import View

from .axes import axes_of, best_cell, dbn_runs
from .words import cell_words


def examined(view: View) -> tuple[Runs, str]:
    """The DBN's best cell, if its runs have scores by class, and words for it."""
    runs = dbn_runs(view.records)
    best = best_cell(runs, view.metric)
    if not best or not all("confusion_matrix" in run for run in best):
        return [], ""
    cell = cell_words(best[0], runs, axes_of(runs))
    return best, f" of the best DBN ({cell})" * bool(cell)


def confusion_of(runs: Runs) -> NDArray[Any]:
    return np.sum([run["confusion_matrix"] for run in runs], axis=0)


def notes_on_lacking_classes(view: View) -> list[str]:
    """A mean over the classes leaves out those that a run did not test."""
    runs, whose = examined(view)
    if view.metric not in ("balanced_accuracy", "macro_f1") or not runs:
        return []
    pooled, name = by_class(confusion_of(runs)), METRICS[view.metric].name
    n_classes = np.count_nonzero(pooled["support"])
    n_lacking = sum(np.count_nonzero(run["per_class"]["support"]) < n_classes for run in runs)
    by_label = pooled["f1" if view.metric == "macro_f1" else "recall"]
    score = 100 * statistics.mean(x for x in by_label if x is not None)
    note = (
        f"Warning: the test rows of {n_lacking} of {len(runs)} runs lack a class, which distorts "
        f"their {name}. Pooled, the score{whose} is {score:.2f}."
    )
    return [note] * bool(n_lacking)


def details_of(view: View) -> list[Table]:
    runs, whose = examined(view)
    if not runs:
        return []
    pooled = by_class(confusion_of(runs))
    columns = {"class": runs[0]["classes"], "test rows": [f"{n:,}" for n in pooled["support"]]}
    for key, title in [("precision", "precision"), ("recall", "recall"), ("f1", "F1")]:
        columns[f"{title} (%)"] = ["" if x is None else f"{100 * x:.2f}" for x in pooled[key]]
    for key in ("auc", "average_precision"):
        of_classes = zip(*(run["per_class"][key] for run in runs), strict=True)
        defined = ([x for x in values if x is not None] for values in of_classes)
        style = METRICS[key].number_format
        columns[METRICS[key].title] = [
            f"{statistics.mean(xs):{style}}" if xs else "" for xs in defined
        ]
    note = (
        f"The test rows of {len(runs)} runs are pooled. AUC and average precision are their means."
    )
    rows = list(map(list, zip(*columns.values(), strict=True)))
    return [Table(list(columns), rows, f"Scores by class{whose}", [note] * (len(runs) > 1))]
