"""A user's log as a data set for the study. Windows are cut when a run asks for them."""

import hashlib
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.config.shapes import ImageShape
from dbn.data.columns.encoding import Encoding
from dbn.data.columns.user_dataset import (
    check_groups,
    copies_of_training_rows,
    order_roles,
    settled,
    targets_of,
)
from dbn.data.columns.user_tables import UserTable
from dbn.data.dataset import Course, Dataset, RowNumbers
from dbn.errors import DataWarning, InputError

from .examples import examples_of, floor_of, for_a_fit, layers_for, ties_in
from .log import Log
from .recipe import WindowRecipe

_MOST_COPIES = 0.05  # of a test file's rows; a few alone share no window with training


@dataclass(frozen=True, eq=False, kw_only=True)
class SeriesDataset(Dataset):
    """`X` numbers rows of the log, whose cells are settled. They suit its longest window."""

    recipe: WindowRecipe
    log: Log
    latest: NDArray[Any] | None  # for each row of the log, in a forecast; classes by their numbers
    floor: float
    names: NDArray[np.str_]  # of the log's series
    _shorter: dict[int, Any] = field(default_factory=dict, init=False)

    def with_window(self, window: int | None) -> Self:
        if not window or window == self.recipe.window:
            return self
        if window not in self._shorter:
            self._shorter[window] = replace(self, recipe=replace(self.recipe, window=window))
        return self._shorter[window]

    @cached_property
    def for_convolutions(self) -> Self:
        return replace(self, recipe=replace(self.recipe, is_convolved=True))

    @property
    def image_shape(self) -> ImageShape:
        return self.for_convolutions.recipe.signal_shape(self.for_convolutions.width)

    def usual_layers(self, recipe: str) -> tuple[int, ...] | None:
        return layers_for(recipe, self.is_regression)

    def features(self, rows: RowNumbers, fitted_on: RowNumbers) -> NDArray[Any]:
        return self.recipe.features(self.log, self._encoding(fitted_on), self.X[rows])

    def feature_groups(self, fitted_on: RowNumbers) -> dict[str, RowNumbers]:
        owners = self.recipe.owners(self.log, self._encoding(fitted_on))
        return {name: np.flatnonzero(owners == name) for name in dict.fromkeys(owners)}

    def ties(self, rows: RowNumbers) -> dict[str, Any]:
        classes = None if self.is_regression else pd.Series(self.y).reindex(rows).to_numpy()
        return for_a_fit(super().ties(rows), self.log.steps[self.X[rows]], classes)

    def persistence(self, rows: RowNumbers) -> NDArray[Any]:
        assert self.latest is not None
        return self.latest[self.X[rows]]

    def targets(self, rows: RowNumbers) -> NDArray[Any]:
        return self.y[rows] - self.persistence(rows) if self._learns_changes else self.y[rows]

    def answers(self, rows: RowNumbers, outputs: NDArray[Any]) -> NDArray[Any]:
        if not self._learns_changes:
            return outputs
        return np.maximum(self.persistence(rows) + outputs, self.floor)

    def course(self, rows: RowNumbers) -> Course:
        times, groups = self.log.times[self.X[rows]], self.log.groups[self.X[rows]]
        return Course(self.recipe.clock.as_shown(times), self.names[groups])

    @cached_property
    def width(self) -> int:
        return len(self.recipe.owners(self.log, self._encoding(np.arange(len(self.X)))))

    @property
    def are_images(self) -> bool:
        return False

    @property
    def _learns_changes(self) -> bool:
        return self.latest is not None and self.is_regression

    def _encoding(self, fitted_on: RowNumbers) -> Encoding:
        """Of the rows that end these windows."""
        ends = self.log.before(self.X[fitted_on], np.array([self.recipe.horizon]))[:, 0]
        return Encoding.fit(self.log.cells.iloc[ends])

    def _names(self) -> list[str]:
        return [*self.class_names, *self.log.cells.columns]

    def _fingerprint(self) -> NDArray[Any]:
        content, log = hashlib.sha256(repr(self.recipe.views).encode()), self.log
        cells = pd.util.hash_pandas_object(log.cells, index=False)
        for part in (cells, log.groups, log.times, self.X):
            content.update(np.ascontiguousarray(part).data)
        return np.frombuffer(content.digest(), np.uint8)


def series_dataset(name: str, table: UserTable, test: UserTable | None) -> SeriesDataset:
    recipe = table.recipe
    assert recipe
    (cells, y), n_training = settled(table, test), len(table.target)
    parts = list(filter(None, [table, test]))
    cells.index = parts[0].features.index.append([part.features.index for part in parts[1:]])
    groups, names = _series_of(table, test)
    times = np.concatenate([p.order.times for p in parts if p.order]) if table.order else None
    if test:
        _refuse_an_overlap(recipe, cells, y, times, n_training)
    log, has_label = Log.of(cells, groups, times, recipe.clock), y.notna().to_numpy()
    rows = examples_of(recipe, log, Encoding.fit(cells.iloc[:n_training]), has_label)
    labelled = rows[has_label[rows]]
    rows = np.concatenate([labelled, rows[~has_label[rows] & (rows < n_training)]])
    if test and not 0 < np.sum(labelled >= n_training) < len(labelled):
        raise InputError("One of the files is too short for a window. Use a smaller --window.")
    targets, latest = targets_of(y.iloc[labelled], table.is_regression), None
    if recipe.horizon and table.is_regression:
        latest = recipe.latest(log, y.to_numpy(float))
    elif recipe.horizon:  # a class that no window has as its target counts as the first
        codes = pd.Index(y.iloc[labelled].unique()).get_indexer(y).clip(0)
        latest = np.nan_to_num(recipe.latest(log, np.where(has_label, codes, np.nan))).astype(int)
    ties = ties_in(recipe, log, rows, "shuffle" in table.roles)
    roles = table.roles | order_roles(recipe.clock.column, ties["times"] is not None and not test)
    if recipe.clock.time_of_day:
        roles["time"] += f",{recipe.clock.time_of_day}"
    return SeriesDataset(
        name,
        rows,
        **targets | ties,
        largest=None,
        roles=roles,
        n_separate_test=int(np.sum(labelled >= n_training)),
        horizon=max(1, recipe.horizon),
        recipe=recipe,
        log=log,
        latest=latest,
        floor=floor_of(table.target) if table.is_regression else 0,
        names=names,
    )


def _refuse_an_overlap(
    recipe: WindowRecipe, cells: pd.DataFrame, y: pd.Series, times: Any, n_training: int
) -> None:
    """Only whole groups without a horizon may be tested on the times of training."""
    remedy = "Split the log at one time: a later file goes on with it, and needs no history."
    if times is not None and recipe.clock.is_shared(times) and (recipe.horizon or not recipe.group):
        ours, theirs = times[:n_training], times[n_training:]
        if theirs.min() <= ours.max() and ours.min() <= theirs.max():
            end, start = recipe.clock.cells(np.array([ours.max(), theirs.min()]))
            raise InputError(
                f"The --test file starts at {start}, and training runs until {end}, so the model "
                f"would have seen the times that test it. {remedy}"
            )
    cells = cells.drop(columns=recipe.target or []).reset_index(drop=True)
    if times is not None and recipe.clock.column:
        cells[recipe.clock.column.name] = times
    if (is_copy := copies_of_training_rows(cells, y, n_training)).sum() > _MOST_COPIES * (
        len(y) - n_training
    ):
        raise InputError(f"The --test file repeats {is_copy.sum():,} rows of training. {remedy}")


def _series_of(table: UserTable, test: UserTable | None) -> tuple[RowNumbers, NDArray[np.str_]]:
    """Each row's series, and their names. A test file goes on with those that it follows."""

    def named(part: UserTable) -> pd.Series:
        return pd.Series("", part.target.index) if part.groups is None else part.groups

    codes, names = pd.factorize(named(table))
    if not test:
        return codes, np.array(names, str)
    theirs, their_names = pd.factorize(named(test))
    shared, follows = names.get_indexer(their_names), np.zeros(len(their_names), bool)
    if table.order and test.order:
        ends = pd.Series(table.order.times).groupby(codes).max().to_numpy()
        starts = pd.Series(test.order.times).groupby(theirs).min().to_numpy()
        follows = (shared >= 0) & (starts > ends[shared])
    assert table.recipe
    if not table.recipe.horizon and table.recipe.group and (shared >= 0).any():
        if follows.any() or not table.recipe.counts_age:
            check_groups(table, test)
        message = (
            f"The --test file has names of {table.recipe.group!r} that training has. Their times "
            "start anew, so they are taken for others. If they are the same, the scores flatter."
        )
        warnings.warn(message, DataWarning, stacklevel=2)
    numbers = np.where(follows, shared, len(names) + np.arange(len(their_names)))
    return np.append(codes, numbers[theirs]), np.array([*names, *their_names], str)
