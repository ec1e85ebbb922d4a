"""Input of any storage, handed to a back end as scaled float32 rows, a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbn.errors import InputError, RowError

Floats = NDArray[np.float32]

CHUNK_VALUES = 2**20  # 4 MiB of float32: a converted chunk is still in cache when it is used
CONVERT_ONCE_VALUES = 2**23
_LARGEST = 1e30  # of a scaled value, so that its products with weights stay within float32


class Bend(NamedTuple):
    """Maps each of these features z to asinh(z) · gain + shift."""

    features: NDArray[np.intp]
    gain: NDArray[np.float64]
    shift: NDArray[np.float64]

    def of_all(self, width: int) -> NDArray[np.float64]:
        """The gains and shifts of so many features. Those that are not bent have zeros."""
        result = np.zeros((2, width))
        result[:, self.features] = self.gain, self.shift
        return result

    def fits(self, width: int) -> bool:
        features = np.asarray(self.features)
        is_index = features.dtype.kind in "iu" and np.all((features >= 0) & (features < width))
        return bool(is_index) and {np.shape(part) for part in self} == {(features.size,)}


class Scaling(NamedTuple):
    """Maps a row x to (x - low) · factor, after it has picked these `columns`, if any.

    That is then clipped to the `limits`, and bent. One that `is_one_hot` maps x to x == low, and
    picks a column once for each of its codes.
    """

    low: NDArray[np.float64]
    factor: NDArray[np.float64]
    columns: NDArray[np.intp] | None = None
    is_one_hot: bool = False
    limits: NDArray[np.float64] | None = None  # (2, features)
    bend: Bend | None = None

    @classmethod
    def one_hot(cls, n_categories: NDArray[np.intp]) -> "Scaling":
        codes = np.concatenate([np.arange(n, dtype=float) for n in n_categories])
        columns = np.repeat(np.arange(len(n_categories)), n_categories)
        return cls(codes, np.ones_like(codes), columns, is_one_hot=True)

    def fits(self, n_features: int) -> bool:
        width = n_features if self.columns is None else len(self.columns)
        are_limits_right = self.limits is None or np.shape(self.limits) == (2, width)
        is_bend_right = self.bend is None or self.bend.fits(width)
        is_affine_right = np.shape(self.low) == np.shape(self.factor) == (width,)
        return is_affine_right and are_limits_right and is_bend_right

    def fenced(self, fences: NDArray[np.float64]) -> "Scaling":
        """With limits that are given in the features' own units."""
        with np.errstate(over="ignore", invalid="ignore"):
            limits = np.where(self.factor > 0, (fences - self.low) * self.factor, fences)
        return self._replace(limits=limits if np.isfinite(limits).any() else None)

    def times(self, gains: NDArray[Any]) -> "Scaling":
        inner, bend = gains.astype(float), self.bend
        if bend is not None:
            inner[bend.features], outer = 1, gains[bend.features]
            bend = Bend(bend.features, bend.gain * outer, bend.shift * outer)
        limits = None if self.limits is None else self.limits * inner
        return self._replace(factor=self.factor * inner, limits=limits, bend=bend)


@dataclass(frozen=True)
class Rows:
    """A view of `source`, which is an array, a memory map or a CSR matrix."""

    source: Any
    scaling: Scaling | None = None
    subset: NDArray[np.intp] | None = None

    def __post_init__(self) -> None:
        if self.scaling is not None and not self.scaling.fits(self.source.shape[1]):
            raise InputError("The model's scaling does not fit its features. Fit it again.")

    def __len__(self) -> int:
        return self.source.shape[0] if self.subset is None else len(self.subset)

    @property
    def width(self) -> int:
        return self.source.shape[1] if self._columns is None else len(self._columns)

    @property
    def n_categories(self) -> NDArray[np.intp] | None:
        """Of each column of the source, if it holds codes."""
        is_coded = self.scaling is not None and self.scaling.is_one_hot
        return np.bincount(np.asarray(self._columns)) if is_coded else None

    @property
    def _source_width(self) -> int:
        """Of a block in memory, before its columns are picked."""
        return max(self.width, 0 if sparse.issparse(self.source) else self.source.shape[1])

    @property
    def _columns(self) -> NDArray[np.intp] | None:
        return None if self.scaling is None else self.scaling.columns

    @property
    def is_ready(self) -> bool:
        """Whether a kernel can read `source` where it lies."""
        return (
            self.scaling is None
            and self.subset is None
            and isinstance(self.source, np.ndarray)
            and self.source.dtype == np.float32
            and self.source.flags.c_contiguous
        )

    def unscaled(self, which: slice | NDArray[np.integer]) -> NDArray[Any]:
        """The chosen rows as a dense array of the source's own type."""
        block = self.source[which if self.subset is None else self.subset[which]]
        block = block if self._columns is None else block[:, self._columns]
        return block.toarray() if sparse.issparse(block) else block

    def take(self, which: slice | NDArray[np.integer]) -> Floats:
        """The chosen rows, scaled, as contiguous float32."""
        block = self.unscaled(which)
        if self.scaling is not None and self.scaling.is_one_hot:
            block = block == self.scaling.low.astype(np.float32)
        elif self.scaling is not None:
            # Wide types are shifted before they are narrowed: 1e9 + 1 is not a float32.
            low, factor = self.scaling.low, self.scaling.factor
            is_extreme = max(factor.max(), np.abs(low).max()) > _LARGEST
            precision = np.promote_types(block.dtype, np.float64 if is_extreme else np.float32)
            with np.errstate(over="ignore", invalid="ignore"):
                block = block.astype(precision, copy=not sparse.issparse(self.source))
                block -= low.astype(precision)
                block *= factor.astype(precision)
                if (limits := self.scaling.limits) is not None:
                    block.clip(*limits.astype(precision), out=block)
                if (bend := self.scaling.bend) is not None:
                    bent = np.arcsinh(block[:, bend.features]) * bend.gain.astype(precision)
                    block[:, bend.features] = bent + bend.shift.astype(precision)
        if block.dtype.kind == "f" and (self.scaling is not None or block.itemsize > 4):
            self._refuse_huge(block, which)
        return np.ascontiguousarray(block, dtype=np.float32)

    def for_kernel(self, which: NDArray[np.int32]) -> tuple[Floats, NDArray[np.int32]]:
        """An array, and the numbers that these rows have in it. It is a copy only if need be."""
        if self.is_ready:
            return self.source, which
        return self.take(which), np.arange(len(which), dtype=np.int32)

    def means(self) -> NDArray[np.float64]:
        sums = [self.take(chunk).sum(axis=0, dtype=float) for chunk in self.chunks()]
        return np.asarray(sum(sums)) / len(self)

    def number_of(self, row: int) -> int:
        """In the source."""
        return row if self.subset is None else int(self.subset[row])

    def _refuse_huge(self, block: NDArray[Any], which: slice | NDArray[np.integer]) -> None:
        if block.size and not -_LARGEST <= block.min() <= block.max() <= _LARGEST:
            first = (np.abs(block) <= _LARGEST).all(axis=1).argmin()
            raise RowError(self.number_of(int(np.arange(len(self))[which][first])))

    def chunks(self, multiple_of: int = 1, length: int | None = None) -> Iterator[slice]:
        """Slices of the rows, or of a list of `length` row numbers."""
        size = max(1, CHUNK_VALUES // (self._source_width * multiple_of)) * multiple_of
        return (slice(start, start + size) for start in range(0, length or len(self), size))

    def select(self, which: NDArray[np.intp]) -> "Rows":
        return Rows(self.source, self.scaling, which if self.subset is None else self.subset[which])

    def times(self, gains: NDArray[Any]) -> "Rows":
        """With a factor above 0 on each feature."""
        scaling = self.scaling or Scaling(np.zeros(self.width), np.ones(self.width))
        return Rows(self.source, scaling.times(gains), self.subset)

    def for_many_passes(self) -> "Rows":
        """Convert small input once instead of in every epoch."""
        if self.is_ready or len(self) * self.width > CONVERT_ONCE_VALUES:
            return self
        converted = np.empty((len(self), self.width), np.float32)
        for chunk in self.chunks():
            converted[chunk] = self.take(chunk)
        return Rows(converted)
