"""Opening a data set by its name, from a file or from memory, and saying what was read."""

import logging
import os
import warnings
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dbn.config import rules
from dbn.errors import InputError, ResultWarning
from dbn.text import printable

from .columns.description import RowTally, describe_training_table
from .columns.new_rows import RowReader
from .columns.order import Order
from .columns.roles import Roles, read_groups
from .columns.schema import texts_of
from .columns.user_dataset import table_dataset
from .columns.user_tables import Source, UserTable, about, read_training_table
from .dataset import Dataset
from .formats.blocks import is_block
from .formats.raw_table import ReadOptions
from .formats.table_file import STDIN
from .named.catalogue import catalogue
from .named.loader import load_named
from .series.dataset import series_dataset
from .series.new_rows import keys_in, read_log

_log = logging.getLogger(__name__)

FILE_OPTIONS = tuple(field.name for kind in (Roles, ReadOptions) for field in fields(kind))


def load_dataset(
    source: str | os.PathLike[str],
    *,
    subset: str = "all",
    data_dir: str | os.PathLike[str] | None = None,
    **columns: Any,
) -> tuple[Any, Any]:
    """Load a named data set or a file, as the commands do.

    Parameters
    ----------
    source : str or path-like
        A name that ``dbn datasets`` lists, which is downloaded if it is not bundled, or a file.
    subset : {"all", "train", "test"}, default="all"
        For a named data set that has an official test set.
    data_dir : str, path-like or None, default=None
        A folder that already has a named data set's original files.
    **columns
        For a file: `target`, `drop`, `categorical`, `missing`, `is_regression`, `has_header`,
        `decimal`, `skip_lines`, `sheet` and `encoding`. The target is the last column by default.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features), or DataFrame
        A named data set's whole numbers, unscaled, or a file's columns of numbers and text. A
        large sparse file gives a sparse matrix, and a folder of images a row of pixels for each.
    y : ndarray of shape (n_samples,), or Series
        Class numbers, or a file's target, which is missing where a row has none.

    Examples
    --------
    >>> import dbn
    >>> X, y = dbn.load_dataset("penbased")
    >>> X.shape, y.shape
    ((10992, 16), (10992,))
    """
    if unknown := columns.keys() - set(FILE_OPTIONS):
        raise InputError(f"{min(unknown)!r} is not an option. Use: {', '.join(FILE_OPTIONS)}.")
    if not is_name(source) and subset == "all":
        if (table := read_table(existing_file(source), columns)).recipe:
            raise InputError("That is a series. Read it with pandas, and cut it with dbn.Windows.")
        X = table.features.reset_index(drop=True)
        if any(is_block(column) for _, column in X.items()):
            X = table.encoding.apply_compactly(X)
        return X, table.target.reset_index(drop=True).infer_objects()
    data = open_data(source, None, Path(data_dir) if data_dir else None, columns)
    boundary = len(data.y) - data.n_separate_test
    parts = (
        {"train": slice(boundary), "test": slice(boundary, None)} if data.n_separate_test else {}
    )
    if (rows := {"all": slice(None), **parts}.get(subset)) is None:
        raise InputError(
            f"{data.name} has no subset {subset!r}. Use {' or '.join(['all', *parts])}."
        )
    return data.X[rows], data.y[rows].astype(np.int64)


def open_data(source: Any, test: Any, data_dir: Path | None, given: Mapping[str, Any]) -> Dataset:
    """`given` has `FILE_OPTIONS`. `test` is "official", a file or a table."""
    if is_name(source):
        if any(value is not None for value in given.values()) or (
            test and str(test).lower() != "official"
        ):
            raise InputError(
                f"Options about columns and test files go with a file, and {source} is a name. "
                "Its own test set is --test official."
            )
        return load_named(source, data_dir)
    table, separate = read_table(source := _table_or_file(source), given), None
    if test is not None:
        separate = _test_table(test := _table_or_file(test), table, read_options(given))
        if isinstance(source, Path) and isinstance(test, Path) and _are_one(source, test):
            message = "--test is the training file, so the scores say nothing of new rows."
            warnings.warn(message, ResultWarning, stacklevel=2)
    return as_dataset(
        Path(_title(source)).name, table, separate, Path(_title(test)).name if separate else None
    )


def as_dataset(
    name: str, table: UserTable, test: UserTable | None = None, test_name: str | None = None
) -> Dataset:
    table = replace(table, roles=table.roles | {"test_file": test_name and printable(test_name)})
    return (series_dataset if table.recipe else table_dataset)(printable(name), table, test)


def read_table(source: Source, given: Mapping[str, Any]) -> UserTable:
    return told(source, read_training_table(source, roles_of(given), read_options(given)))


def told(source: Source, table: UserTable) -> UserTable:
    _tell(describe_training_table(_title(source), table))
    for doubt in table.doubts:
        warnings.warn(doubt, stacklevel=4)
    pa.default_memory_pool().release_unused()  # Arrow would keep what parsing took
    return table


def _test_table(source: Source, training: UserTable, options: ReadOptions) -> UserTable:
    y, groups, order = training.target, None, None
    labels = None if training.is_regression else y.dropna().unique()
    reader = RowReader(training.encoding, training.columns, str(y.name), labels)
    if recipe := training.recipe:
        rows, cells = read_log(reader, source, options, recipe)
        with about(source):
            groups, times = keys_in(cells, recipe)
        order = None if times is None else Order(recipe.clock.column, times)
    else:
        rows = reader.whole(source, options)
        if training.groups is not None and (group := reader.locate(training.groups.name)):
            with about(source):
                groups = read_groups(rows.raw, group)
    _tell((tally := RowTally(training.encoding).add(rows)).describe(_title(source)))
    tally.warn_of_empty_columns()
    y = pd.Series(index=rows.features.index) if rows.target is None else rows.target
    return replace(training, features=rows.features, target=y, groups=groups, order=order)


def roles_of(given: Mapping[str, Any]) -> Roles:
    roles = {f.name: given[f.name] for f in fields(Roles) if given.get(f.name) is not None}
    roles |= {n: texts_of(roles[n]) for n in roles.keys() & {"drop", "categorical", "missing"}}
    roles |= {name: str(roles[name]) for name in roles.keys() & {"target", "group", "time"}}
    if isinstance(roles.get("window"), list):  # of a sweep, whose rows must suit them all
        roles["window"] = max(roles["window"])
    for name in roles.keys() & {"shuffle", "spectrum", "summary"}:
        rules.FLAG.check(name, roles[name])
    return Roles(**roles)


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    return ReadOptions(**{field.name: given.get(field.name) for field in fields(ReadOptions)})


def is_name(source: Any) -> bool:
    if not isinstance(source, str):
        return False
    path = Path(source)
    is_path = path == STDIN or path.exists() or path.suffix or path.name != source
    return source.lower() in catalogue() or not is_path


def existing_file(name: str | os.PathLike[str]) -> Path:
    """Or a folder, or "-" for standard input."""
    if (path := Path(name)) != STDIN and not path.exists():
        raise InputError(f"The file {path} does not exist.")
    return path


def _are_one(path: Path, other: Path) -> bool:
    return STDIN not in (path, other) and path.samefile(other)


def _table_or_file(source: Any) -> Source:
    if isinstance(source, str | os.PathLike):
        return existing_file(source)
    if isinstance(source, pd.DataFrame):
        return source
    if not (
        isinstance(source, tuple)
        and len(source) == 2
        and np.shape(source[0])[:1] == np.shape(source[1])
    ):
        raise InputError(
            "Give a data set's name, a file, a DataFrame, or (X, y) with a target for each row."
        )
    X, y = source
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    return pd.concat(
        [frame, pd.Series(pd.array(y), frame.index, name=getattr(y, "name", None) or "target")],
        axis=1,
    )


def _title(source: Source) -> str:
    return str(source) if isinstance(source, Path) else f"table of {len(source):,} rows"


def _tell(lines: list[str]) -> None:
    for line in lines:
        _log.info(printable(line))
