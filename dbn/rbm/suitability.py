"""Whether a table's values suit a type of visible unit, and which type would."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbn.backends.rows import Rows
from dbn.errors import DataWarning, InputError, ResultWarning
from dbn.units import MOST_CATEGORIES

ROUNDING = 1e-6  # MinMaxScaler's output may lie this far outside [0, 1]
_VALUES_AT_ONCE = 2**16
_FEW_CODES = 30  # more are probably counts or grey levels

Test = Callable[[NDArray[Any]], NDArray[np.bool_]]

_TAKES: dict[str, tuple[str, Test]] = {
    "spin": ("Spin units model -1 and +1", lambda x: abs(x) == 1),
    "bernoulli": (
        "Bernoulli units model values within [0, 1]",
        lambda x: (x >= -ROUNDING) & (x <= 1 + ROUNDING),
    ),
    "categorical": (
        f"Categorical units model the codes 0, 1, 2, … below {MOST_CATEGORIES:,}",
        lambda x: (x >= 0) & (x < MOST_CATEGORIES) & (x == np.floor(x)),
    ),
}


@dataclass(frozen=True)
class Values:
    """An array or a CSR matrix, in which NaN suits every unit."""

    X: Any
    names: Sequence[Any] | None = None
    hint: str = ""

    def require(self, units: str, n_categories: NDArray[np.intp] | None = None) -> None:
        if complaint := self._complaint(units):
            raise InputError(complaint)
        if n_categories is not None and (stray := self._stray(lambda x: x < n_categories)):
            column, code = stray
            raise InputError(
                f"{self._column(column)} has the code {code:g}, and its categorical unit knows 0 "
                f"to {n_categories[column] - 1}. Train on rows that have every code, or give an "
                "RBM n_categories."
            )

    def warn_of_new_codes(self, n_categories: NDArray[np.intp]) -> None:
        if stray := self._stray(lambda x: x < n_categories):
            warnings.warn(
                f"{self._column(stray[0])} has the code {stray[1]:g}, which training did not see. "
                "Such a code turns none of the column's units on.",
                DataWarning,
                stacklevel=5,
            )

    def warn_unless_suited(self, units: str) -> None:
        if complaint := self._complaint(units):
            warnings.warn(complaint, DataWarning, stacklevel=5)

    def warn_unless_binary(self) -> None:
        if stray := self._stray(lambda x: (x == 0) | (x == 1)):
            warnings.warn(
                f"Bernoulli units give a probability only to rows of 0s and 1s, and "
                f"{self._column(stray[0]).lower()} has {stray[1]:g}. Binarise these rows, or the "
                "figures are no likelihoods.",
                ResultWarning,
                stacklevel=4,
            )

    def are_codes(self) -> bool:
        return not self._stray(lambda x: _TAKES["categorical"][1](x) & (x < _FEW_CODES), True)

    def _complaint(self, units: str) -> str | None:
        if units not in _TAKES or not (stray := self._stray(_TAKES[units][1], units != "spin")):
            return None
        column, value = stray
        cause = f"{_TAKES[units][0]}. {self._column(column)} has {value:g}."
        return f"{cause} {self.hint}{self._remedy()}"

    def _remedy(self) -> str:
        for units in ("spin", "bernoulli"):
            if not self._stray(_TAKES[units][1], units != "spin"):
                return f"These values suit visible_units='{units}'."
        if self.are_codes():
            return "Codes suit visible_units='categorical', and grey levels need MinMaxScaler."
        return (
            "Standardise measurements and pass visible_units='gaussian', or scale grey levels with "
            "MinMaxScaler for 'bernoulli'."
        )

    def _stray(self, suits: Test, zero_suits: bool = False) -> tuple[int, float] | None:
        """The first value that fails the test, with its column."""
        if sparse.issparse(self.X) and zero_suits:
            for start in range(0, self.X.nnz, _VALUES_AT_ONCE):
                if not (is_fine := suits(self.X.data[start : start + _VALUES_AT_ONCE])).all():
                    first = start + is_fine.argmin()
                    return int(self.X.indices[first]), float(self.X.data[first])
            return None
        rows = Rows(self.X)
        for chunk in rows.chunks():
            block = rows.unscaled(chunk)
            block = block.view(np.uint8) if block.dtype == bool else block
            if (
                not (is_fine := suits(block)).all()
                and not (is_fine := is_fine | np.isnan(block)).all()
            ):
                row, column = np.unravel_index(is_fine.argmin(), block.shape)
                return int(column), float(block[row, column])
        return None

    def _column(self, index: int) -> str:
        return f"Column {index}" if self.names is None else f"Column {self.names[index]!r}"


def values_of(model: Any, X: Any) -> Values:
    return Values(X, getattr(model, "feature_names_in_", None))
