"""How each kind of column becomes features, as learned from training rows."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from dbn.data.formats.blocks import (
    image_shape_of,
    is_sparse_block,
    pack_images,
    pack_sparse,
    unpack,
    warn_if_shifted,
)
from dbn.errors import InputError

from .cells import place, require_numbers, to_dates, to_text
from .times import OpenOrderError, from_seconds, is_mostly_times, to_seconds

MOST_CATEGORIES = 100
DAY = 86_400  # seconds
THURSDAY = 3  # on which 1970 began
_FAR_FROM_ZERO = 1000  # times a column's spread: float32 would round its differences away


@dataclass(frozen=True)
class Column:
    """Numbers, or text."""

    name: str
    categories: list[str] | None = None  # one feature each; any other value is all zeros
    fill: float = 0.0
    offset: float = 0.0
    flags_missing: bool = False
    keeps_thousands: bool = False  # older model files have the category "1,000" as "1"
    keeps_case: bool = False

    @property
    def width(self) -> int:
        return (1 if self.categories is None else len(self.categories)) + self.flags_missing

    @classmethod
    def fit(cls, name: str, values: pd.Series) -> "Column":
        has_gaps = bool(values.isna().any())
        if pd.api.types.is_float_dtype(values):
            known = values.dropna().to_numpy()
            if not len(known):
                return cls(name)
            is_far = abs(known.min()) > _FAR_FROM_ZERO * np.ptp(known)
            return cls(name, None, float(np.median(known)), float(known.min() * is_far), has_gaps)
        keeps_case = is_declared(values) and differ_in_case(values.cat.categories.to_series())
        # Ordered by count and first appearance, so that the spelling changes nothing.
        counts = _keys(values, keeps_case).value_counts(sort=False)
        counts = counts.sort_values(ascending=False, kind="stable")
        recurring = counts.index[counts > 1][:MOST_CATEGORIES].tolist()
        flags_missing = has_gaps and bool(recurring)
        return cls(name, recurring, 0.0, 0.0, flags_missing, True, keeps_case)

    def features(self, values: pd.Series) -> Any:
        """(rows, width), as a sparse matrix if most are zero."""
        if self.categories is None:
            return self._shifted(require_numbers(values).to_numpy())
        values = self.spelled_as_known(values)
        codes = pd.Index(self.categories, dtype=object).get_indexer(values).astype(np.int32)
        if self.flags_missing:
            codes[values.isna().to_numpy()] = len(self.categories)
        starts = np.append(0, np.cumsum(codes >= 0)).astype(np.int32)
        ones = np.ones(starts[-1], np.float32)
        return sparse.csr_array((ones, codes[codes >= 0], starts), (len(codes), self.width))

    def encode(self, values: pd.Series, out: NDArray[np.float32]) -> None:
        features = self.features(values)
        out[:] = features.toarray() if sparse.issparse(features) else features

    def _shifted(self, numbers: NDArray[Any], *derived: NDArray[Any]) -> NDArray[Any]:
        is_gap = np.isnan(numbers)
        filled = np.where(is_gap, self.fill, numbers) - self.offset
        return np.column_stack([filled, *derived, *[is_gap] * self.flags_missing])

    def spelled_as_known(self, values: pd.Series) -> pd.Series:
        """A date is the same category in any spelling."""
        keys, categories = _keys(values, self.keeps_case), self.categories or []
        if not self.keeps_thousands:
            keys = keys.map(lambda key: re.sub(r"^(-?\d+)[.,]000$", r"\1", key), na_action="ignore")
        given = keys.dropna().unique().tolist()
        if (known := to_dates(categories)) and (days := to_dates(given)):
            spellings = dict(zip(known, categories, strict=True))
            pairs = zip(given, days, strict=True)
            return keys.map({k: k if k in categories else spellings.get(d, k) for k, d in pairs})
        return keys

    def decode(self, features: NDArray[Any]) -> pd.Series:
        """The value that these features come closest to."""
        if self.categories is None:
            values = pd.Series(features[:, 0] + self.offset)
        else:
            values = pd.Series(self.categories).take(features[:, : len(self.categories)].argmax(1))
        values = values.reset_index(drop=True)
        return values.mask(features[:, -1] > 0.5) if self.flags_missing else values


@dataclass(frozen=True)
class TimeColumn(Column):
    """Seconds since 1970, the weekday from Monday, and the time of day as a point on a circle."""

    has_clock: bool = False
    day_first: bool | None = None  # for new dates that leave it open

    @property
    def width(self) -> int:
        return 8 + 2 * self.has_clock + self.flags_missing

    @classmethod
    def fit(cls, name: str, values: pd.Series) -> Column:
        seconds, day_first = to_seconds(values)
        known = seconds.dropna().to_numpy()
        middle = float(np.median(known)) if len(known) else 0.0
        has_gaps, has_clock = len(known) < len(seconds), bool((known % DAY).any())
        return cls(name, None, middle, middle, has_gaps, has_clock=has_clock, day_first=day_first)

    def features(self, values: pd.Series) -> Any:
        seconds = to_seconds(values, self.day_first)[0].to_numpy()
        weekday = (seconds // DAY + THURSDAY) % 7
        angle = math.tau / DAY * (seconds % DAY)
        clock = np.nan_to_num([np.sin(angle), np.cos(angle)]) if self.has_clock else ()
        return self._shifted(seconds, weekday[:, None] == np.arange(7), *clock)

    def decode(self, features: NDArray[Any]) -> pd.Series:
        step = 1 if self.has_clock else DAY
        return from_seconds((super().decode(features.astype(float)) / step).round() * step)


@dataclass(frozen=True, kw_only=True)
class BlockColumn(Column):
    """Each cell is an array of this shape, and each of its numbers a feature."""

    shape: list[int]

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    def pack(self, rows: Any) -> Any:
        """An array or a matrix as such a column's cells."""
        raise NotImplementedError

    def decode(self, features: NDArray[Any]) -> Any:
        return pd.DataFrame(features, columns=[f"x{n}" for n in range(1, self.width + 1)])


@dataclass(frozen=True, kw_only=True)
class ImageColumn(BlockColumn):
    def features(self, values: pd.Series) -> Any:
        if image_shape_of(values) != self.shape:
            raise InputError("The model takes images. Name a folder of them.")
        return unpack(values)

    def pack(self, rows: Any) -> Any:
        if np.shape(rows)[1:] not in [tuple(self.shape), (self.width,)]:
            raise InputError(f"Pass images as (rows, channels, height, width), each {self.shape}.")
        return pack_images(np.reshape(rows, (-1, *self.shape)))


@dataclass(frozen=True, kw_only=True)
class SparseColumn(BlockColumn):
    """Indices that training did not reach are passed over, as in LIBSVM."""

    first: int  # the index of the first feature

    @classmethod
    def fit(cls, name: str, values: pd.Series) -> Column:
        matrix = unpack(values, 2)
        first = int(matrix.indices.min(initial=1))
        return cls(name, shape=[int(matrix.shape[1]) - first], first=first)

    def features(self, values: pd.Series) -> Any:
        if not is_sparse_block(values):
            raise InputError("The model takes sparse rows, as in a LIBSVM file.")
        matrix = unpack(values, stop := self.first + self.width)
        if not (is_fine := np.abs(matrix.data) <= np.finfo(np.float32).max).all():
            row = np.searchsorted(matrix.indptr, is_fine.argmin(), "right") - 1
            raise InputError(f"{place(values.iloc[row:])} has a gap or an infinity. Give a number.")
        warn_if_shifted(matrix, self.first, stop)
        return matrix.astype(np.float32)[:, self.first : stop]

    def pack(self, rows: Any) -> Any:
        return pack_sparse(sparse.csr_array(rows), self.first)


def fit_column(name: str, values: pd.Series) -> Column:
    if is_sparse_block(values):
        return SparseColumn.fit(name, values)
    if shape := image_shape_of(values):
        return ImageColumn(name, shape=shape)
    if pd.api.types.is_numeric_dtype(values):
        return Column.fit(
            name, values if pd.api.types.is_bool_dtype(values) else require_numbers(values)
        )
    if not is_declared(values) and is_mostly_times(values):
        try:
            return TimeColumn.fit(name, values)
        except OpenOrderError:
            pass  # they stay text, which draws a warning
        except InputError as error:
            raise InputError(f"{error} Or make the column categorical.") from None
    return Column.fit(name, values)


def is_declared(values: pd.Series) -> bool:
    """Categories by their type, which are taken as they are."""
    return isinstance(values.dtype, pd.CategoricalDtype)


def differ_in_case(values: pd.Series) -> bool:
    return _keys(values, True).nunique() > _keys(values, False).nunique()


def _keys(values: pd.Series, keeps_case: bool) -> pd.Series:
    codes, texts = pd.factorize(to_text(values))
    keys = np.array([*(texts if keeps_case else map(str.casefold, texts)), None], dtype=object)
    return pd.Series(keys[codes], values.index, object)
