"""A user's table as a data set for the study."""

import hashlib
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.config.shapes import ImageShape
from dbn.data.dataset import Course, Dataset, RowNumbers
from dbn.data.formats.blocks import is_block, is_sparse_block, unpack
from dbn.data.series.clock import Clock
from dbn.errors import InputError, ResultWarning
from dbn.text import listed

from .cells import is_declared
from .copies import originals
from .encoding import Encoding
from .kinds import Column
from .user_tables import UserTable


@dataclass(frozen=True, eq=False, kw_only=True)
class TableDataset(Dataset):
    """`X` is a DataFrame, encoded anew for each split. The training file settled its kinds."""

    of_training_file: Encoding
    instants: NDArray[Any] | None = None  # what each of the `times` stands for
    _latest: dict[bytes, Encoding] = field(default_factory=dict, init=False)

    def features(self, rows: RowNumbers, fitted_on: RowNumbers) -> NDArray[Any]:
        return self._encoding(fitted_on).apply_compactly(self.X.iloc[rows])

    def feature_groups(self, fitted_on: RowNumbers) -> dict[str, RowNumbers]:
        spans = {} if self.image_shape else self._encoding(fitted_on).spans()  # pixels are none
        return {name: np.arange(span.start, span.stop) for name, span in spans.items()}

    def course(self, rows: RowNumbers) -> Course | None:
        if self.times is None or self.instants is None or self.n_separate_test:
            return None
        return Course(self.instants[self.times[rows]], np.full(len(rows), ""))

    @property
    def image_shape(self) -> ImageShape | None:
        return self.of_training_file.image_shape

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


def table_dataset(name: str, table: UserTable, test: UserTable | None) -> TableDataset:
    cells, y = settled(table, test)
    n_training, has_label = len(table.target), y.notna().to_numpy()
    is_test = np.arange(len(y)) >= n_training
    if test:
        check_groups(table, test)
        has_label = has_label & ~_left_out_as_copies(cells, y, n_training)
    else:
        _refuse_sorted_classes(table)
    rows = np.concatenate([np.flatnonzero(has_label), np.flatnonzero(~has_label & ~is_test)])

    def arranged(values: Any) -> Any:
        """Each row of a test file gets a value of its own, after the training rows'."""
        if values is None:
            return None
        return np.append(values, values.max() + 1 + np.arange(len(y) - n_training))[rows]

    groups, order, firsts, _ = table.ties
    roles, times, instants = dict(table.roles), None, None
    if order:
        distinct, times = np.unique(order.times, return_inverse=True)
        instants = Clock(order.column).as_shown(distinct + (not order.column))
        roles |= order_roles(order.column, is_tested_by_it=not test)
        if order.time_of_day:
            roles["time"] += f",{order.time_of_day}"
    if firsts is not None:
        _, places, codes = np.unique(arranged(firsts), return_index=True, return_inverse=True)
        firsts = places[codes]
    is_in_order = len(rows) == len(y) and has_label.all()
    return TableDataset(
        name,
        cells if is_in_order else cells.iloc[rows].reset_index(drop=True),
        **targets_of(y[has_label], table.is_regression),
        largest=None,
        roles=roles,
        n_separate_test=int(np.sum(has_label & is_test)),
        groups=arranged(groups),
        times=arranged(times),
        originals=firsts,
        of_training_file=table.encoding,
        instants=instants,
        is_convolved=table.encoding.image_shape is not None,
    )


def settled(table: UserTable, test: UserTable | None) -> tuple[pd.DataFrame, pd.Series]:
    """The features and the targets of both files, one after the other."""
    if test and not test.target.count():
        raise InputError("The --test file has no values of the target. Add that column.")
    parts = [
        pd.DataFrame(
            {c.name: c.settled(x) for c, x in table.encoding.match(p.features)}, copy=False
        )
        for p in filter(None, [table, test])
    ]
    declared = {name: "category" for name, cells in parts[0].items() if is_declared(cells)}
    y = pd.concat([part.target for part in filter(None, [table, test])], ignore_index=True)
    return pd.concat(parts, ignore_index=True).astype(declared), y


def targets_of(y: pd.Series, is_regression: bool) -> dict[str, Any]:
    if is_regression:
        return {"y": y.to_numpy(float)}
    codes, classes = pd.factorize(y)
    order = pd.factorize(classes.astype(object), sort=True)[0].argsort()
    return {"y": codes, "class_names": tuple(map(str, y.unique())), "sorted_classes": tuple(order)}


def order_roles(time: Column | None, is_tested_by_it: bool) -> dict[str, Any]:
    roles = {"time": time.name} if time else {}
    return roles | ({"order": time.name if time else "row"} if is_tested_by_it else {})


def check_groups(table: UserTable, test: UserTable) -> None:
    if table.groups is not None and test.groups is not None:
        shared = sorted(set(table.groups) & set(test.groups))
        if shared:
            raise InputError(
                f"The --test file shares groups with the training file: {listed(shared)}."
            )


def copies_of_training_rows(cells: pd.DataFrame, y: pd.Series, n_training: int) -> NDArray[Any]:
    """Marks labelled rows of the test file. A measured target is evidence like any column."""
    is_copy = np.zeros(len(y), bool)
    whole = pd.concat([cells, y], axis=1, ignore_index=True)
    if (firsts := originals(whole) if y.dtype.kind == "f" else originals(cells, y)) is not None:
        is_copy[n_training:] = firsts[n_training:] < n_training
    return is_copy & y.notna().to_numpy()


def _left_out_as_copies(cells: pd.DataFrame, y: pd.Series, n_training: int) -> NDArray[Any]:
    n_copies = (is_copy := copies_of_training_rows(cells, y, n_training)).sum()
    if not n_copies or y[:n_training].equals(y[n_training:].reset_index(drop=True)):
        return np.zeros(len(y), bool)  # the training file itself has its own warning
    if n_copies == y[n_training:].count():
        raise InputError("Every row of the --test file is a training row. Test on other rows.")
    message = f"Rows of the --test file that are copies of training rows: {n_copies:,}."
    warnings.warn(f"{message} They are left out of the test.", ResultWarning, stacklevel=2)
    return is_copy


def _refuse_sorted_classes(table: UserTable) -> None:
    """Such a table may be a log, which a random split would flatter. Only its owner knows."""
    order = table.ties.order
    if not order or not order.column or table.is_regression or "time" in table.roles:
        return
    y = table.target.iloc[np.argsort(order.times, kind="stable")].dropna()
    if np.count_nonzero(np.diff(pd.factorize(y)[0])) < y.nunique():
        name = order.column.name
        raise InputError(
            f"The classes follow one another along {name!r}, so the latest rows cannot test them "
            f"all. If the file is merely sorted by class, pass --shuffle --drop {name!r}. To test "
            f"on the latest rows anyway, pass --time {name!r}."
        )
