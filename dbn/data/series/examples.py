"""Which rows of a log are learned from and tested, and what is to be said of the others."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbn.data.columns.encoding import Encoding
from dbn.data.dataset import RowNumbers
from dbn.errors import InputError
from dbn.holding_out import are_classes_whole_groups
from dbn.text import listed, printable

from .log import Log, Steps
from .recipe import WindowRecipe

_log = logging.getLogger(__name__)

_MOST_VALUES = 2**26  # of the windows and their hidden units, which is 256 MiB
_HIDDEN_UNITS = 256
_FEWEST_WINDOWS = 4


def usable_rows(recipe: WindowRecipe, log: Log, encoding: Encoding) -> RowNumbers:
    """The rows with a whole window, in the table's order. A shorter series gives its last row."""
    rows, is_full = log.in_order, recipe.is_full(log)
    is_last = np.diff(log.groups[rows], append=-1) != 0
    is_taken = is_full[rows] & ((log.steps[rows] - recipe.lags[-1]) % (recipe.stride or 1) == 0)
    is_taken |= is_last & ~is_full[rows]
    return np.sort(rows[is_taken & (recipe.history(log, encoding)[rows] > 0)])


def examples_of(
    recipe: WindowRecipe, log: Log, encoding: Encoding, has_label: NDArray[np.bool_]
) -> RowNumbers:
    """The usable rows, or without a stride as many as are quick to learn from."""
    _tell(recipe, log)
    rows = usable_rows(recipe, log, encoding)
    if not recipe.is_full(log).any() or has_label[rows].sum() < _FEWEST_WINDOWS:
        raise InputError(
            f"The longest series has {log.steps.max() + 1:,} steps, which gives too few windows of "
            f"{recipe.window:,} with a target. Use a smaller --window, --horizon or --stride."
        )
    most = _MOST_VALUES // (len(recipe.owners(log, encoding)) + _HIDDEN_UNITS)
    if recipe.stride or len(rows) <= most:
        _log.info(f"That makes {len(rows):,} windows.")
        return rows
    _log.info(
        f"Of its {len(rows):,} windows, {most:,} are drawn at random to save memory and time. "
        "--stride 1 takes all."
    )
    # A stride could fall in step with a season. Rows with a label come first, as they may be few.
    rows = np.random.default_rng(0).permutation(rows)
    return np.sort(rows[np.argsort(~has_label[rows], kind="stable")[:most]])


def ties_in(recipe: WindowRecipe, log: Log, rows: RowNumbers, shuffles: bool) -> dict[str, Any]:
    """Groups are held out whole, except in a forecast, where the latest rows are."""
    groups = log.groups[rows] if recipe.group else None
    if recipe.group and recipe.horizon and not shuffles and recipe.clock.is_shared(log.times):
        # What befalls one series at a time may befall all, so one moment parts them all.
        return {"groups": None, "times": recipe.clock.steps_from_the_first(log.times)[rows]}
    is_ordered = not shuffles and (recipe.horizon or groups is None)
    return {"groups": groups, "times": log.steps[rows] if is_ordered else None}


def for_a_fit(ties: dict[str, Any], steps: Steps, classes: NDArray[Any] | None) -> dict[str, Any]:
    """With one recording of each class, a fit can only choose on the end of each."""
    groups = ties.get("groups")
    is_stuck = groups is not None and are_classes_whole_groups(groups, classes)
    return ties | {"times": steps} if is_stuck else ties


def layers_for(recipe: str, is_regression: bool) -> tuple[int, ...] | None:
    """None is the recipe's own. Windows overlap, so they hold less to learn than their number."""
    return (64,) if is_regression and recipe == "standard" else None


def floor_of(y: Any) -> float:
    """What has never been negative is not forecast to be."""
    return 0.0 if np.nanmin(np.asarray(y, float)) >= 0 else -np.inf


def irregularities(log: Log) -> list[str]:
    counts = {
        "Steps without a row, which get the values before them": log.n_skipped,
        "Rows that share a time with a later one, which counts": log.n_repeated,
    }
    return [f"{what}: {count:,}." for what, count in counts.items() if count]


def _tell(recipe: WindowRecipe, log: Log) -> None:
    clock, step = recipe.clock, "a row, in the file's order, with the oldest first"
    if clock.column:
        step = f"{clock.in_words(clock.step)} of {clock.column.name!r}"
        step = step if clock.is_even else f"a row, since times are uneven: usually {step}"
    ahead = f", and the target lies {recipe.horizon:,} ahead" * bool(recipe.horizon)
    lines = [f"A step is {step}. A window has {recipe.window:,}{ahead}.", *irregularities(log)]
    if names := recipe.summarised:
        lines.append(f"Windows of {listed(names, 3)} are summarised. --no-summary keeps each step.")
    for line in lines:
        _log.info(printable(line))
