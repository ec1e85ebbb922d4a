"""The kinds of column whose every cell is many numbers: images, and sparse rows."""

import math
from dataclasses import dataclass
from typing import Any, Self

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

from .cells import place
from .kinds import Column


@dataclass(frozen=True, kw_only=True)
class BlockColumn(Column):
    """Each cell is an array of this shape, and each of its numbers a feature."""

    shape: list[int]

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def n_numbers(self) -> int:
        return self.width

    @property
    def needs_text(self) -> bool:
        return False

    def parsed(self, cells: pd.Series, decimal: str) -> pd.Series:
        return cells

    def pack(self, rows: Any) -> Any:
        """An array or a matrix as such a column's cells."""
        raise NotImplementedError

    def decode(self, features: NDArray[Any]) -> Any:
        return pd.DataFrame(features, columns=[f"x{n}" for n in range(1, self.width + 1)])


@dataclass(frozen=True, kw_only=True)
class ImageColumn(BlockColumn):
    @classmethod
    def accept(cls, name: Any, cells: pd.Series, decimal: str) -> Self | None:
        return cls(name, shape=shape) if (shape := image_shape_of(cells)) else None

    def features(self, cells: pd.Series) -> Any:
        if image_shape_of(cells) != self.shape:
            raise InputError("The model takes images. Name a folder of them.")
        return unpack(cells)

    def pack(self, rows: Any) -> Any:
        if np.shape(rows)[1:] not in [tuple(self.shape), (self.width,)]:
            raise InputError(f"Pass images as (rows, channels, height, width), each {self.shape}.")
        return pack_images(np.reshape(rows, (-1, *self.shape)))


@dataclass(frozen=True, kw_only=True)
class SparseColumn(BlockColumn):
    """Indices that training did not reach are passed over, as in LIBSVM."""

    first: int  # the index of the first feature

    @classmethod
    def accept(cls, name: Any, cells: pd.Series, decimal: str) -> Self | None:
        if not is_sparse_block(cells):
            return None
        matrix = unpack(cells, 2)
        first = int(matrix.indices.min(initial=1))
        return cls(name, shape=[int(matrix.shape[1]) - first], first=first)

    def features(self, cells: pd.Series) -> Any:
        if not is_sparse_block(cells):
            raise InputError("The model takes sparse rows, as in a LIBSVM file.")
        matrix = unpack(cells, stop := self.first + self.width)
        if not (is_fine := np.abs(matrix.data) <= np.finfo(np.float32).max).all():
            row = np.searchsorted(matrix.indptr, is_fine.argmin(), "right") - 1
            raise InputError(f"{place(cells.iloc[row:])} has no finite number. Give one.")
        warn_if_shifted(matrix, self.first, stop)
        return matrix.astype(np.float32)[:, self.first : stop]

    def pack(self, rows: Any) -> Any:
        return pack_sparse(sparse.csr_array(rows), self.first)
