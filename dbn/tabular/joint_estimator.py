"""What `TableRBM` and `RBMImputer` share: reading a raw table, fitting it and filling its gaps."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from dbn.backends.interface import Doubles, Mask
from dbn.config import rules
from dbn.data.columns.encoding import find_column
from dbn.errors import InputError
from dbn.estimator import INPUT_STATE, Data, Estimator
from dbn.memory import check_memory
from dbn.seeds import Branch, generator
from dbn.text import listed

from .bins import UNKNOWN
from .calibration import CalibratedModel, Fitter
from .fields import Field, choose_field, gap_marker
from .filling import Posterior, posteriors
from .spelling import with_cells
from .training import Schedule

JOINT_STATE = (*INPUT_STATE, "columns_", "fields_", "model_", "notes_")

_FEWEST_UPDATES, _MOST_UPDATES, _UPDATES_PER_ROOT_OF_ROWS = 300, 15_000, 40
_MOST_BINS = 200
_MANY_COLUMNS = 12  # with fewer, the whole penalty would leave a short table unlearnt


@dataclass(eq=False, repr=False)
class JointEstimator(Estimator):
    n_components: int = 192
    _: KW_ONLY
    categorical: Sequence[Any] = ()
    drop: Sequence[Any] = ()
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
        self._choose_fields(frame)
        values, n_categories = self._read(frame), [len(f.categories) for f in self.fields_]
        check_memory(0, (sum(n or self.n_bins for n in n_categories), self.n_components), 2000)
        n_updates = self.n_updates
        if isinstance(n_updates, str):
            n_updates = round(_UPDATES_PER_ROOT_OF_ROWS * math.sqrt(len(values)))
            n_updates = min(max(n_updates, _FEWEST_UPDATES), _MOST_UPDATES)
        penalty = self.l2 * np.clip((len(self.fields_) - 1) / _MANY_COLUMNS, 1 / _MANY_COLUMNS, 1)
        schedule = Schedule(self.n_components, n_updates, self.learning_rate, float(penalty))
        with self._seeded(Branch.PRETRAINING) as rng:
            fitter = Fitter(self._backend(), values, n_categories, int(self.n_bins), schedule, rng)
            self.model_: CalibratedModel = (
                fitter.calibrated() if is_calibrated else fitter.uncalibrated()
            )

    def _choose_fields(self, frame: pd.DataFrame) -> None:
        categorical, dropped = (
            {
                pick(name, self.columns_, role)
                for name in ([names] if isinstance(names, str) else names)
            }
            for role, names in [("categorical", self.categorical), ("drop", self.drop)]
        )
        self.fields_: list[Field] = []
        self.notes_: list[str] = []
        for name, (_, column) in zip(self.columns_, frame.items(), strict=True):
            chosen, note = (
                (None, "") if name in dropped else choose_field(name, column, name in categorical)
            )
            self.fields_ += [chosen] if chosen else []
            if note:
                ending = "." if chosen else ", so it is left out. Filling passes it through."
                self.notes_.append(f"The column {name!r} {note}{ending}")
        if not self.fields_:
            raise InputError(f"No column is left to model. {' '.join(self.notes_[:3])}")
        for note in self.notes_:
            warnings.warn(note, stacklevel=4)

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
        if len(twice := X.columns[X.columns.duplicated()]):
            raise InputError(f"Two columns are named {twice[0]!r}. Give each a name of its own.")
        if reset:
            validate_data(self, X.rename(columns=str), skip_check_array=True)
        if any(isinstance(kind, pd.SparseDtype) for kind in X.dtypes):
            return X.apply(lambda c: c.sparse.to_dense() if hasattr(c, "sparse") else c)
        return X

    def _places(self, frame: pd.DataFrame) -> list[int]:
        """Of the fields' columns."""
        names = list(map(str, frame.columns))
        found = [find_column(str(field.name), names) for field in self.fields_]
        if lacking := [f.name for f, name in zip(self.fields_, found, strict=True) if name is None]:
            raise InputError(
                f"The table lacks these columns of the training data: {listed(lacking)}. To have "
                "one filled, add it empty."
            )
        return [names.index(str(name)) for name in found]

    def _read(self, frame: pd.DataFrame) -> Doubles:
        values = np.empty((len(frame), len(self.fields_)))
        for i, (field, place) in enumerate(zip(self.fields_, self._places(frame), strict=True)):
            values[:, i] = field.read(frame.iloc[:, place])
        return values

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
        is_gap = np.isnan(guesses)
        for posterior in self._posteriors(guesses):
            guesses[posterior.rows] = posterior.best_guesses()
        return like(X, self._filled(frame, is_gap, guesses))

    def _filled(self, frame: pd.DataFrame, is_gap: np.ndarray, values: Doubles) -> pd.DataFrame:
        result = frame.copy()
        for i, (field, place) in enumerate(zip(self.fields_, self._places(frame), strict=True)):
            if (gaps := is_gap[:, i]).any():
                column = frame.iloc[:, place]
                if field.categories and (marker := gap_marker(column[gaps])):
                    warnings.warn(
                        f"{marker!r} in {field.name!r} was filled as a gap. To keep it, train on "
                        "rows that have it, with the column declared categorical.",
                        stacklevel=4,
                    )
                result.isetitem(place, with_cells(column, gaps, field.cells(values[gaps, i])))
        return result

    def _gaps(self, frame: pd.DataFrame) -> dict[Any, Mask]:
        """Those that filling closes, by the frame's columns."""
        pairs = zip(frame.columns[self._places(frame)], np.isnan(self._read(frame)).T, strict=True)
        return {name: is_gap for name, is_gap in pairs if is_gap.any()}

    def _unknown_categories(self, frame: pd.DataFrame) -> dict[Any, list[Any]]:
        found = {}
        for field, place in zip(self.fields_, self._places(frame), strict=True):
            column = frame.iloc[:, place]
            if field.categories and (is_new := field.read(column) == UNKNOWN).any():
                found[field.name] = list(column[is_new].unique())
        return found


def like(X: Data, frame: pd.DataFrame) -> Data:
    return frame if isinstance(X, pd.DataFrame) else frame.to_numpy(copy=True)


def pick(name: Any, names: Sequence[Any], role: str) -> Any:
    texts = list(map(str, names))
    if (found := find_column(str(name), texts)) is None:
        raise InputError(f"{role}: {name!r} is not a column. Use one of: {listed(texts, 30)}.")
    return names[texts.index(found)]
