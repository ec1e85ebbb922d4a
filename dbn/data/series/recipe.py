"""The recipe for windows, which a model keeps: what it sees of a log to predict a row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from dbn.config import rules
from dbn.config.shapes import ImageShape
from dbn.data.columns.block_kinds import BlockColumn
from dbn.data.columns.copies import Codes
from dbn.data.columns.encoding import Encoding
from dbn.data.columns.kinds import CategoryColumn, Column, NumberColumn, Values
from dbn.data.columns.order import Order
from dbn.data.dataset import RowNumbers
from dbn.errors import InputError
from dbn.memory import require_memory

from .clock import Clock
from .log import Log, Steps
from .views import VIEWS, summaries

LONGEST = 100_000  # steps of a window or a horizon

_USUAL_WINDOW = 24
_MOST_FOLLOWED_CATEGORIES = 12
_VALUES_AT_ONCE = 2**20
_INSPECTED_WINDOWS = 1000

Floats = NDArray[np.float32]


class Asked(NamedTuple):
    """The user's options. None leaves one open."""

    window: int | None = None
    stride: int | None = None
    horizon: int | None = None
    spectrum: bool = False
    summary: bool | None = None

    def checked(self) -> Self:
        for name in ("window", "stride", "horizon"):
            if (value := getattr(self, name)) is not None:
                rules.whole(1, 24).check(name, value)
                if value > LONGEST:
                    raise InputError(f"--{name} may be {LONGEST:,} steps at most.")
        if not self.window and (self.spectrum or (self.stride and not self.horizon)):
            flag = "--spectrum" if self.spectrum else "--stride"
            raise InputError(f"{flag} goes with --window, as in --window 1024 {flag}.")
        if self.summary and (self.spectrum or not (self.window or self.horizon)):
            raise InputError("--summary goes with --window, and not with --spectrum.")
        return self


class Part(NamedTuple):
    """Some of the features of a column."""

    name: str
    of: Callable[[RowNumbers, RowNumbers], Any]  # from rows, and those in their windows


@dataclass(frozen=True)
class WindowRecipe:
    """A row's window ends `horizon` steps before it."""

    window: int
    stride: int | None = None  # None takes every window that memory allows
    horizon: int = 0
    clock: Clock = field(default_factory=Clock)
    group: str | None = None
    target: str | None = None  # of a forecast, which has its past among the columns
    # Of each column that is followed through the window. The others count at its end only.
    views: dict[str, list[str]] = field(default_factory=dict)
    counts_age: bool = False  # whether the time itself is a feature
    is_convolved: bool = False  # then each step of the followed numbers comes first
    is_bare: bool = False  # for an autoencoder: only the columns, and nothing of the clock

    @classmethod
    def of(
        cls, asked: Asked, encoding: Encoding, cells: pd.DataFrame, groups: pd.Series | None,
        order: Order | None, target: str | None, may_count_age: bool = True,
    ) -> Self:  # fmt: skip
        if any(isinstance(column, BlockColumn) for column in encoding.columns):
            raise InputError("Windows are cut from columns, and not from images or sparse rows.")
        codes, horizon = codes_of(groups, len(cells)), asked.horizon or 0
        longest = max(1, np.bincount(codes).max() // 4)
        window = asked.window or min(max(_USUAL_WINDOW, 2 * horizon), longest)
        clock, target = Clock.of(order, codes), target if horizon else None
        # Later rows would all lie beyond the training range, but other groups do not.
        counts_age = groups is not None and not horizon and isinstance(clock.column, NumberColumn)
        plain = cls(
            int(window), asked.stride and int(asked.stride), int(horizon), clock,
            None if groups is None else str(groups.name), target, {}, counts_age and may_count_age,
        )  # fmt: skip
        log = Log.of(cells, codes, order.times if order else None, clock)
        return replace(plain, views=plain._views_for(asked, log, encoding))

    def _views_for(self, asked: Asked, log: Log, encoding: Encoding) -> dict[str, list[str]]:
        full = np.flatnonzero(self.is_full(log))
        n_seen = min(_INSPECTED_WINDOWS, 1 + _VALUES_AT_ONCE // self.window)
        some = log.before(full[:: 1 + len(full) // n_seen], np.array(self.lags[::-1]))
        views, windows = dict[str, list[str]](), {}
        for column, cells in encoding.match(log.cells):
            if not _can_be_followed(column) or not _varies(
                values := column.read(cells), log.groups
            ):
                continue
            if not isinstance(column, NumberColumn):
                views |= {} if asked.spectrum or asked.summary else {column.name: []}
            elif column.name == self.target:
                views[column.name] = ["mean", "changes", *["spectrum"] * asked.spectrum]
            else:
                steps = ["mean", "shape"] if self.horizon else ["mean", "last", "spread", "shape"]
                views[column.name] = ["mean", "spectrum"] if asked.spectrum else steps
                windows[column.name] = np.nan_to_num(log.carried(values) - column.fill)[some]
        is_open = asked.summary is None and not (self.horizon or asked.spectrum)
        if len(some) and (asked.summary or is_open):
            views |= summaries(windows, bool(asked.summary))
        return views

    def bare(self, asked: Asked) -> Self:
        """With each step of a number as it is, unless another view was asked for."""
        is_viewed = asked.spectrum or asked.summary
        views = {name: v if is_viewed or not v else ["steps"] for name, v in self.views.items()}
        return replace(self, views=views, is_bare=True)

    @property
    def summarised(self) -> list[str]:
        detailed = {"shape", "changes", "spectrum", "steps"}
        return [name for name, views in self.views.items() if views and not detailed & {*views}]

    def signal_shape(self, n_features: int) -> ImageShape:
        """For convolutions, which get the other features beside them."""
        if not (signals := self._signals):
            raise InputError("A convolution needs a column of numbers that changes in a window.")
        n_beside = n_features - len(signals) * self.window
        return ImageShape(len(signals), 1, self.window, False, n_beside)

    @property
    def _signals(self) -> list[str]:
        """The columns that convolutions slide along. Pooling a spectrum would lose the pitch."""
        return [name for name, views in self.views.items() if views and self.is_convolved]

    @property
    def lags(self) -> range:
        return range(self.horizon, self.horizon + self.window)

    def is_full(self, log: Log) -> NDArray[np.bool_]:
        """For each row, whether its series began early enough."""
        return log.steps >= self.lags[-1]

    def history(self, log: Log, encoding: Encoding) -> Steps:
        """For each row, the rows in its window. In a forecast they must have the target."""
        return log.count(np.arange(len(log)), self.lags, self.has_target(log, encoding))

    def has_target(self, log: Log, encoding: Encoding) -> NDArray[np.bool_]:
        if self.target not in encoding.names:
            return np.ones(len(log), bool)
        return ~np.isnan(self.targets(log, encoding))

    def targets(self, log: Log, encoding: Encoding) -> Values:
        column, cells = next(p for p in encoding.match(log.cells) if p[0].name == self.target)
        return column.read(cells)

    def latest(self, log: Log, values: Values) -> Values:
        """For each row, the last of these values that its forecast may know."""
        return log.carried(values)[log.before(np.arange(len(log)), np.array([self.horizon]))[:, 0]]

    def features(self, log: Log, encoding: Encoding, rows: RowNumbers) -> Floats:
        pieces = self.pieces(log, encoding, rows)
        width = (first := next(pieces)).shape[1]
        require_memory(8 * len(rows) * width, f"{len(rows):,} windows", "Use a larger --stride.")
        matrix, start = np.empty((len(rows), width), np.float32), len(first)
        matrix[:start] = first
        for piece in pieces:
            matrix[start : (start := start + len(piece))] = piece
        return matrix

    def pieces(self, log: Log, encoding: Encoding, rows: RowNumbers) -> Iterator[Floats]:
        """The features of these rows, a few at a time."""
        parts, lags = list(self._parts(log, encoding)), np.array(self.lags[::-1])
        size = max(1, _VALUES_AT_ONCE // (self.window * len(self.views) + encoding.width))
        for some in np.split(rows, range(size, len(rows), size)):
            windows = log.before(some, lags)
            yield np.concatenate([part.of(some, windows) for part in parts], 1, dtype=np.float32)

    def owners(self, log: Log, encoding: Encoding) -> NDArray[np.object_]:
        """The name of each feature's column."""
        windows = log.before(first := log.in_order[:1], np.array(self.lags))
        widths = [(p.name, p.of(first, windows).shape[1]) for p in self._parts(log, encoding)]
        return np.array([name for name, width in widths for _ in range(width)], object)

    def _parts(self, log: Log, encoding: Encoding) -> Iterator[Part]:
        numbers = {
            column.name: np.nan_to_num(log.carried(column.read(cells)) - column.fill)
            for column, cells in encoding.match(log.cells)
            if self.views.get(column.name)
        }
        for name in self._signals:
            yield Part(name, partial(_viewed, numbers[name], ["steps"]))
        # A forecast keeps the target's changes, which carry its linear path.
        replaced = {"shape"} if self.is_convolved else set()
        for column, cells in encoding.match(log.cells):
            if views := [view for view in self.views.get(column.name, []) if view not in replaced]:
                yield Part(column.name, partial(_viewed, numbers[column.name], views))
            elif column.name in self.views:
                yield Part(column.name, partial(_at_each_step, _dense(column.features(cells))))
            else:
                yield Part(column.name, partial(_at_the_end, column.features(cells)))
        if self.is_bare or not (time := self.clock.column):
            return
        yield Part(time.name, lambda rows, _: self.clock.calendar(log.times[rows]))
        if self.counts_age:
            yield Part(time.name, lambda rows, _: log.times[rows, None] - time.fill)
        if not self.clock.is_even:
            earlier = log.before(np.arange(len(log)), np.array([1]))
            pace = np.log1p((log.times[:, None] - log.times[earlier]) / self.clock.step)
            yield Part(time.name, partial(_at_the_end if self.summarised else _at_each_step, pace))


def codes_of(groups: pd.Series | None, n_rows: int) -> Codes:
    return np.zeros(n_rows, np.intp) if groups is None else pd.factorize(groups)[0]


def _can_be_followed(column: Column) -> bool:
    if isinstance(column, CategoryColumn):
        return column.width <= _MOST_FOLLOWED_CATEGORIES
    return isinstance(column, NumberColumn)


def _varies(values: Values, groups: Codes) -> bool:
    ends = pd.Series(values).groupby(groups).agg(["min", "max"])
    return bool((ends["min"] < ends["max"]).any())


def _viewed(values: Values, views: list[str], _: RowNumbers, windows: RowNumbers) -> Values:
    steps = values[windows]
    return np.hstack([VIEWS[view](steps) for view in views])


def _dense(features: Any) -> NDArray[Any]:
    return features.toarray() if sparse.issparse(features) else features


def _at_each_step(features: NDArray[Any], _: RowNumbers, windows: RowNumbers) -> NDArray[Any]:
    return features[windows].reshape(len(windows), -1)


def _at_the_end(features: Any, _: RowNumbers, windows: RowNumbers) -> NDArray[Any]:
    return _dense(features[windows[:, -1]])
