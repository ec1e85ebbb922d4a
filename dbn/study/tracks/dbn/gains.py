"""Paired comparisons: with and without pretraining, with the first column, and with baselines."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from dbn.study.metrics import METRICS
from dbn.study.record import RunRecord, Runs
from dbn.study.report.summaries import grouped
from dbn.study.report.verdicts import Gain, judged
from dbn.study.store import View

from .axes import Cell, axes_of, cell_of, column_of, dbn_runs, row_of, variant_of

Key = TypeVar("Key")
Pairs = Mapping[Key, list[tuple[RunRecord, RunRecord]]]


def twins(records: Runs) -> Pairs[Cell]:
    """Each pretrained run with its twin, which has the same network, settings, seed, S and T.

    The twin is the run that has the same U rows and pretrains no layer, since then nothing else
    differs. Failing that, it is the code without U or L.
    """

    def key(record: RunRecord, n_unsupervised: object) -> tuple[object, ...]:
        sizes = record["n_supervised"], n_unsupervised, record["n_test"]
        return variant_of(record), record.trial, sizes

    plain = {
        key(record, record.get("n_unsupervised")): record
        for record in records
        if record.is_dbn and not record.n_pretrained
    }
    pairs = defaultdict(list)
    for record in (record for record in records if record.n_pretrained):
        twin = plain.get(key(record, record.get("n_unsupervised")))
        # Dropping U would credit pretraining with what self-training gains from those rows.
        if twin := twin or (None if record.get("self_training") else plain.get(key(record, 0))):
            pairs[cell_of(record)].append((record, twin))
    return pairs


def with_the_first_column(records: Runs, column: str) -> Pairs[Cell]:
    """Each run with the one of the same row and seed that has the column's first value."""
    runs, others = dbn_runs(records), [key for key in axes_of(records) if key != column]
    first = runs[0].settings[column]

    def place(run: RunRecord) -> tuple[object, ...]:
        return row_of(run), run.trial, *(run.settings[key] for key in others)

    firsts = {place(run): run for run in runs if run.settings[column] == first}
    pairs = defaultdict(list)
    for run in runs:
        if run.settings[column] != first and place(run) in firsts:
            pairs[cell_of(run)].append((run, firsts[place(run)]))
    return pairs


def with_the_baselines(records: Runs) -> Pairs[tuple[str, Cell]]:
    """Each DBN with each baseline on the same rows and labels."""

    def rows_of(run: RunRecord) -> tuple[object, ...]:
        return run["split"], run.trial, run.label_noise

    by_rows, pairs = grouped((r for r in records if not r.is_dbn), rows_of), defaultdict(list)
    for run in dbn_runs(records):
        for other in by_rows.get(rows_of(run), ()):
            pairs[other["model"], cell_of(run)].append((run, other))
    return pairs


def differences(pairs: Pairs[Key], metric: str = "accuracy") -> dict[Key, dict[Any, float]]:
    """Each trial's gain. A cell with a failed or missing run on either side is left out whole."""
    factor = METRICS[metric].factor * METRICS[metric].sign
    return {
        cell: {a.trial: factor * (a[metric] - b[metric]) for a, b in runs}
        for cell, runs in pairs.items()
        if all(run.get(metric) is not None for pair in runs for run in pair)
    }


def judge(pairs: Pairs[Key], metric: str) -> dict[Key, Gain]:
    one_row = {cell: METRICS[metric].factor / runs[0][0]["n_test"] for cell, runs in pairs.items()}
    n_folds = max((runs[0][0].get("folds", 0) for runs in pairs.values()), default=0)
    found, jackknives = {}, {}
    for cell, by_trial in differences(pairs, metric).items():
        found[cell], first = [*by_trial.values()], pairs[cell][0][0]
        if n_folds and "order" in first:  # every seed has the same folds
            by_fold = grouped(by_trial, lambda trial: trial[1]).values()
            found[cell] = [float(np.mean([by_trial[t] for t in trials])) for trials in by_fold]
        elif all("jackknife" in run for pair in pairs[cell] for run in pair):
            scores = np.array([[r["jackknife"][metric] for r in p] for p in pairs[cell]], float)
            means = METRICS[metric].factor * (scores[:, 0] - scores[:, 1]).mean(axis=0)
            jackknives[cell] = means[~np.isnan(means)].tolist()
    return judged(found, one_row, n_folds, jackknives)


def gains(records: Runs, metric: str = "accuracy") -> dict[Cell, Gain]:
    """From pretraining."""
    return judge(twins(records), metric)


def column_gains(view: View) -> dict[Cell, Gain]:
    if not view.compare:
        return {}
    return judge(with_the_first_column(view.records, column_of(view)), view.metric)


def baseline_gains(view: View) -> dict[str, dict[Cell, Gain]]:
    """The DBN's over each baseline. They are judged together, as one table."""
    found: dict[str, dict[Cell, Gain]] = defaultdict(dict)
    for (model, cell), gain in judge(with_the_baselines(view.records), view.metric).items():
        found[model][cell] = gain
    return dict(found)
