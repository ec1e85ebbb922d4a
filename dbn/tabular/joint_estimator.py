"""What `TableRBM` and `RBMImputer` share: reading a raw table, fitting it and filling it."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from dbn.backends.interface import Doubles
from dbn.config import rules
from dbn.data.columns.cells import find_column, refuse_repeated_names
from dbn.data.columns.kinds import CategoryColumn, Column, NumberColumn, never_recur
from dbn.data.columns.schema import LEFT_OUT, Note, learn_schema, sentences, texts_of, warn_of
from dbn.errors import InputError
from dbn.estimator import INPUT_STATE, Data, Estimator
from dbn.io import stored_schemas  # noqa: F401  (it declares what files may hold)
from dbn.memory import check_memory
from dbn.seeds import Branch, generator
from dbn.text import listed

from .calibration import CalibratedModel, Fitter
from .filling import Posterior, posteriors
from .spelling import with_values
from .training import Schedule

JOINT_STATE: tuple[str, ...] = (*INPUT_STATE, "columns_", "schema_", "model_", "notes_")

_FEWEST_UPDATES, _MOST_UPDATES, _UPDATES_PER_ROOT_OF_ROWS = 300, 15_000, 40
_MOST_BINS = 200
_LONG_COUNT = 100  # rows
_MANY_COLUMNS = 12  # with fewer, the whole penalty would leave a short table unlearnt


@dataclass(eq=False, repr=False)
class JointEstimator(Estimator):
    n_components: int = 192
    _: KW_ONLY
    categorical: Sequence[Any] = ()
    drop: Sequence[Any] = ()
    missing: Sequence[Any] = ()
    n_bins: int = 16
    n_updates: int | str = "auto"
    learning_rate: float = 0.02
    l2: float = 3.0

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = False, True
        return tags

    def _fit(self, X: Data, is_calibrated: bool) -> None:
        self._forget()
        rules.whole(1, 192).check("n_components", self.n_components)
        rules.number(lambda n: n in range(2, _MOST_BINS + 1), f"from 2 to {_MOST_BINS}").check(
            "n_bins", self.n_bins
        )
        rules.repetitions(1, 2000).or_auto().check("n_updates", self.n_updates)
        rules.positive(0.02).check("learning_rate", self.learning_rate)
        rules.not_negative(3.0).check("l2", self.l2)
        frame = self._frame(X, reset=True)
        self.columns_ = [name if isinstance(name, str | int) else str(name) for name in frame]
        self._learn_schema(frame)
        values, sizes = self._read(frame), list(map(n_categories, self.schema_.columns))
        check_memory(0, (sum(n or self.n_bins for n in sizes), self.n_components), 2000)
        n_updates = self.n_updates
        if isinstance(n_updates, str):
            n_updates = round(_UPDATES_PER_ROOT_OF_ROWS * math.sqrt(len(values)))
            n_updates = min(max(n_updates, _FEWEST_UPDATES), _MOST_UPDATES)
        penalty = self.l2 * np.clip((len(sizes) - 1) / _MANY_COLUMNS, 1 / _MANY_COLUMNS, 1)
        schedule = Schedule(self.n_components, n_updates, self.learning_rate, float(penalty))
        with self._seeded(Branch.PRETRAINING) as rng:
            fitter = Fitter(self._backend(), values, sizes, int(self.n_bins), schedule, rng)
            self.model_: CalibratedModel = (
                fitter.calibrated() if is_calibrated else fitter.uncalibrated()
            )

    def _learn_schema(self, frame: pd.DataFrame) -> None:
        categorical, dropped = (
            {pick(name, self.columns_, role) for name in texts_of(getattr(self, role))}
            for role in ("categorical", "drop")
        )
        frame = frame.set_axis(pd.Index(self.columns_, object), axis=1).drop(columns=[*dropped])
        schema, notes = learn_schema(frame, categorical, texts_of(self.missing))
        kept = []
        for column, cells in schema.match(frame):
            if is_id := column.name not in categorical and _names_the_rows(column, cells):
                notes.append(Note(column.name, f"is an ID or free text{LEFT_OUT}"))
            elif pd.Series(column.read(cells)).nunique() == 1:
                notes.append(Note(column.name, "is constant"))
            kept += [column] * (not is_id)
        notes.sort(key=lambda note: self.columns_.index(note.name))
        self.schema_ = replace(schema, columns=kept)
        self.notes_ = [sentence for note in notes for sentence in sentences([note])]
        if not kept:
            raise InputError(f"No column is left to model. {' '.join(self.notes_[:3])}")
        warn_of(notes)

    def _frame(self, X: Data, reset: bool = False) -> pd.DataFrame:
        """A DataFrame's columns are matched by name, and an array's by position."""
        if not reset:
            check_is_fitted(self)
        if not isinstance(X, pd.DataFrame):
            X = np.array(X, object) if isinstance(X, list) and np.array(X).dtype.kind == "U" else X
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X does not have valid feature names")
                X = validate_data(self, X, dtype=None, ensure_all_finite=False, reset=reset)
            return pd.DataFrame(X, columns=None if reset else self.columns_)
        if X.empty:
            raise InputError("The table is empty. It needs a row and a column.")
        refuse_repeated_names(X)
        if reset:
            validate_data(self, X.rename(columns=str), skip_check_array=True)
        if any(isinstance(kind, pd.SparseDtype) for kind in X.dtypes):
            return X.apply(lambda c: c.sparse.to_dense() if hasattr(c, "sparse") else c)
        return X

    def _read(self, frame: pd.DataFrame) -> Doubles:
        return np.column_stack([c.read(cells) / c.unit for c, cells in self.schema_.match(frame)])

    @contextmanager
    def _seeded(self, branch: Branch, random_state: Any = None) -> Iterator[np.random.Generator]:
        """With one thread for NumPy's small products, whose sums would depend on the threads."""
        with threadpool_limits(1, "blas"):
            yield generator(self._seed(random_state), branch)

    def _posteriors(self, values: Doubles) -> Iterator[Posterior]:
        with self._seeded(Branch.SAMPLING) as rng:
            yield from posteriors(self._backend(), self.model_.model, values, rng)

    def _impute(self, X: Data) -> Data:
        guesses = self._read(frame := self._frame(X))
        for posterior in self._posteriors(guesses):
            guesses[posterior.rows] = posterior.best_guesses()
        return like(X, self._filled(frame, guesses))

    def _filled(self, frame: pd.DataFrame, values: Doubles) -> pd.DataFrame:
        result, schema = frame.copy(), self.schema_
        for column, place, own in zip(schema.columns, schema.places(frame), values.T, strict=True):
            cells = frame.iloc[:, place]
            if (is_missing := column.is_missing(schema.prepared(column, cells))).any():
                new, decimal = own[is_missing] * column.unit, schema.decimal or "."
                result.isetitem(place, with_values(column, cells, is_missing, new, decimal))
        return result


def _names_the_rows(column: Column, cells: pd.Series) -> bool:
    """As free text and a count of the rows do. A short count may be of years."""
    if isinstance(column, CategoryColumn):
        return column.is_free_text(cells)
    if not isinstance(column, NumberColumn) or not never_recur(values := column.read(cells)):
        return False
    known = values[~np.isnan(values)]
    may_count = len(known) >= _LONG_COUNT or column.origin + known.min() in (0, 1)
    return bool(may_count and np.ptp(known) < 1.5 * len(known))


def n_categories(column: Column) -> int:
    return len(column.categories) if isinstance(column, CategoryColumn) else 0


def like(X: Data, frame: pd.DataFrame) -> Data:
    return frame if isinstance(X, pd.DataFrame) else frame.to_numpy(copy=True)


def pick(name: Any, names: Sequence[Any], role: str) -> Any:
    texts = list(map(str, names))
    if (found := find_column(str(name), texts)) is None:
        raise InputError(f"{role}: {name!r} is not a column. Use one of: {listed(texts, 30)}.")
    return names[texts.index(found)]
