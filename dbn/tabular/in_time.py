"""Anomalies in time: a model of the table of how each row departs from its past."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone

from dbn.blas import one_blas_thread
from dbn.data.columns.kinds import NumberColumn
from dbn.data.dataset import RowNumbers
from dbn.data.series.examples import examples_of
from dbn.data.series.log import Log
from dbn.errors import InputError
from dbn.estimator import Saveable
from dbn.io.model_files import storable
from dbn.ranges import inverse
from dbn.stack.windows import Windows, log_for

from .table_rbm import TableRBM

_PENALTIES = 10.0 ** np.arange(-2, 6)[:, None, None]
_STRETCHES = 5
_STILL = 0.01  # of a column's usual change; it keeps the logarithm of no movement finite
_SPIKE = 20  # times a column's usual change
_RECENT = 8  # steps, over which a column's movement is measured


@storable("windows_", "estimator_", "coef_", "intercept_", "stillness_")
@dataclass(eq=False, repr=False)
class SeriesRBM(Saveable, BaseEstimator):
    """`dbn fit --joint --window` makes these. `windows` has a horizon, and `columns` the file's.

    A ridge regression on the window foresees each measurement, and the RBM learns what it leaves.
    """

    windows: Windows
    estimator: TableRBM
    columns: list[str] | None = None

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.windows_ = windows = clone(self.windows).fit(X)
        log, recipe = log_for(windows, X), windows.recipe_
        if not (measured := self._measurements(log)):
            raise InputError("--joint --window needs a column of numbers that change in time.")
        rows = examples_of(recipe, log, windows.encoding_, np.ones(len(log), bool))
        changes = np.column_stack([(v - recipe.latest(log, v))[rows] for v in measured.values()])
        self.stillness_ = _STILL * np.abs(np.nan_to_num(changes)).mean(axis=0) + 1e-30
        features = recipe.features(log, windows.encoding_, rows)
        self.coef_, self.intercept_, foreseen = _ridge(
            features, np.nan_to_num(changes), np.lexsort((log.groups[rows], log.steps[rows]))
        )
        del features
        table, groups = self._table(log, log, rows, foreseen), log.groups[rows]
        self.estimator_ = clone(self.estimator).fit(table, groups=groups, times=log.steps[rows])
        return self

    def score_samples(self, X: pd.DataFrame) -> NDArray[np.float64]:
        """NaN for a row that is too early for a whole window."""
        scores = self.estimator_.score_samples(self.departures(log := log_for(self.windows_, X)))
        return np.where(self.windows_.recipe_.is_full(log), scores, np.nan)

    def predict(self, X: pd.DataFrame) -> NDArray[Any]:
        """-1 for an outlier, 0 for a row without a score, and otherwise 1."""
        scores = self.score_samples(X)
        return np.where(scores < self.estimator_.offset_, -1, 1) * ~np.isnan(scores)

    def sample(self, n_samples: int = 1, **options: Any) -> Any:
        raise InputError("A model of windows draws no rows. Fit one without --window.")

    def _measurements(self, log: Log) -> dict[str, NDArray[np.float64]]:
        return {
            column.name: column.read(cells)
            for column, cells in self.windows_.encoding_.match(log.cells)
            if isinstance(column, NumberColumn) and column.name in self.windows_.recipe_.views
        }

    def departures(self, log: Log) -> pd.DataFrame:
        """The table that `estimator_` scores. Without a whole window, its numbers are missing."""
        past, rows, recipe = log, np.arange(len(log)), self.windows_.recipe_
        # A wild value would spoil every window that has it, so what was foreseen stands in.
        if spikes := self._spikes(log):
            past = self._with_values(log, spikes)
            changes, values = self._foreseen(past).T, self._measurements(past)
            for name, change in zip(values, changes, strict=True):
                if name in spikes:
                    is_foreseen = recipe.is_full(log) & ~np.isnan(spikes[name])
                    guesses = recipe.latest(log, values[name]) + change
                    spikes[name] = np.where(is_foreseen, guesses, spikes[name])
            past = self._with_values(log, spikes)
        return self._table(log, past, rows, self._foreseen(past))

    def _foreseen(self, log: Log) -> NDArray[Any]:
        pieces = self.windows_.recipe_.pieces(log, self.windows_.encoding_, np.arange(len(log)))
        changes = np.concatenate([np.einsum("rf,cf->rc", p, self.coef_) for p in pieces])
        return changes + self.intercept_

    def _spikes(self, log: Log) -> dict[str, NDArray[np.float64]]:
        """For each column that has any: the mean of a spike's neighbours, and elsewhere NaN."""
        rows, found = log.in_order, {}
        groups, measured = log.groups[rows], self._measurements(log)
        for (name, values), stillness in zip(measured.items(), self.stillness_, strict=True):
            own = pd.Series(values[rows])
            usual = own.groupby(groups).rolling(5, 1, center=True).median().droplevel(0)
            if (is_spike := (own - usual).abs() > _SPIKE * stillness / _STILL).any():
                rest, found[name] = own.mask(is_spike).groupby(groups), np.full(len(log), np.nan)
                between = pd.concat([rest.ffill(), rest.bfill()], axis=1).mean(axis=1)
                found[name][rows] = between.where(is_spike)
        return found

    def _with_values(self, log: Log, new: dict[str, NDArray[np.float64]]) -> Log:
        encoding, old = self.windows_.encoding_, self._measurements(log)
        cells = log.cells.set_axis(encoding.names, axis=1)
        for column in encoding.columns:
            if isinstance(column, NumberColumn) and (name := column.name) in new:
                values = np.where(np.isnan(new[name]), old[name], new[name])
                cells[name] = values + float(column.origin)
        return replace(log, cells=cells)

    def _table(self, log: Log, past: Log, rows: RowNumbers, foreseen: NDArray[Any]) -> pd.DataFrame:
        """A stuck sensor may be easy to foresee, so each one's recent movement is a column too."""
        recipe = self.windows_.recipe_
        recent = log.before(rows, np.arange(1 + min(_RECENT, recipe.window)))
        table = log.cells.iloc[rows].set_axis(self.windows_.encoding_.names, axis=1)
        earlier = self._measurements(past)
        for place, (name, values) in enumerate(self._measurements(log).items()):
            is_known = recipe.is_full(log)[rows] & ~np.isnan(values[rows])
            error = (values - recipe.latest(log, earlier[name]))[rows] - foreseen[:, place]
            movement = np.abs(np.diff(log.carried(earlier[name])[recent])).mean(axis=1)
            movement = np.log(movement + self.stillness_[place])
            table[name] = np.where(is_known, error, np.nan)
            table[f"movement of {name}"] = np.where(is_known, movement, np.nan)
        return table


def _ridge(X: NDArray[np.float32], y: NDArray[Any], order: RowNumbers) -> tuple[Any, Any, Any]:
    """Weights, biases, and for each row what the other stretches of time foresee of it.

    Those guesses err as they will on new rows. The latest stretch chooses each column's penalty.
    """
    X -= (mean := X.mean(axis=0, dtype=float).astype(np.float32))
    X *= (factor := inverse(np.sqrt(np.einsum("rf,rf->f", X, X, dtype=float) / len(X))))
    y, columns = y - (bias := y.mean(axis=0)), np.arange(y.shape[1])
    stretches, foreseen = np.array_split(order, _STRETCHES), np.empty_like(y)

    def sums(rows: RowNumbers) -> NDArray[np.float64]:
        return (some := X[rows].astype(float)).T @ np.hstack([some, y[rows]])

    def solutions(sums: NDArray[np.float64]) -> NDArray[np.float64]:
        """(penalties, features, columns)"""
        squares, axes = np.linalg.eigh(sums[:, : len(sums)])
        return axes @ (axes.T @ sums[:, len(sums) :] / (squares[:, None] + _PENALTIES))

    with one_blas_thread():
        of_all, best = np.asarray(sum(map(sums, stretches))), None
        for rows in reversed(stretches):
            guesses = X[rows] @ solutions(of_all - sums(rows))
            best = np.abs(guesses - y[rows]).sum(axis=1).argmin(axis=0) if best is None else best
            foreseen[rows] = guesses[best, :, columns].T
        coef = solutions(of_all)[best, :, columns] * factor
        return coef, bias - coef @ mean, foreseen + bias
