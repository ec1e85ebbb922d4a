"""An estimator with the preprocessing that lets it take a raw table. `dbn fit` makes these."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dbn.data.columns.cells import place
from dbn.data.columns.encoding import Encoding
from dbn.data.columns.new_rows import RowReader
from dbn.errors import InputError, RowError
from dbn.estimator import Data, Saveable
from dbn.io.model_files import storable
from dbn.ranges import ranges_of

from .autoencoding.estimator import DBNAutoencoder
from .autoencoding.figures import map_figure
from .network import torch_network
from .responses import units_figure

_FAR = 300  # after scaling, which is some hundred standard deviations


def is_autoencoder(model: Any) -> bool:
    return isinstance(getattr(model, "estimator", None), DBNAutoencoder)


@storable("encoding_", "estimator_", "wild_columns_")
class TableModel(Saveable, BaseEstimator):
    """Takes a DataFrame, whose columns it matches by name, or an array of the features in order.

    Parameters
    ----------
    estimator : DBNClassifier, DBNRegressor or DBNAutoencoder
    target : str or None, default="target"
        The name of the column that is predicted, or that colours an autoencoder's maps.
    columns : list of str or None, default=None
        All columns of the training file in order, to read new files that have no header.
    """

    def __init__(self, estimator: Any, target: Any = "target", columns: Any = None) -> None:
        self.estimator, self.target, self.columns = estimator, target, columns

    def fit(self, X: Data, y: Any, encoding: Encoding | None = None, **ties: Any) -> Self:
        """A file's reader has already learned the `encoding`. `ties` are `groups` and `times`."""
        self.encoding_, estimator = encoding or Encoding.fit(X), clone(self.estimator)
        if is_autoencoder(self):
            ties["feature_groups"] = self.encoding_.feature_groups
        self.estimator_ = estimator.fit(features := self.encoding_.apply_compactly(X), y, **ties)
        self.wild_columns_ = self.far_columns(features)
        return self

    @available_if(lambda self: hasattr(self.estimator, "predict"))
    def predict(self, X: Data, **options: Any) -> NDArray[Any]:
        """A classifier takes a `threshold`."""
        with self.encoded(X) as features:
            return self.estimator_.predict(features, **options)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Data) -> NDArray[np.float64]:
        with self.encoded(X) as features:
            return self.estimator_.predict_proba(features)

    def transform(self, X: Data) -> NDArray[np.float32]:
        with self.encoded(X) as features:
            return self.estimator_.transform(features)

    @available_if(is_autoencoder)
    def inverse_transform(self, X: Any) -> Any:
        """The table that these codes stand for."""
        check_is_fitted(self)
        return self.estimator_._table(self.estimator_.inverse_transform(X), self.encoding_)

    @available_if(is_autoencoder)
    def reconstruct(self, X: Data) -> Any:
        with self.encoded(X) as features:
            rows = self.estimator_._reconstructed(features, self.encoding_)
        return rows.set_axis(getattr(X, "index", rows.index))

    @available_if(is_autoencoder)
    def plot_codes(self, X: Data, y: Any = None) -> Any:
        return map_figure(self.transform(X), y)

    @available_if(is_autoencoder)
    def plot_reconstructions(self, X: Data, image_shape: Any = None) -> Any:
        return self.estimator_._pairs_figure(self._to_draw(X), image_shape, self.feature_names())

    def plot_units(self, X: Data, layer: int | None = None, image_shape: Any = None) -> Any:
        features = self._to_draw(X)
        return units_figure(self.estimator_, features, layer, image_shape, self.feature_names())

    def _to_draw(self, X: Data) -> Data:
        with self.encoded(X) as features:
            return features

    @available_if(is_autoencoder)
    def reconstruction_errors(self, X: Data) -> NDArray[np.float64]:
        with self.encoded(X) as features:
            return self.estimator_.reconstruction_errors(features)

    def score(self, X: Data, y: Any = None, sample_weight: Any = None) -> float:
        if is_autoencoder(self):
            return -float(np.average(self.reconstruction_errors(X), weights=sample_weight))
        with self.encoded(X) as features:
            return self.estimator_.score(features, y, sample_weight)

    def sample(self, n_samples: int = 1, **options: Any) -> Any:
        """A DataFrame of new rows, without the target. It takes the options of `RBM.sample`."""
        check_is_fitted(self)
        return self.encoding_.decode(self.estimator_.sample(n_samples, **options))

    def to_torch(self) -> Any:
        """As `DBNClassifier.to_torch`. The module's `encode` takes a raw table."""
        check_is_fitted(self)
        return torch_network(self.estimator_, self.encoding_)

    def far_columns(self, features: Data) -> list[str]:
        """Those with an `encoded` value far beyond training's, where outputs mean little."""
        names = self.owners()
        scaling = self.estimator_.scaling_
        if scaling is None or scaling.columns is not None:
            return []
        ends = np.array(ranges_of(features))
        scaled, limits = (ends - scaling.low) * scaling.factor, scaling.limits
        limits = np.array([[-np.inf], [np.inf]]) if limits is None else limits
        limits = np.where(np.isfinite(limits), limits, [[-_FAR], [_FAR]])
        is_far = (scaled[0] < limits[0]) | (scaled[1] > limits[1])
        return list(dict.fromkeys(names[is_far]))

    def owners(self) -> NDArray[np.object_]:
        """The name of each feature's column."""
        return np.repeat(self.feature_names_in_, [c.width for c in self.encoding_.columns])

    def feature_names(self) -> list[str]:
        return list(self.encoding_.feature_names)

    def set_params(self, **params: Any) -> Self:
        """`estimator__device` and `estimator__n_threads` also move the fitted network."""
        for name in ("device", "n_threads"):
            if f"estimator__{name}" in params and hasattr(self, "estimator_"):
                self.estimator_.set_params(**{name: params[f"estimator__{name}"]})
        return super().set_params(**params)

    @property
    def classes_(self) -> NDArray[Any]:
        return self.estimator_.classes_

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        return np.array(self.encoding_.names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = get_tags(self.estimator)
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.input_tags.sparse = False
        return tags

    def reader(self) -> RowReader:
        """Of files of new rows."""
        labels = self.classes_.tolist() if hasattr(self, "classes_") else None
        labels = [] if is_autoencoder(self) else labels  # so any text is one
        return RowReader(self.encoding_, self.columns or self.encoding_.names, self.target, labels)

    @contextmanager
    def encoded(self, X: Data, warns: bool = True) -> Iterator[Data]:
        """The network's input."""
        check_is_fitted(self)
        if warns:
            self.encoding_.warn_of_unknown_categories(X)
        with self.naming(X):
            yield self.encoding_.apply_compactly(X)

    @contextmanager
    def naming(self, X: Data) -> Iterator[None]:
        """A row that the network refuses is named as the table names it."""
        try:
            yield
        except RowError as error:
            if not hasattr(X, "iloc"):
                raise
            raise InputError(f"{place(X.iloc[error.row :])} {error.CAUSE}") from None
