"""Windows of a log as a scikit-learn transformer."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from dbn.data.columns.encoding import Encoding
from dbn.data.columns.order import declared_order, order_of_a_log
from dbn.data.columns.roles import as_groups, pick_column, pick_times
from dbn.data.columns.schema import warn_of
from dbn.data.series.examples import usable_rows
from dbn.data.series.log import Log
from dbn.data.series.new_rows import log_of
from dbn.data.series.recipe import Asked, WindowRecipe, codes_of
from dbn.estimator import INPUT_STATE, Data, Saveable
from dbn.io import stored_schemas  # noqa: F401  (it declares what files may hold)
from dbn.io.model_files import storable


@storable(*INPUT_STATE, "encoding_", "recipe_", "owners_")
@dataclass(eq=False, repr=False)
class Windows(Saveable, TransformerMixin, BaseEstimator):
    """Gives each row of a log the features of its window, as ``dbn fit --window`` does.

    Parameters
    ----------
    window : int, default=24
        The steps in a window.
    horizon : int or None, default=None
        A row's window ends so many steps before it, and X may then hold the target. With None it
        ends with the row itself.
    stride : int or None, default=None
        Steps between the `training_rows`.
    spectrum : bool, default=False
        Give each column's log spectrum in place of its values.
    summary : bool or None, default=None
        Give each column's mean, slope and last value in place of its steps. None does so where
        most columns drift slowly under white noise, unless there is a horizon.
    time : str or None, default=None
        The column that orders the rows. None is a column or an index of dates, a counter with a
        name such as "time", or else the order of the rows.
    group : str or None, default=None
        The column that names each row's series. No window reaches into another.

    Attributes
    ----------
    recipe_ : dataclass
        With the `clock`, whose `step` is the usual time between rows.

    Examples
    --------
    >>> import numpy as np
    >>> from dbn import DBNRegressor, Windows
    >>> wave = np.sin(np.arange(400) / 5)
    >>> windows = Windows(20, horizon=3).fit(wave[:300, None])
    >>> X, rows = windows.transform(wave[:, None]), windows.training_rows(wave[:300, None])
    >>> model = DBNRegressor((8,), random_state=0).fit(X[rows], wave[rows], times=rows)
    >>> model.score(X[300:], wave[300:]) > 0.99
    True
    """

    window: int = 24
    _: KW_ONLY
    horizon: int | None = None
    stride: int | None = None
    spectrum: bool = False
    summary: bool | None = None
    time: str | None = None
    group: str | None = None

    def fit(self, X: Data, y: Any = None) -> Self:
        """Learn the columns' kinds and the length of a step.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features), or Series
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> from dbn import Windows
        >>> Windows(2).fit([[0], [1], [4]]).recipe_.views
        {'x0': ['mean', 'last', 'spread', 'shape']}
        """
        asked = Asked(self.window, self.stride, self.horizon, self.spectrum, self.summary).checked()
        table, groups = self._table(X, reset=True), None
        if self.group is not None:
            groups = as_groups(table[pick_column(str(self.group), list(table), "group")])
        cells = table.drop(columns=[] if groups is None else groups.name)
        if self.time is None:
            order = order_of_a_log(cells, codes_of(groups, len(cells)))
        else:
            order = declared_order(cells[pick_times(str(self.time), list(cells), "time")], (), ".")
        if order and order.column:
            cells = cells.drop(columns=[*filter(None, [order.column.name, order.time_of_day])])
        self.encoding_, notes = Encoding.learn(cells)
        warn_of(notes)
        self.recipe_ = WindowRecipe.of(asked, self.encoding_, cells, groups, order, None)
        self.owners_ = self.recipe_.owners(log_for(self, X), self.encoding_).tolist()
        return self

    def transform(self, X: Data) -> NDArray[np.float32]:
        """A row of features for each row, in the table's order.

        A window that reaches back before its series began is filled with the first row. The first
        `horizon` rows of a series may know nothing, and get zeros.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features), or Series

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)

        Examples
        --------
        >>> from dbn import Windows
        >>> len(Windows(2).fit_transform([[0], [1], [4]]))
        3
        """
        log = log_for(self, X)
        features = self.recipe_.features(log, self.encoding_, np.arange(len(log)))
        features[log.steps < self.recipe_.horizon] = 0
        return features

    def training_rows(self, X: Data) -> NDArray[np.intp]:
        """The positions of the rows that have a whole window, every `stride` steps.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features), or Series

        Returns
        -------
        ndarray of shape (n_windows,)

        Examples
        --------
        >>> from dbn import Windows
        >>> log = [[0], [1], [4], [9], [16]]
        >>> Windows(3, stride=2).fit(log).training_rows(log).tolist()
        [2, 4]
        """
        log = log_for(self, X)
        return usable_rows(self.recipe_, log, self.encoding_)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Each feature's column, and its number among that column's.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str

        Examples
        --------
        >>> from dbn import Windows
        >>> Windows(2).fit([[0], [1], [4]]).get_feature_names_out()[:2].tolist()
        ['x0_0', 'x0_1']
        """
        check_is_fitted(self)
        owners = pd.Series(self.owners_)
        return (owners + "_" + owners.groupby(owners).cumcount().astype(str)).to_numpy(object)

    def _table(self, X: Data, reset: bool) -> pd.DataFrame:
        """A DataFrame's columns are matched by name, so it may have others."""
        X = X.to_frame() if isinstance(X, pd.Series) else X
        if not isinstance(X, pd.DataFrame) or X.empty:
            array = check_array(X, ensure_all_finite="allow-nan", dtype=float)
            validate_data(self, array, skip_check_array=True, reset=reset)
            names = getattr(self, "feature_names_in_", [f"x{n}" for n in range(array.shape[1])])
            return pd.DataFrame(array, columns=names)
        if reset:
            validate_data(self, X, skip_check_array=True)
        X = X.set_axis(X.index.to_timestamp()) if isinstance(X.index, pd.PeriodIndex) else X
        is_dated = isinstance(X.index, pd.DatetimeIndex) and X.index.name not in X
        return (X.reset_index() if is_dated else X).rename(columns=str)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def log_for(windows: Windows, X: Data) -> Log:
    check_is_fitted(windows)
    windows.encoding_.warn_of_unknown_categories(table := windows._table(X, reset=False))
    return log_of(table, windows.recipe_, windows.encoding_)
