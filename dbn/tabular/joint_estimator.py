"""What `TableRBM` and `RBMImputer` share: reading a raw table, fitting it and filling it."""

import math
import re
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
from dbn.data.columns.kinds import CategoryColumn
from dbn.data.columns.schema import LEFT_OUT, Note, learn_schema, sentences, texts_of, warn_of
from dbn.errors import InputError
from dbn.estimator import INPUT_STATE, Data, Estimator
from dbn.holding_out import Ties
from dbn.io import stored_schemas  # noqa: F401  (it declares what files may hold)
from dbn.memory import check_memory
from dbn.seeds import Branch, generator
from dbn.text import listed

from .calibrated import CalibratedModel
from .completion import Completion
from .fitter import Fitter, n_categories
from .identifiers import is_identifier, without_rare_values
from .rules.rulebook import Rulebook
from .spelling import with_values
from .strays import Strays
from .training import Schedule

JOINT_STATE: tuple[str, ...] = (*INPUT_STATE, "columns_", "schema_", "model_", "notes_")

_FEWEST_UPDATES, _MOST_UPDATES, _UPDATES_PER_ROOT_OF_ROWS = 300, 15_000, 40
_MOST_BINS = 200
_MANY_COLUMNS = 12  # with fewer, the whole penalty would leave a short table unlearnt


@dataclass(eq=False, repr=False)
class JointEstimator(Estimator):
    n_components: int = 192
    _: KW_ONLY
    categorical: Sequence[Any] = ()
    drop: Sequence[Any] = ()
    missing: Sequence[Any] = ()
    rules: bool = True
    n_bins: int = 16
    n_updates: int | str = "auto"
    learning_rate: float = 0.02
    l2: float = 1.5

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = False, True
        return tags

    @property
    def rules_(self) -> list[str]:
        check_is_fitted(self)
        return [rule.describe(self.schema_.columns) for rule in self.model_.rules.rules]

    def _fit(self, X: Data, is_whole: bool, groups: Any = None, times: Any = None) -> None:
        """Unless it `is_whole`, the model is not calibrated, and leaves no cell empty."""
        self._forget()
        rules.whole(1, 192).check("n_components", self.n_components)
        rules.number(lambda n: n in range(2, _MOST_BINS + 1), f"from 2 to {_MOST_BINS}").check(
            "n_bins", self.n_bins
        )
        rules.repetitions(1, 2000).or_auto().check("n_updates", self.n_updates)
        rules.positive(0.02).check("learning_rate", self.learning_rate)
        rules.not_negative(1.5).check("l2", self.l2)
        rules.FLAG.check("rules", self.rules)
        frame = self._frame(X, reset=True)
        ties = Ties.of(len(frame), groups, times)
        self.columns_ = [name if isinstance(name, str | int) else str(name) for name in frame]
        notes = self._learn_schema(frame)
        strays = Strays.find(values := self._read(frame), columns := self.schema_.columns)
        self._tell(notes + strays.notes)
        sizes = list(map(n_categories, columns))
        check_memory(0, (sum(n or self.n_bins for n in sizes), self.n_components), 2000)
        n_updates = self.n_updates
        if isinstance(n_updates, str):
            n_updates = round(_UPDATES_PER_ROOT_OF_ROWS * math.sqrt(len(values)))
            n_updates = min(max(n_updates, _FEWEST_UPDATES), _MOST_UPDATES)
        penalty = self.l2 * np.clip((len(sizes) - 1) / _MANY_COLUMNS, 1 / _MANY_COLUMNS, 1)
        schedule = Schedule(self.n_components, n_updates, self.learning_rate, float(penalty))

        def learn_rules(rows: Doubles) -> Rulebook:
            return Rulebook.learn(rows, columns, is_whole) if self.rules else Rulebook()

        with self._seeded(Branch.PRETRAINING) as rng:
            settings = int(self.n_bins), schedule, learn_rules, is_whole
            fitter = Fitter(self._backend(), strays, columns, *settings, rng)
            self.model_: CalibratedModel = (
                fitter.calibrated(ties) if is_whole else fitter.uncalibrated()
            )

    def _learn_schema(self, frame: pd.DataFrame) -> list[Note]:
        categorical, dropped = (
            {pick(name, self.columns_, role) for name in texts_of(getattr(self, role))}
            for role in ("categorical", "drop")
        )
        frame = frame.set_axis(pd.Index(self.columns_, object), axis=1).drop(columns=[*dropped])
        schema, notes = learn_schema(frame, categorical, texts_of(self.missing))
        kept, pairs = [], list(schema.match(frame))
        numbers = pd.DataFrame({c.name: c.read(cells) for c, cells in pairs if not n_categories(c)})
        for column, cells in pairs:
            is_doubted = column.name not in categorical
            if is_doubted and is_identifier(column, cells, numbers):
                notes.append(Note(column.name, f"is an ID or free text{LEFT_OUT}"))
                continue
            if pd.Series(column.read(cells)).nunique() == 1:
                notes.append(Note(column.name, "is constant"))
            if is_doubted and isinstance(column, CategoryColumn):
                if (common := without_rare_values(column, cells)) is not column:
                    notes.append(
                        Note(
                            column.name,
                            "has rare values that may name someone, which are not learnt",
                        )
                    )
                column = common
            kept.append(column)
        self.schema_ = replace(schema, columns=kept)
        if not kept:
            raise InputError(f"No column is left to model. {' '.join(sentences(notes)[:3])}")
        return notes

    def _tell(self, notes: list[Note]) -> None:
        notes = sorted(map(_for_python_too, notes), key=lambda n: self.columns_.index(n.name))
        self.notes_ = [sentence for note in notes for sentence in sentences([note])]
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

    def _completion(self, values: Doubles, are_rows: bool = True) -> Completion:
        return Completion.of(self._backend(), self.model_, values, are_rows)

    def _impute(self, X: Data) -> Data:
        values = self._read(frame := self._frame(X))
        with self._seeded(Branch.SAMPLING) as rng:
            return like(X, self._filled(frame, self._completion(values).best_guesses(rng)))

    def _filled(self, frame: pd.DataFrame, values: Doubles) -> pd.DataFrame:
        result, schema = frame.copy(), self.schema_
        for column, place, own in zip(schema.columns, schema.places(frame), values.T, strict=True):
            cells = frame.iloc[:, place]
            is_missing = column.is_missing(schema.prepared(column, cells))
            if (is_missing := is_missing & ~np.isnan(own)).any():
                new, decimal = own[is_missing] * column.unit, schema.decimal or "."
                result.isetitem(place, with_values(column, cells, is_missing, new, decimal))
        return result


def _for_python_too(note: Note) -> Note:
    """The same fit serves the command line, so a remedy is spelt for both."""
    text, flag, codes = note.text.partition("--missing ")
    if not flag:
        return note
    items = (c if re.fullmatch(r"-?[\d.]+", c) else repr(c) for c in codes.split(","))
    return Note(note.name, f"{text}missing=[{', '.join(items)}] in Python, or {flag}{codes}")


def like(X: Data, frame: pd.DataFrame) -> Data:
    return frame if isinstance(X, pd.DataFrame) else frame.to_numpy(copy=True)


def pick(name: Any, names: Sequence[Any], role: str) -> Any:
    texts = list(map(str, names))
    if (found := find_column(str(name), texts)) is None:
        raise InputError(f"{role}: {name!r} is not a column. Use one of: {listed(texts, 30)}.")
    return names[texts.index(found)]
