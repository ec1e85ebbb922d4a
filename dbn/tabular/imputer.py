"""A table's RBM as a step of a pipeline."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from dbn.config.docstrings import documented
from dbn.estimator import Data
from dbn.io.model_files import storable

from .joint_estimator import JOINT_STATE, JointEstimator


@storable(*JOINT_STATE)
@documented
@dataclass(eq=False, repr=False)
class RBMImputer(OneToOneFeatureMixin, TransformerMixin, JointEstimator):
    """Fills a table as `TableRBM.impute` does, but also the cells that a rule would leave empty.

    It trains on every row, and calibrates nothing.

    Parameters
    ----------
    {table}
    {settings}

    Attributes
    ----------
    notes_ : list of str
        What was odd about the columns. One that is left out keeps its missing values.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from dbn import RBMImputer
    >>> X = [[1, 2], [2, 4], [3, np.nan], [4, 8]]
    >>> make_pipeline(RBMImputer(), LinearRegression()).fit(X, [1, 2, 3, 4]).predict(X).shape
    (4,)
    """

    def fit(self, X: Data, y: Any = None) -> Self:
        """Learn the table.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Missing values are NaN, None, an empty text or "?".
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> from dbn import RBMImputer
        >>> RBMImputer().fit([[1.5, "a"], [None, "b"], [2.5, "a"]]).n_features_in_
        2
        """
        self._fit(X, is_whole=False)
        return self

    def transform(self, X: Data) -> Data:
        """Fill each missing value with the likeliest category, or a number's rounded mean.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        DataFrame or ndarray
            A copy of `X`, in which no present cell has changed.

        Examples
        --------
        >>> from dbn import RBMImputer
        >>> RBMImputer().fit_transform([[1, "a"], [2, "a"], [2, None], [1, "b"]]).shape
        (4, 2)
        """
        return self._impute(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
