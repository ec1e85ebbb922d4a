"""One model of a whole table, which fills missing values, draws rows and finds outliers."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from dbn.backends.interface import Doubles
from dbn.config import rules
from dbn.config.docstrings import documented
from dbn.data.columns.cells import to_text
from dbn.data.columns.kinds import CategoryColumn, Column
from dbn.data.columns.time_kinds import TimeColumn
from dbn.errors import DataWarning, InputError
from dbn.estimator import Data
from dbn.io.model_files import Stored, storable, upgrades
from dbn.memory import memory_available
from dbn.seeds import Branch
from dbn.text import listed

from .fitter import DECADE, n_categories
from .joint_estimator import JOINT_STATE, JointEstimator, like, pick
from .quotas import representative_rows

_BYTES_PER_CELL = 40
_LEAST_PROBABILITY = 1e-6


@storable(*JOINT_STATE)
@documented
@dataclass(eq=False, repr=False, kw_only=True)
class TableRBM(OutlierMixin, JointEstimator):
    """One RBM over all columns of a raw table, with numbers, categories, dates and missing values.

    It needs no target. A column that is empty, an ID or free text is left out, with a warning.

    Parameters
    ----------
    {table}
    false_alarms : float, default=0.05
        The share of ordinary rows that `predict` calls outliers.
    {settings}

    Attributes
    ----------
    notes_ : list of str
        What was odd about the columns.
    rules_ : list of str
        What all training rows keep. Samples and fills keep it too.
    schema_ : Schema
        Its `columns` are those that are modelled, each with its kind and spelling.
    offset_ : float
        The threshold on `score_samples` for `false_alarms`.

    Examples
    --------
    >>> import pandas as pd
    >>> from dbn import TableRBM
    >>> pets = pd.DataFrame({"kind": ["cat", "dog"] * 20, "kg": [4, 30] * 20})
    >>> table = TableRBM(random_state=0).fit(pets)
    >>> table.impute(pd.DataFrame({"kind": [None], "kg": [30]}))["kind"].tolist()
    ['dog']
    """

    false_alarms: float = 0.05

    def fit(self, X: Data, y: Any = None, groups: Any = None, times: Any = None) -> Self:
        """Learn the table, and calibrate the thresholds and intervals on held-out rows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Missing values are NaN, None, an empty text or "?".
        y : ignored
        groups : array-like of shape (n_samples,), default=None
            Rows of one group, such as a patient, are held out together.
        times : array-like of shape (n_samples,), default=None
            With these, the latest rows are held out.

        Returns
        -------
        self

        Examples
        --------
        >>> from dbn import TableRBM
        >>> TableRBM().fit([[1.5, "a"], [None, "b"], [2.5, "a"]]).n_features_in_
        2
        """
        rules.fraction(0.05).check("false_alarms", self.false_alarms)
        self._fit(X, True, groups, times)
        return self

    def impute(self, X: Data) -> Data:
        """Fill each missing value with the likeliest category, or a number's rounded mean.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        DataFrame or ndarray
            A copy of `X`, in which no present cell has changed. A cell that one of `rules_` wants
            empty stays so.

        Examples
        --------
        >>> from dbn import TableRBM
        >>> TableRBM().fit([[1, "a"], [1, "b"], [2, "b"]]).impute([[2, None]]).tolist()
        [[2, 'b']]
        """
        return self._impute(X)

    def impute_draws(
        self, X: Data, n_draws: int = 5, *, random_state: int | None = None
    ) -> list[Data]:
        """Several plausible completions, for multiple imputation. They vary as real values do.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
        n_draws : int, default=5
        random_state : int or None, default=None
            None is the model's own.

        Returns
        -------
        list of DataFrame or ndarray

        Examples
        --------
        >>> from dbn import TableRBM
        >>> len(TableRBM().fit([[1, "a"], [2, "b"]]).impute_draws([[2, None]], 3))
        3
        """
        rules.repetitions(1, 5).check("n_draws", n_draws)
        values = self._read(frame := self._frame(X))
        _check_room(n_draws * len(frame), frame.shape[1])
        with self._seeded(Branch.SAMPLING, random_state) as rng:
            completion = self._completion(values)
            return [like(X, self._filled(frame, completion.draw(rng))) for _ in range(n_draws)]

    def impute_interval(self, X: Data, coverage: float = 0.9) -> tuple[pd.DataFrame, pd.DataFrame]:
        """An interval for each missing value in a column of numbers or dates.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
        coverage : float, default=0.9
            The share of true values that the intervals should hold, ends included.

        Returns
        -------
        low, high : DataFrame
            With those columns. A present cell is both ends of its own interval.

        Examples
        --------
        >>> from dbn import TableRBM
        >>> low, high = TableRBM().fit([[1, "a"], [2, "b"]]).impute_interval([[None, "a"]])
        >>> low.shape
        (1, 1)
        """
        rules.fraction(0.9).check("coverage", coverage)
        values = self._read(frame := self._frame(X))
        with self._seeded(Branch.SAMPLING) as rng:
            ends = self._completion(values).interval(coverage, rng)
        low, high = (np.where(np.isnan(values), end, values) for end in ends)
        numeric = [i for i, c in enumerate(self.schema_.columns) if not n_categories(c)]
        return self._table(low, numeric, frame.index), self._table(high, numeric, frame.index)

    def impute_proba(self, X: Data) -> dict[Any, pd.DataFrame]:
        """Each category's probability, for every column of categories.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        dict of DataFrame
            By the columns' names, each with a column for each category. A present cell has 1.

        Examples
        --------
        >>> from dbn import TableRBM
        >>> TableRBM().fit([[1, "a"], [2, "b"]]).impute_proba([[2, None]])[1].shape
        (1, 2)
        """
        values = self._read(frame := self._frame(X))
        columns = {
            i: c for i, c in enumerate(self.schema_.columns) if isinstance(c, CategoryColumn)
        }
        with self._seeded(Branch.SAMPLING) as rng:
            completion = self._completion(values)
            found = {
                i: (completion.known[:, [i]] == np.arange(len(column.categories))).astype(float)
                for i, column in columns.items()
            }
            for posterior in completion.posteriors(rng):
                expected = completion.expectations(posterior)
                for i, shares in found.items():
                    missing = np.isnan(posterior.values[:, i])
                    own = expected[i][missing].clip(_LEAST_PROBABILITY)
                    shares[posterior.rows[missing]] = own / own.sum(axis=1, keepdims=True)
        return {
            c.name: pd.DataFrame(found[i], frame.index, c.categories) for i, c in columns.items()
        }

    def sample(
        self,
        n_samples: int = 1,
        *,
        given: Mapping[Any, Any] | pd.DataFrame | None = None,
        random_state: int | None = None,
    ) -> pd.DataFrame:
        """Draw new rows. They are no guarantee of privacy.

        Parameters
        ----------
        n_samples : int, default=1
        given : dict or DataFrame, default=None
            Values that every row shall have, by their columns' names. A DataFrame of several rows
            gets one sample for each.
        random_state : int or None, default=None
            None is the model's own.

        Returns
        -------
        DataFrame
            With the columns that are modelled. A cell is empty only where `rules_` want that.

        Examples
        --------
        >>> from dbn import TableRBM
        >>> TableRBM().fit([[1, "a"], [2, "b"]]).sample(2, given={1: "b"})[1].tolist()
        ['b', 'b']
        """
        check_is_fitted(self)
        rules.whole(1, 100).check("n_samples", n_samples)
        _check_room(n_samples, len(self.schema_.columns))
        known = self._given({} if given is None else given)
        if len(known) > 1 and n_samples not in (1, len(known)):
            raise InputError(
                f"given has {len(known)} rows for {n_samples} samples. Give one, or one each."
            )
        values = np.repeat(known, n_samples if len(known) == 1 else 1, axis=0)
        with self._seeded(Branch.SAMPLING, random_state) as rng:
            if np.isnan(known).all() and self.model_.trend:
                drawn = representative_rows(self._backend(), self.model_, len(values), rng)
            else:
                drawn = self._completion(values, are_rows=False).draw(rng)
        drawn = np.where(np.isnan(values), drawn, values)
        if len(broken := np.flatnonzero(self.model_.broken(drawn).any(axis=0))):
            message = (
                f"With what is given, not all samples keep the rule: {self.rules_[broken[0]]}."
            )
            warnings.warn(message, DataWarning, stacklevel=2)
        return self._table(drawn, list(range(len(self.schema_.columns))), pd.RangeIndex(len(drawn)))

    def score_samples(self, X: Data) -> Doubles:
        """How typical each row is: less the sum of its cells' `surprises`. Around 0 is ordinary.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> from dbn import TableRBM
        >>> near, far = TableRBM().fit([[1.0], [2.5], [3.0]]).score_samples([[2.5], [90.0]])
        >>> bool(near > far)
        True
        """
        values = self._read(self._frame(X))
        return self.model_.row_scores(self._backend(), values)

    def surprises(self, X: Data) -> pd.DataFrame:
        """How much more unexpected each cell is, given the rest of its row, than its column's mean.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        DataFrame
            In nats, with the columns that are modelled. A missing value has 0.

        Examples
        --------
        >>> from dbn import TableRBM
        >>> TableRBM().fit([[1, 5], [2, 6]]).surprises([[1, 60]]).idxmax(axis=1).tolist()
        [1]
        """
        values = self._read(frame := self._frame(X))
        found = self.model_.cell_surprisals(self._backend(), values)
        return pd.DataFrame(found, frame.index, self.schema_.names)

    def broken_rules(self, X: Data) -> pd.DataFrame:
        """Which of `rules_` each row breaks. A row that breaks one is an outlier.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        DataFrame of bool
            With a column for each rule.

        Examples
        --------
        >>> from dbn import TableRBM
        >>> table = TableRBM().fit([[n / 4, n / 2] for n in range(30)])
        >>> table.broken_rules([[1, 2], [1, 3]]).any(axis=1).tolist()
        [False, True]
        """
        values = self._read(frame := self._frame(X))
        return pd.DataFrame(self.model_.broken(values), frame.index, self.rules_)

    def decision_function(self, X: Data) -> Doubles:
        """`score_samples` less `offset_`, so that an outlier's is negative.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> from dbn import TableRBM
        >>> bool(TableRBM().fit([[1.0], [2.5], [3.0]]).decision_function([[90.0]])[0] < 0)
        True
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Data) -> NDArray[np.intp]:
        """-1 for an outlier, and 1 for an ordinary row. `false_alarms` can change after `fit`.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> from dbn import TableRBM
        >>> TableRBM().fit([[1.0], [2.5], [3.0]]).predict([[90.0]]).tolist()
        [-1]
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    @property
    def offset_(self) -> float:
        check_is_fitted(self)
        rules.fraction(0.05).check("false_alarms", self.false_alarms)
        return self.model_.threshold(self.false_alarms)

    def _given(self, given: Any) -> Doubles:
        if isinstance(given, Mapping | pd.Series):
            if any(np.ndim(value) for _, value in given.items()):
                raise InputError("given has one value for a column. For several, use a DataFrame.")
            given = pd.DataFrame([dict(given)])
        if not isinstance(given, pd.DataFrame) or not len(given):
            raise InputError('given must be a DataFrame with rows, or a dict such as {"sex": "F"}.')
        names = self.schema_.names
        values = np.full((len(given), len(names)), np.nan)
        for name, cells in given.items():
            if name in self.columns_ and name not in names:
                raise InputError(f"given: the model leaves out {name!r}. Use: {listed(names, 30)}.")
            column = self.schema_.columns[i := names.index(pick(name, names, "given"))]
            values[:, i] = column.read(self.schema_.prepared(column, cells)) / column.unit
            if isinstance(column, CategoryColumn):
                if len(new := cells[~(values[:, i] >= 0) & to_text(cells).notna()]):
                    raise InputError(
                        f"given: {column.name!r} has no category '{new.iloc[0]}'. Use one of: "
                        f"{listed(column.categories, 30)}."
                    )
            elif dict(self.model_.model.numeric)[i].beyond(values[:, i]).any():
                warnings.warn(
                    f"The given {column.name!r} lies outside the training range, so the samples "
                    "rest on an extrapolation.",
                    DataWarning,
                    stacklevel=3,
                )
        return values

    def _table(self, values: Doubles, chosen: list[int], index: pd.Index) -> pd.DataFrame:
        columns = {i: self.schema_.columns[i] for i in chosen}
        cells = {c.name: _cells(c, values[:, i]) for i, c in columns.items()}
        return pd.DataFrame(cells, pd.RangeIndex(len(values))).set_axis(index)


@upgrades("TableRBM", from_format=1)
def _with_later_dates_as_ordinary(stored: Stored) -> None:
    fitted, columns = stored.fitted["model_"], stored.fitted["schema_"].columns
    dates = [i for i, column in enumerate(columns) if isinstance(column, TimeColumn)]
    horizons = {i: max(fitted.model.columns[i].span, DECADE) for i in dates}
    stored.fitted["model_"] = replace(fitted, horizons=horizons)


def _cells(column: Column, values: Doubles) -> pd.Series:
    """Only of the values that are there, by their rows."""
    (rows,) = np.nonzero(~np.isnan(values))
    cells = column.cells(values[rows] * column.unit).set_axis(rows)
    return (
        cells.convert_dtypes() if len(rows) < len(values) and cells.dtype.kind in "iub" else cells
    )


def _check_room(n_rows: int, n_columns: int) -> None:
    if _BYTES_PER_CELL * n_rows * n_columns > memory_available():
        raise InputError(f"{n_rows:,} rows do not fit the free memory. Draw fewer at a time.")
