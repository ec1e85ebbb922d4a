"""Choosing among settings by cross-validation, and scoring the choice on other rows."""

import logging
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dbn.data.dataset import Dataset
from dbn.errors import InputError, ResultWarning
from dbn.study.execution.study import Study
from dbn.study.metrics import METRICS, WHY_UNDEFINED
from dbn.study.record import RunRecord
from dbn.study.report.summaries import best_of, grouped, summarise
from dbn.study.store import View
from dbn.study.tracks.dbn.axes import axes_of, best_cell, cell_of, dbn_runs
from dbn.study.tracks.dbn.classes import notes_on_classes
from dbn.study.tracks.dbn.runs import DBNRun
from dbn.study.tracks.dbn.words import words_for

from .folds import Fold
from .request import Request
from .splits import SplitCode
from .sweeps import plan_sweep

_log = logging.getLogger(__name__)

_FOLDS = 5
_SET_ASIDE, _SET_ASIDE_IN_TIME = Fold(1, 5), Fold(4, 4)  # a fifth
_ALL_ROWS = "S100-U100"


class Choice(NamedTuple):
    run: DBNRun  # has the settings and layers
    contest: View  # the cross-validation
    summary: list[str]


def choose(
    data: Dataset, is_a_choice: bool, folds: int | None = None, seed: int = 0,
    jobs: int | None = None, **options: Any,
) -> Choice:  # fmt: skip
    """`options` are a sweep's. With nothing to choose, all rows cross-validate the one model."""
    aside = _SET_ASIDE if data.times is None else _SET_ASIDE_IN_TIME
    contested = _without_the_rows_set_aside(data, aside, seed) if is_a_choice else data
    if is_a_choice:
        n_aside = len(data.y) - len(contested.y)
        _log.info(f"Labelled rows set aside to score the choice: {n_aside:,}.")
    options |= {"split": _ALL_ROWS, "folds": folds or _FOLDS, "seed": seed, "baselines": "none"}
    study = plan_sweep(Request.of(contested, **options))
    study.run(jobs, None)
    (view,), metric = study.views, METRICS[study.views[0].metric]
    winners = _best_cell(study)
    run = study.grid.runs[view.records.index(winners[0])]
    assert isinstance(run, DBNRun)
    if not is_a_choice:
        score = summarise(winners, view.metric)
        line = f"Test {metric.title} over {len(winners)} folds: {score}."
        return Choice(run, view, [line, *notes_on_classes(view)])

    final = Study({data.name: data}, {None: [replace(run, fold=aside)]})
    final.run(jobs, None, has_bar=False)
    (record,) = final.grid.records
    n_tied = len(best_of(grouped(dbn_runs(view.records), cell_of), view.metric))
    summary = [
        f"Chose {words_for(winners[0], axes_of(view.records))}, by {len(winners)} folds of "
        f"{len(contested.y):,} rows." + f" {n_tied} settings tie." * (n_tied > 1),
        f"Test {metric.title} on the {record['n_test']:,} rows that took no part in the choice: "
        f"{summarise([record], view.metric)}.",
    ]
    return Choice(run, view, summary)


def _without_the_rows_set_aside(data: Dataset, aside: Fold, seed: int) -> Dataset:
    groups = data.groups if data.times is None else None
    n_parts = len(data.y) if groups is None else len(set(groups[: len(data.y)]))
    if n_parts < _SET_ASIDE.n_folds:
        raise InputError(
            f"Choosing among settings takes at least {_SET_ASIDE.n_folds} labelled "
            f"{'rows' if groups is None else 'groups'}. Give each setting one value."
        )
    split = SplitCode.parse(_ALL_ROWS, has_folds=True).rows(data, seed, fold=aside)
    return data.subset(np.sort(split.unsupervised))


def _best_cell(study: Study) -> list[RunRecord]:
    (view,) = study.views
    if not (best := best_cell(view.records, view.metric)):
        failures = study.failures()
        raise InputError(failures[0] if failures else WHY_UNDEFINED[view.metric])
    for failure in study.failures():
        warnings.warn(failure, ResultWarning, stacklevel=2)
    return best
