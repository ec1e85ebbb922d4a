"""What a grid of ResNets found, in sentences."""

from dbn.study.metrics import METRICS
from dbn.study.report.findings import finding
from dbn.study.report.summaries import best_of, describe_spread, grouped, summarise
from dbn.study.store import View

from .tables import cell_of, gains, row_words


def findings_of(view: View) -> list[str]:
    cells, sentences = grouped(view.records, cell_of), []
    for row, weight in best_of(cells, "accuracy")[:1]:
        runs = cells[row, weight]
        sentences.append(
            f"The best test accuracy (%) is {summarise(runs, 'accuracy')} "
            f"({describe_spread(runs)}), with {row_words(row)}, at λ = {weight:g}."
        )
    if found := gains(view.records):
        sentences.append(finding("CSM", found.values(), METRICS["accuracy"]))
    if any(run["departures"] for run in view.records):
        sentences.append("These runs are shortened or altered, and are not the paper's protocol.")
    return sentences
