"""A user's table as a data set for the study."""

from functools import cached_property
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from dbn.data.dataset import Dataset, RowNumbers
from dbn.data.labels import printable
from dbn.errors import InputError

from .encoding import Encoding
from .user_tables import UserTable, listed


class TableDataset(Dataset):
    """`X` is a DataFrame, encoded anew for each split."""

    def features(self, rows: RowNumbers, fitted_on: RowNumbers) -> NDArray[Any]:
        return Encoding.fit(self.X.iloc[fitted_on]).apply(self.X.iloc[rows])

    @cached_property
    def width(self) -> int:
        """For estimates of time and memory only."""
        return Encoding.fit(self.X).width

    def _fingerprint(self) -> NDArray[Any]:
        return pd.util.hash_pandas_object(self.X, index=False).to_numpy()


def as_dataset(
    name: str, table: UserTable, test: UserTable | None, test_name: str | None
) -> TableDataset:
    def rows(part: UserTable, are_labelled: bool) -> pd.DataFrame:
        if part.target is None or not part.target.count():
            raise InputError("The --test file has no values of the target. Add that column.")
        chosen = part.target.notna() == are_labelled
        facts = pd.DataFrame({"y": part.target, "group": part.groups})
        return pd.concat({"X": part.features[chosen], "facts": facts[chosen]}, axis=1)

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
        everything["X"],
        y.to_numpy(float) if table.is_regression else pd.factorize(y)[0],
        largest=None,
        roles={**table.roles, "test_file": test_name and printable(test_name)},
        n_separate_test=len(parts[1]) if test else 0,
        groups=None
        if table.groups is None or test
        else pd.factorize(everything["facts", "group"])[0],
    )
