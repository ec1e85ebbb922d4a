"""An estimator with the recipe that lets it take a raw log. `dbn fit --window` makes these."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dbn.config.rules import check_layers
from dbn.config.shapes import convolutions_in
from dbn.data.columns.cells import place
from dbn.data.columns.user_tables import UserTable
from dbn.data.dataset import RowNumbers
from dbn.data.series.examples import examples_of, floor_of, for_a_fit, layers_for, ties_in
from dbn.data.series.log import Log
from dbn.data.series.new_rows import cells_named, log_of, with_future
from dbn.data.series.recipe import Floats, codes_of
from dbn.errors import InputError, RowError
from dbn.estimator import Data
from dbn.io import stored_schemas  # noqa: F401  (it declares what files may hold)
from dbn.io.model_files import storable

from .responses import MOST_ROWS
from .table_model import TableModel, is_autoencoder


@storable("encoding_", "estimator_", "recipe_", "floor_", "owners_")
class SeriesModel(TableModel):
    """Takes a log as a DataFrame, and answers for each row, in the table's order.

    A window that reaches back before its series began is filled with the first row. The first
    `horizon` rows of a series have no forecast, and get NaN or None.
    """

    def fit(self, table: UserTable) -> Self:  # type: ignore[override]
        recipe = table.recipe
        assert recipe
        estimator = clone(self.estimator)
        if estimator.hidden_layer_sizes == "auto":
            estimator.hidden_layer_sizes = (
                layers_for(estimator.recipe, table.is_regression) or "auto"
            )
        elif convolutions_in(check_layers(estimator.hidden_layer_sizes)):
            recipe = replace(recipe, is_convolved=True)
        groups, y = codes_of(table.groups, len(table.target)), table.target
        log = Log.of(
            table.features, groups, table.order.times if table.order else None, recipe.clock
        )
        self.recipe_, self.encoding_ = recipe, table.encoding
        self.owners_ = recipe.owners(log, table.encoding).tolist()
        rows = examples_of(recipe, log, table.encoding, y.notna().to_numpy() | is_autoencoder(self))
        targets = y.where(y.notna(), np.nan).to_numpy()
        if recipe.horizon and table.is_regression:
            self.floor_, targets = floor_of(targets), targets - self._latest(log)
        ties = ties_in(recipe, log, rows, "shuffle" in table.roles)
        has_classes = not (table.is_regression or is_autoencoder(self))
        ties = for_a_fit(ties, log.steps[rows], targets[rows] if has_classes else None)
        X = recipe.features(log, table.encoding, rows)
        if recipe.is_convolved:
            estimator.image_shape = recipe.signal_shape(X.shape[1])
        self.estimator_ = estimator.fit(X, targets[rows], **ties)
        return self

    @available_if(lambda self: hasattr(self.estimator, "predict"))
    def predict(self, X: Data, **options: Any) -> NDArray[Any]:
        return self.predictions(self.log_of(X), **options)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Data) -> NDArray[np.float64]:
        return self.outputs(self.log_of(X), "predict_proba")

    def transform(self, X: Data) -> NDArray[np.float32]:
        return self.outputs(self.log_of(X), "transform")

    @available_if(is_autoencoder)
    def inverse_transform(self, X: Any) -> NDArray[np.float64]:
        """The windows' features. A column's steps are given as distances from its median."""
        check_is_fitted(self)
        return self.estimator_.inverse_transform(X)

    @available_if(is_autoencoder)
    def reconstruct(self, X: Data) -> NDArray[np.float64]:
        return self.outputs(self.log_of(X), "reconstruct")

    def _to_draw(self, X: Data) -> Floats:
        rows = self.whole_windows(log := self.log_of(X))
        return self.recipe_.features(log, self.encoding_, rows[:: 1 + len(rows) // MOST_ROWS])

    def whole_windows(self, log: Log) -> RowNumbers:
        """The rows at which they end."""
        if not len(rows := np.flatnonzero(self.recipe_.is_full(log))):
            raise InputError(f"The log is too short for a window of {self.recipe_.window:,} steps.")
        return rows

    @available_if(is_autoencoder)
    def reconstruction_errors(self, X: Data) -> NDArray[np.float64]:
        """Of the window that ends at each row. NaN where there is no whole one."""
        errors = self.outputs(log := self.log_of(X), "reconstruction_errors")
        return np.where(self.recipe_.is_full(log), errors, np.nan)

    def forecast(self, X: Data) -> pd.DataFrame:
        """The steps beyond each series' end that the horizon reaches, and their predictions."""
        if not self.recipe_.horizon:
            raise InputError("This model does not look ahead. Fit one with --horizon.")
        log, lasts = with_future(self.log_of(X), self.recipe_, self.encoding_)
        rows, keys = np.arange(len(X), len(log)), {}
        if (group := self.recipe_.group) and (cells := cells_named(X, group)) is not None:
            keys[group] = cells.to_numpy()[lasts]
        keys[self.time_name] = self.recipe_.clock.cells(log.times[rows])
        return pd.DataFrame({**keys, "prediction": self.predictions(log, rows)})

    def score(self, X: Data, y: Any = None, sample_weight: Any = None) -> float:
        """R², the accuracy or minus the error, on the rows with a target and a whole window."""
        from sklearn.metrics import accuracy_score, r2_score

        if is_autoencoder(self):
            errors = np.ma.masked_invalid(self.reconstruction_errors(X))
            return -float(np.ma.average(errors, weights=sample_weight))
        y, predicted = np.asarray(y), self.predictions(log := self.log_of(X))
        rows = self.recipe_.is_full(log) & pd.notna(y) & pd.notna(predicted)
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        measure = accuracy_score if hasattr(self, "classes_") else r2_score
        return float(measure(y[rows].tolist(), predicted[rows].tolist(), sample_weight=weights))

    def sample(self, n_samples: int = 1, **options: Any) -> Any:
        raise InputError("A model of windows draws no rows. Fit one without --window.")

    def to_torch(self) -> Any:
        raise InputError("A torch module cannot cut windows. Its network is estimator_.to_torch().")

    @property
    def time_name(self) -> str:
        return self.recipe_.clock.column.name if self.recipe_.clock.column else "step"

    def log_of(self, X: Data) -> Log:
        check_is_fitted(self)
        if not isinstance(X, pd.DataFrame) or X.empty:
            raise InputError("Pass the log as a DataFrame, with the columns of the training file.")
        self.encoding_.warn_of_unknown_categories(X)
        return log_of(X, self.recipe_, self.encoding_)

    def predictions(self, log: Log, rows: RowNumbers | None = None, **options: Any) -> NDArray[Any]:
        rows = np.arange(len(log)) if rows is None else rows
        predicted = self.outputs(log, "predict", rows, **options)
        if hasattr(self, "floor_"):
            return np.maximum(self._latest(log)[rows] + predicted, self.floor_)
        return predicted

    def outputs(
        self, log: Log, method: str, rows: RowNumbers | None = None, **options: Any
    ) -> NDArray[Any]:
        rows, found = np.arange(len(log)) if rows is None else rows, list[NDArray[Any]]()
        try:
            answer = getattr(self.estimator_, method)
            found.extend(answer(piece, **options) for piece in self.pieces(log, rows))
        except RowError as error:
            row = place(log.cells.iloc[[rows[sum(map(len, found)) + error.row]], 0])
            raise InputError(f"The window of {row.lower()} {error.CAUSE}") from None
        outputs, is_blind = np.concatenate(found), log.steps[rows] < self.recipe_.horizon
        if is_blind.any():  # its window would be filled with rows that it may not know
            has_labels = method == "predict" and hasattr(self, "classes_")
            outputs = outputs.astype(object) if has_labels else outputs
            outputs[is_blind] = None
        return outputs

    def pieces(self, log: Log, rows: RowNumbers) -> Iterator[Floats]:
        return self.recipe_.pieces(log, self.encoding_, rows)

    def _latest(self, log: Log) -> NDArray[np.float64]:
        origin = sum(
            getattr(c, "origin", 0) for c in self.encoding_.columns if c.name == self.target
        )
        return self.recipe_.latest(log, self.recipe_.targets(log, self.encoding_)) + float(origin)

    def owners(self) -> NDArray[np.object_]:
        return np.array(self.owners_, object)

    def feature_names(self) -> list[str]:
        return list(self.owners_)
