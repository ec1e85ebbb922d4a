"""What a kind of column can do, and the two commonest kinds: numbers and categories."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from dbn.units import MOST_CATEGORIES

from .cells import (
    MISSING_SPELLINGS,
    has_leading_zeros,
    is_declared,
    is_mostly_numbers,
    is_text,
    require_numbers,
    to_dates,
    to_keys,
    to_text,
)
from .times import is_mostly_times

Values = NDArray[np.float64]  # a number or a category's code for each row; NaN where it is missing
UNKNOWN = -1.0  # the code of a category that training did not see
LONG_INTEGER = 2**53  # from here on, a float skips whole numbers
SPELLINGS_SEEN = 1000

_FAR_FROM_ZERO = 1000  # times a column's range: float32 would round its differences away
_FEWEST_IDS = 10
_NAME_OF_AN_ID = r"(?i:(.*[ _.-])?(id|key|no|nr)|index|unnamed.*)|.*[a-z](Id|ID)"


@dataclass(frozen=True)
class Column:
    """What training rows showed of a column: how its cells become values, and values features.

    A kind defines `accept`, `read` and `cells`. The rest suits any quantity.
    """

    name: Any
    dtype: str = "float64"  # of the training cells, which samples get
    fill: float = 0.0  # the value that a network gets for a missing one
    offset: float = 0.0
    flags_missing: bool = False  # with one more feature

    title: ClassVar[str] = "numbers"
    unit: ClassVar[int] = 1  # of values, in which the model of a table rounds them

    @classmethod
    def accept(cls, name: Any, cells: pd.Series, decimal: str) -> Self | None:
        """The column that these training cells make, unless they are of another kind."""
        raise NotImplementedError

    def read(self, cells: pd.Series) -> Values:
        raise NotImplementedError

    def cells(self, values: Values) -> pd.Series:
        """The inverse of `read`, for values that are not missing."""
        raise NotImplementedError

    def cells_like(self, values: Values, present: pd.Series, decimal: str) -> pd.Series:
        """The same, typed and spelt to stand among the `present` cells."""
        return self.cells(values).astype(str) if is_text(present) else self.cells(values)

    def parsed(self, cells: pd.Series, decimal: str) -> pd.Series:
        """The cells as a DataFrame would hold them, whichever file they came from."""
        return to_text(cells, keeps_spelling=True) if cells.dtype.kind == "O" else cells

    def settled(self, cells: pd.Series) -> pd.Series:
        """Parsed cells in a form in which any few of them are still of this kind."""
        return cells

    @property
    def needs_text(self) -> bool:
        """Whether a file's reader would lose something by parsing its cells as floats."""
        return True

    def is_missing(self, cells: pd.Series) -> NDArray[np.bool_]:
        return np.isnan(self.read(cells))

    def is_id(self, cells: pd.Series) -> bool:
        return False

    def doubts(self, cells: pd.Series) -> Iterator[str]:
        """How these training cells may have been misread, each to follow the column's name."""
        yield from ()

    def fitted_to(self, values: Values) -> Self:
        known = values[~np.isnan(values)]
        if not len(known):
            return self
        is_far = abs(known.min()) > _FAR_FROM_ZERO * np.ptp(known)
        fill, offset = float(np.median(known)), float(known.min() * is_far)
        return replace(self, fill=fill, offset=offset, flags_missing=len(known) < len(values))

    @property
    def n_numbers(self) -> int:
        """The features that are numbers in the data itself."""
        return 1

    @property
    def width(self) -> int:
        return 1 + self.flags_missing

    def features(self, cells: pd.Series) -> Any:
        """(rows, width), as a sparse matrix if most are zero."""
        is_missing = np.isnan(values := self.read(cells))
        filled = np.where(is_missing, self.fill, values) - self.offset
        return np.column_stack([filled, *self._cycles(values), *[is_missing] * self.flags_missing])

    def decode(self, features: NDArray[Any]) -> Any:
        """The cells that these features come closest to."""
        cells = self.cells(self._nearest(features.astype(float)))
        return cells.mask(features[:, -1] > 0.5) if self.flags_missing else cells

    def _cycles(self, values: Values) -> list[NDArray[Any]]:
        return []

    def _nearest(self, features: Values) -> Values:
        return features[:, 0] + self.offset


@dataclass(frozen=True)
class NumberColumn(Column):
    """An infinity is read as a missing value."""

    origin: int = 0  # of whole numbers too long for floats; the values are their distances from it

    @classmethod
    def accept(cls, name: Any, cells: pd.Series, decimal: str) -> Self | None:
        if has_leading_zeros(cells) or not is_mostly_numbers(cells, decimal):
            return None
        numbers, origin = require_numbers(cells, decimal), 0
        if cells.dtype.kind != "f" and np.fmin.reduce(np.abs(numbers.to_numpy())) >= LONG_INTEGER:
            origin = min((n for n in _integers(cells) if n is not None), default=0)
        column = cls(name, str(cells.dtype), origin=origin)
        return column.fitted_to(column.read(cells if origin else numbers))

    def read(self, cells: pd.Series) -> Values:
        values = require_numbers(cells).to_numpy() - float(self.origin)
        if self.origin:
            pairs = zip(_integers(cells), values, strict=True)
            values = np.array([v if n is None else n - self.origin for n, v in pairs], float)
        return np.where(np.isinf(values), np.nan, values)

    def cells(self, values: Values) -> pd.Series:
        dtype = pd.api.types.pandas_dtype(self.dtype)
        if self.origin:
            return self._whole(values).astype(dtype if dtype.kind in "iu" else object)
        fits = dtype.kind == "f" or (dtype.kind in "iu" and not (values % 1 != 0).any())
        return pd.Series(values).astype(dtype if fits else float)

    def cells_like(self, values: Values, present: pd.Series, decimal: str) -> pd.Series:
        kind = pd.api.types.infer_dtype(present)
        if kind == "integer":
            return self._whole(values)
        if kind == "decimal":
            return self.cells(values).map(lambda n: Decimal(str(n)).quantize(present.iloc[0]))
        if kind != "string":
            return self.cells(values)
        if self.origin:
            return self._whole(values).map(str)
        # They get as many decimals as the others, if those agree and that loses none.
        texts = present.iloc[:SPELLINGS_SEEN]
        lengths = list({len(text.strip().partition(decimal)[2]) for text in texts})
        is_fixed = len(lengths) == 1 and (values.round(lengths[0]) == values).all()
        style = f"_.{lengths[0]}f" if is_fixed else "_.15g"
        grouped = re.search(rf"\d([^\deE{decimal}\n])\d{{3}}", "\n".join(texts))
        marks = str.maketrans({".": decimal, "_": grouped[1] if grouped else ""})
        return pd.Series([format(value, style).translate(marks) for value in values], dtype=object)

    def parsed(self, cells: pd.Series, decimal: str) -> pd.Series:
        numbers = require_numbers(cells, decimal)
        if self.origin:
            return cells.mask(numbers.isna())
        return cells if cells.dtype.kind in "iu" and not cells.hasnans else numbers

    def settled(self, cells: pd.Series) -> pd.Series:
        return pd.Series(self.read(cells), cells.index)

    @property
    def needs_text(self) -> bool:
        return bool(self.origin)

    def is_missing(self, cells: pd.Series) -> NDArray[np.bool_]:
        return require_numbers(cells).isna().to_numpy()

    def is_id(self, cells: pd.Series) -> bool:
        return bool(re.fullmatch(_NAME_OF_AN_ID, str(self.name))) and never_recur(self.read(cells))

    def doubts(self, cells: pd.Series) -> Iterator[str]:
        if self.flags_missing and np.isinf(require_numbers(cells)).any():
            yield "has infinities, which count as missing values"

    def _whole(self, values: Values) -> pd.Series:
        return pd.Series([self.origin + round(value) for value in values.tolist()], dtype=object)


@dataclass(frozen=True)
class CategoryColumn(Column):
    """A feature for each category. Any other value sets none of them."""

    categories: list[Any] = field(default_factory=list)  # the commonest first, as most often spelt
    keeps_case: bool = False
    aliases: dict[str, str | None] = field(default_factory=dict)  # for another key; None is missing

    title = "categories"

    @classmethod
    def accept(cls, name: Any, cells: pd.Series, decimal: str) -> Self:
        keys, exact = to_keys(cells), to_keys(cells, keeps_case=True)
        keeps_case = is_declared(cells) and exact.nunique() > keys.nunique()
        spelt = _spellings(cells, exact if keeps_case else keys)
        commonest = list(spelt.values())[:MOST_CATEGORIES]
        kept = list(map(storable_cell, commonest))
        dtype = str(cells.dtype) if kept == commonest else "object"
        return cls(name, dtype, 0.0, 0.0, keys.hasnans, kept, keeps_case)

    @cached_property
    def keys(self) -> list[str]:
        return to_keys(pd.Series(self.categories, dtype=object), self.keeps_case).tolist()

    def read(self, cells: pd.Series) -> Values:
        codes = pd.Index(self.keys, dtype=object).get_indexer(keys := self._keys_of(cells))
        return np.where(keys.isna(), np.nan, codes)

    def cells(self, values: Values) -> pd.Series:
        return pd.Series(np.array(self.categories, object)[values.astype(int)]).astype(self.dtype)

    def cells_like(self, values: Values, present: pd.Series, decimal: str) -> pd.Series:
        """A category such as an interval is stored as its text, so a present cell stands for it."""
        cells = [self.categories[int(code)] for code in values]
        if is_text(present):
            return pd.Series(list(map(str, cells)), dtype=object)
        distinct = present.drop_duplicates()
        own = dict(zip(self.read(distinct), distinct.astype(object), strict=True))
        new = pd.Series(list(map(own.get, values, cells)), dtype=object)
        if len(present) and present.dtype.kind in "iuf":
            numbers = pd.to_numeric(new, errors="coerce")
            return new if numbers.hasnans else numbers
        return new

    def parsed(self, cells: pd.Series, decimal: str) -> pd.Series:
        texts = to_text(cells, keeps_spelling=True)
        return texts.astype("category") if is_declared(cells) else texts

    def settled(self, cells: pd.Series) -> pd.Series:
        return self._keys_of(cells).astype("category")

    def doubts(self, cells: pd.Series) -> Iterator[str]:
        if len(self.keys) == MOST_CATEGORIES and (self.read(cells) == UNKNOWN).any():
            yield f"has over {MOST_CATEGORIES:,} different values, of which the commonest count"
        if is_declared(cells):
            return
        for key, category in zip(self.keys, self.categories, strict=True):
            if key in ("na", "n/a", "nan", "null"):
                yield (
                    f"has the category {category!r}. If that means no value, empty those cells or "
                    f"pass --missing {category}"
                )
        if cells.dtype.kind == "O" and is_mostly_times(cells):
            yield (
                "is read as text, since no date shows whether the day or the month comes first. "
                "Write dates as in 2024-03-31"
            )

    def counts(self, cells: pd.Series) -> NDArray[np.intp]:
        codes = self.read(cells)
        return np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(self.categories))

    def is_free_text(self, cells: pd.Series) -> bool:
        """Most cells have a value that no other has."""
        counts = self._keys_of(cells).value_counts()
        return len(counts) >= _FEWEST_IDS and 2 * (counts == 1).sum() > counts.sum()

    @property
    def n_numbers(self) -> int:
        return 0

    @property
    def width(self) -> int:
        return len(self.categories) + self.flags_missing

    def features(self, cells: pd.Series) -> Any:
        of_missing = len(self.categories) if self.flags_missing else UNKNOWN
        codes = np.nan_to_num(self.read(cells), nan=of_missing).astype(np.int32)
        starts = np.append(0, np.cumsum(codes >= 0)).astype(np.int32)
        ones = np.ones(starts[-1], np.float32)
        return sparse.csr_array((ones, codes[codes >= 0], starts), (len(codes), self.width))

    def _nearest(self, features: Values) -> Values:
        return features[:, : len(self.categories)].argmax(axis=1).astype(float)

    def _keys_of(self, cells: pd.Series) -> pd.Series:
        """A date is the same category in any spelling."""
        codes, found = pd.factorize(to_keys(cells, self.keeps_case))
        keys = [self.aliases.get(key, key) for key in found]
        if (known := to_dates(self.keys)) and (days := to_dates(found)):
            by_day, own = dict(zip(known, self.keys, strict=True)), set(self.keys)
            keys = [k if k in own else by_day.get(d, k) for k, d in zip(keys, days, strict=True)]
        return pd.Series(np.array([*keys, None], object)[codes], cells.index, object)


@dataclass(frozen=True)
class BooleanColumn(CategoryColumn):
    """Two categories, which a network gets as one feature."""

    @classmethod
    def accept(cls, name: Any, cells: pd.Series, decimal: str) -> Any:
        missing = dict.fromkeys(word.casefold() for word in MISSING_SPELLINGS)
        if cells.dtype.kind not in "bO" or any(
            str(cell).strip().casefold() not in ("true", "false", *missing)
            for cell in cells.dropna().unique()
        ):
            return None
        spelt = _spellings(cells, to_keys(cells))
        if not spelt.keys() & {"true", "false"}:
            return None
        both = [storable_cell(spelt.get(str(bit).lower(), bit)) for bit in (False, True)]
        aliases = missing | {"0": "false", "1": "true"}
        column = cls(name, str(cells.dtype), categories=both, aliases=aliases)
        return replace(column.fitted_to(column.read(cells)), offset=0.0)

    def cells_like(self, values: Values, present: pd.Series, decimal: str) -> pd.Series:
        if present.dtype.kind == "b":
            return pd.Series(values > 0)
        return super().cells_like(values, present, decimal)

    def settled(self, cells: pd.Series) -> pd.Series:
        return pd.Series(self.read(cells), cells.index).replace(UNKNOWN, np.nan)

    @property
    def n_numbers(self) -> int:
        return 1

    @property
    def width(self) -> int:
        return 1 + self.flags_missing

    def features(self, cells: pd.Series) -> Any:
        bits = NumberColumn(self.name, fill=self.fill, flags_missing=self.flags_missing)
        return bits.features(self.settled(cells))

    def _nearest(self, features: Values) -> Values:
        return (features[:, 0] > 0.5).astype(float)


def never_recur(values: Values) -> bool:
    """Whole numbers, which are enough for that to be no accident."""
    known = values[~np.isnan(values)]
    return len(np.unique(known)) == len(known) >= _FEWEST_IDS and not (known % 1).any()


def storable_cell(cell: Any) -> Any:
    """As a model file can hold it."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return cell if isinstance(cell, str | int | float) else to_text(pd.Series([cell])).iloc[0]


def _spellings(cells: pd.Series, keys: pd.Series) -> dict[str, Any]:
    """Each key's commonest cell. Keys go by count and first appearance, which no spelling moves."""
    codes, distinct = pd.factorize(cells)
    pairs = pd.DataFrame({"key": keys.to_numpy(), "cell": codes}).value_counts(sort=False)
    commonest = dict(pairs.sort_values(ascending=False, kind="stable").index[::-1].tolist())
    order = keys.value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    spelt = distinct.tolist()
    return {key: spelt[commonest[key]] for key in order}


def _integers(cells: pd.Series) -> list[int | None]:
    return [int(t) if t and re.fullmatch(r"[-+]?\d+", t) else None for t in to_text(cells)]
