"""What a report asks of a grid of DBNs: findings in sentences, tables, and CSV and JSON rows."""

from collections.abc import Iterator

from dbn.study.metrics import METRICS
from dbn.study.record import Runs
from dbn.study.report.departures import departures
from dbn.study.report.findings import finding
from dbn.study.report.rendering import Table
from dbn.study.report.summaries import (
    describe_repeats,
    gain_keys,
    grouped,
    score_columns,
    summarise,
)
from dbn.study.run import Record
from dbn.study.store import View

from .axes import axes_of, best_cell, cell_of, cells_of, column_of, dbn_runs
from .classes import class_table, notes_on_classes
from .columns import importance_of
from .gains import baseline_gains, column_gains, gains
from .joining import joined
from .tables import means_beside_the_paper, published_cells, tables_of, wide_table
from .words import cell_words, setting_words, words_for

__all__ = [
    "annotated",
    "details_of",
    "findings_of",
    "joined",
    "long_rows",
    "tables_of",
    "wide_table",
]

_GAIN_COLUMNS = ("gain", "gain_low", "gain_high", "verdict")
_MOST_COLUMN_SENTENCES = 3


def findings_of(view: View) -> list[str]:
    """The verdicts come first, since they are what was asked."""
    metric, sentences = METRICS[view.metric], [*_on_columns(view), *_on_pretraining(view)]
    for model, over in baseline_gains(view).items():
        sentences.append(finding("The DBN", over.values(), metric, _with_article(model)))
    sentences += _on_scores(view) + notes_on_classes(view)
    if importance := importance_of(view):
        sentences += importance.sentences()
    if set(axes_of(view.records)) - {"label_noise"} and not (view.compare or view.paper_table):
        sentences.append("For verdicts on the settings, add --compare.")
    return sentences


def details_of(view: View) -> list[Table]:
    return [table] if (table := class_table(view)) else []


def long_rows(view: View) -> Iterator[tuple[Record, Record]]:
    found, published = gains(view.records, view.metric), published_cells(view)
    compared = {"column": column_gains(view)} if view.compare else {}
    for model, over in baseline_gains(view).items():
        compared[f"over_{model.lower().replace(' ', '_')}"] = over
    axes = axes_of(view.records)
    for runs in (runs for row in cells_of(view.records).values() for runs in row.values()):
        paper = published.get((cell := cell_of(runs[0]))[:3])
        scores = score_columns(runs, view.metric, paper and paper.accuracy, found.get(cell))
        scores["doubtful"] = paper and paper.is_doubtful
        for prefix, over in compared.items():
            columns = score_columns(runs, view.metric, gain=over.get(cell))
            scores |= {f"{prefix}_{name}": columns[name] for name in _GAIN_COLUMNS}
        yield settings_columns(runs) | {key: runs[0].settings[key] for key in axes}, scores


def settings_columns(runs: Runs) -> Record:
    names = ("dataset", "target", "model", "recipe", "split", "layers", "pretrain_layers", "alpha")
    return {name: runs[0].get(name) for name in names} | {"departures": "; ".join(departures(runs))}


def annotated(view: View) -> list[Record]:
    found, published, result = gains(view.records, view.metric), published_cells(view), []
    factor, over_first = METRICS[view.metric].factor, column_gains(view)
    over_baselines = baseline_gains(view)
    for record in view.records:
        extra: Record = {name: record.get(name) for name in ("accuracy", view.metric, "seconds")}
        extra["departures"], cell = departures([record]), cell_of(record)
        extra["label_noise"] = record.label_noise
        if view.paper_table:
            paper = published.get(cell[:3])
            extra |= {"table": view.paper_table, "published": paper and paper.accuracy / 100}
            extra["doubtful"] = paper and paper.is_doubtful
        extra |= gain_keys(found.get(cell), factor)
        extra |= {f"column_{k}": v for k, v in gain_keys(over_first.get(cell), factor).items()}
        if over := {m: gain_keys(g[cell], factor) for m, g in over_baselines.items() if cell in g}:
            extra["baseline_gains"] = over
        result.append(record | extra)
    return result


def _on_pretraining(view: View) -> list[str]:
    runs = dbn_runs(view.records)
    if not (found := gains(runs, view.metric)):
        return []
    sentences = [finding("Pretraining", found.values(), METRICS[view.metric])]
    judged = [run for run in runs if cell_of(run) in found]
    helped = [run for run in judged if found[cell_of(run)].verdict == "helps"]
    if helped and len(found) > 1:
        most = max(helped, key=lambda run: found[cell_of(run)].mean)
        sentences.append(f"It helps most with {cell_words(most, judged, axes_of(runs))}.")
    return sentences


def _with_article(model: str) -> str:
    return f"the {model}" if model.isupper() or model.endswith("forest") else model


def _on_scores(view: View) -> list[str]:
    runs, sentences = dbn_runs(view.records), []
    if best := best_cell(runs, view.metric):
        cell = cell_words(best[0], runs, axes_of(runs))
        sentences.append(
            f"The DBN's {'best ' * bool(cell)}test {METRICS[view.metric].title} is "
            f"{summarise(best, view.metric)} ({describe_repeats(best)})"
            + (f", with {cell}." if cell else ".")
        )
    if view.paper_table and (means := means_beside_the_paper(view)):
        sentences.append("The cells average {:.2f}% here, and {:.2f}% in the paper.".format(*means))
    return sentences


def _on_columns(view: View) -> list[str]:
    runs, column, metric = dbn_runs(view.records), column_of(view), METRICS[view.metric]
    if not (found := column_gains(view)):
        return []
    first, names = words_for(runs[0], [column]), {cell_of(r): words_for(r, [column]) for r in runs}
    by_value = grouped(found, names.__getitem__)
    if len(by_value) > _MOST_COLUMN_SENTENCES:
        return [finding(f"Another {setting_words(column)} than {first}", found.values(), metric)]
    return [
        finding(f"Using {name} in place of {first}", [found[cell] for cell in cells], metric)
        for name, cells in by_value.items()
    ]
