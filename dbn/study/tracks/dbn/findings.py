"""What a grid of DBNs found, in sentences."""

from dbn.study.metrics import METRICS
from dbn.study.report.findings import finding
from dbn.study.report.summaries import describe_spread, grouped, summarise
from dbn.study.store import View

from .axes import axes_of, best_cell, cell_of, column_of, dbn_runs
from .gains import baseline_gains, column_gains, gains
from .tables import means_beside_the_paper
from .words import cell_words, setting_words, words_for

_MOST_COLUMN_SENTENCES = 3


def findings_of(view: View) -> list[str]:
    metric, sentences = METRICS[view.metric], _scores(view)
    if found := gains(dbn_runs(view.records), view.metric):
        sentences.append(finding("Pretraining", found.values(), metric))
    sentences += _columns(view)
    for model, over in baseline_gains(view).items():
        sentences.append(finding("The DBN", over.values(), metric, _with_article(model)))
    return sentences


def _with_article(model: str) -> str:
    return f"the {model}" if model.isupper() or model.endswith("forest") else model


def _scores(view: View) -> list[str]:
    runs, sentences = dbn_runs(view.records), []
    if best := best_cell(runs, view.metric):
        cell = cell_words(best[0], runs, axes_of(runs))
        sentences.append(
            f"The DBN's {'best ' * bool(cell)}test {METRICS[view.metric].title} is "
            f"{summarise(best, view.metric)} ({describe_spread(best)})"
            + (f", in the cell “{cell}”." if cell else ".")
        )
    if view.paper_table and (means := means_beside_the_paper(view)):
        sentences.append("The cells average {:.2f}% here, and {:.2f}% in the paper.".format(*means))
    return sentences


def _columns(view: View) -> list[str]:
    runs, column, metric = dbn_runs(view.records), column_of(view), METRICS[view.metric]
    if not (found := column_gains(view)):
        is_unjudged = axes_of(runs) and not (view.compare or view.paper_table)
        return ["For verdicts on the settings, add --compare."] if is_unjudged else []
    first, names = words_for(runs[0], [column]), {cell_of(r): words_for(r, [column]) for r in runs}
    by_value = grouped(found, names.__getitem__)
    if len(by_value) > _MOST_COLUMN_SENTENCES:
        return [finding(f"Another {setting_words(column)} than {first}", found.values(), metric)]
    return [
        finding(f"Using {name} in place of {first}", [found[cell] for cell in cells], metric)
        for name, cells in by_value.items()
    ]
