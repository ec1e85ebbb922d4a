"""A user's table as a data set for the study."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.dataset import Dataset, RowNumbers
from dbn.data.formats.blocks import is_block, is_sparse_block, unpack
from dbn.errors import InputError
from dbn.text import listed, printable

from .cells import is_declared
from .encoding import Encoding
from .user_tables import UserTable


@dataclass(frozen=True, eq=False, kw_only=True)
class TableDataset(Dataset):
    """`X` is a DataFrame, encoded anew for each split. The training file settled its kinds."""

    of_training_file: Encoding
    _latest: dict[bytes, Encoding] = field(default_factory=dict, init=False)

    def features(self, rows: RowNumbers, fitted_on: RowNumbers) -> NDArray[Any]:
        return self._encoding(fitted_on).apply_compactly(self.X.iloc[rows])

    def feature_groups(self, fitted_on: RowNumbers) -> dict[str, RowNumbers]:
        spans = self._encoding(fitted_on).spans()
        return {name: np.arange(span.start, span.stop) for name, span in spans.items()}

    @property
    def width(self) -> int:
        """For estimates of time and memory only."""
        return self.of_training_file.width

    @property
    def n_numbers(self) -> int:
        return self.of_training_file.n_numbers

    def _encoding(self, fitted_on: RowNumbers) -> Encoding:
        """A run asks for the same one several times."""
        if (encoding := self._latest.get(key := fitted_on.tobytes())) is None:
            self._latest.clear()
            encoding = self._latest[key] = Encoding.fit(self.X.iloc[fitted_on])
        return encoding

    def _names(self) -> list[str]:
        return [*self.class_names, *self.X.columns]

    def _fingerprint(self) -> NDArray[Any]:
        if not (blocks := [name for name, column in self.X.items() if is_block(column)]):
            return pd.util.hash_pandas_object(self.X, index=False).to_numpy()
        block, rest = self.X[blocks[0]], self.X.drop(columns=blocks).assign(**{blocks[0]: 0})
        matrix, content = unpack(block), hashlib.sha256(str(block.dtype).encode())
        parts = (matrix.data, matrix.indices, matrix.indptr) if is_sparse_block(block) else [matrix]
        for part in (*parts, pd.util.hash_pandas_object(rest, index=False)):
            content.update(np.ascontiguousarray(part).data)
        return np.frombuffer(content.digest(), np.uint8)


def as_dataset(
    name: str, table: UserTable, test: UserTable | None, test_name: str | None
) -> TableDataset:
    def settled(part: UserTable) -> pd.DataFrame:
        if not part.target.count():
            raise InputError("The --test file has no values of the target. Add that column.")
        cells = {c.name: c.settled(cells) for c, cells in table.encoding.match(part.features)}
        facts = pd.DataFrame({"y": part.target, "group": part.groups})
        return pd.concat({"X": pd.DataFrame(cells, copy=False), "facts": facts}, axis=1)

    rows, has_label = settled(table), table.target.notna()
    separate = [settled(test)[test.target.notna()]] if test else []
    parts = [rows[has_label], *separate, rows[~has_label]]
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
        everything["X"].astype({n: "category" for n, c in rows["X"].items() if is_declared(c)}),
        y.to_numpy(float) if table.is_regression else pd.factorize(y)[0],
        largest=None,
        class_names=() if table.is_regression else tuple(map(str, y.unique())),
        roles={**table.roles, "test_file": test_name and printable(test_name)},
        n_separate_test=sum(map(len, separate)),
        groups=None
        if table.groups is None or test
        else pd.factorize(everything["facts", "group"])[0],
        of_training_file=table.encoding,
    )
