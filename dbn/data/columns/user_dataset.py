"""A user's table as a data set for the study."""

import hashlib
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.dataset import Dataset, RowNumbers
from dbn.data.formats.blocks import is_block, is_sparse_block, unpack
from dbn.errors import InputError
from dbn.text import listed, printable

from .column_kinds import is_declared
from .encoding import Encoding
from .times import OpenOrderError, from_seconds, is_mostly_times, to_seconds
from .user_tables import UserTable


class TableDataset(Dataset):
    """`X` is a DataFrame, encoded anew for each split."""

    def features(self, rows: RowNumbers, fitted_on: RowNumbers) -> NDArray[Any]:
        return Encoding.fit(self.X.iloc[fitted_on]).apply_compactly(self.X.iloc[rows])

    @cached_property
    def width(self) -> int:
        """For estimates of time and memory only."""
        return Encoding.fit(self.X).width

    def _fingerprint(self) -> NDArray[Any]:
        if not (blocks := [name for name, column in self.X.items() if is_block(column)]):
            return pd.util.hash_pandas_object(self.X, index=False).to_numpy()
        block, rest = self.X[blocks[0]], self.X.drop(columns=blocks).assign(**{blocks[0]: 0})
        matrix, content = unpack(block), hashlib.sha256(str(block.dtype).encode())
        parts = (matrix.data, matrix.indices, matrix.indptr) if is_sparse_block(block) else [matrix]
        for part in (*parts, pd.util.hash_pandas_object(rest, index=False)):
            content.update(np.ascontiguousarray(part).data)
        return np.frombuffer(content.digest(), np.uint8)


def _settled(column: pd.Series) -> pd.Series:
    """Whether text is dates is decided on all rows, so that every split agrees."""
    if column.dtype != object or not is_mostly_times(column):
        return column
    try:
        return from_seconds(to_seconds(column)[0])
    except OpenOrderError:
        return column.astype("category")


def as_dataset(
    name: str, table: UserTable, test: UserTable | None, test_name: str | None
) -> TableDataset:
    def rows(part: UserTable, are_labelled: bool) -> pd.DataFrame:
        if part.target is None or not part.target.count():
            raise InputError("The --test file has no values of the target. Add that column.")
        chosen = part.target.notna() == are_labelled
        facts = pd.DataFrame({"y": part.target, "group": part.groups})
        return pd.concat({"X": part.features[chosen], "facts": facts[chosen]}, axis=1)

    settled = {name: _settled(column) for name, column in table.features.items()}
    table = replace(table, features=pd.DataFrame(settled, copy=False))
    parts = [rows(table, True), *([rows(test, True)] if test else []), rows(table, False)]
    everything = pd.concat([part for part in parts if len(part)], ignore_index=True)
    if test and table.groups is not None and test.groups is not None:
        shared = sorted(set(table.groups) & set(test.groups))
        if shared:
            raise InputError(
                f"The --test file shares groups with the training file: {listed(shared)}."
            )
    y = everything["facts", "y"].dropna()
    return TableDataset(
        printable(name),
        everything["X"].astype({n: "category" for n, c in settled.items() if is_declared(c)}),
        y.to_numpy(float) if table.is_regression else pd.factorize(y)[0],
        largest=None,
        class_names=() if table.is_regression else tuple(map(str, y.unique())),
        roles={**table.roles, "test_file": test_name and printable(test_name)},
        n_separate_test=len(parts[1]) if test else 0,
        groups=None
        if table.groups is None or test
        else pd.factorize(everything["facts", "group"])[0],
    )
