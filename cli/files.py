"""The options that describe a user's file, and saying what was read from it."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import Parsed, bundle

if TYPE_CHECKING:
    from dbn.data.dataset import Dataset
    from dbn.data.user_tables import UserTable

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

reading = bundle(
    click.option(
        "--header/--no-header",
        "has_header",
        default=None,
        help="Whether a file's first row names its columns; found out by default.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="A file's decimal mark."),
    click.option("--sheet", metavar="NAME", help="A workbook's sheet; the fullest by default."),
)

columns = bundle(
    click.option("--target", metavar="COLUMN", help="By name or position from 1; else the last."),
    *(
        click.option(name, type=Parsed("columns", str, many=True), multiple=True, help=text)
        for name, text in [
            ("--drop", "Columns to leave out."),
            ("--categorical", "Columns whose numbers are categories."),
        ]
    ),
    click.option(
        "--regression/--classification",
        "is_regression",
        default=None,
        help="Whether the target is a quantity or a class; found out by default.",
    ),
    reading,
)

_READING = ("has_header", "decimal", "sheet")
_NAMES = ("target", "drop", "categorical", "is_regression", "group", *_READING)


def take_file_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Move those that were given out of a command's arguments."""
    found = {name: arguments.pop(name, None) for name in _NAMES}
    for name in ("drop", "categorical"):
        found[name] = [column for given in found[name] or () for column in given] or None
    return {name: value for name, value in found.items() if value is not None}


def read_training_file(path: Path, given: dict[str, Any]) -> "UserTable":
    from dbn.data.encoding import Encoding
    from dbn.data.user_tables import Roles, about, listed, read_training_table

    roles = Roles(**{name: given[name] for name in given.keys() & vars(Roles())})
    table = read_training_table(path, roles, read_options(given))
    with about(path):
        encoding = Encoding.fit(table.features)
    y, features = table.target, table.features
    assert y is not None
    n_text = sum(column.categories is not None for column in encoding.columns)
    facts = [
        f"{len(y):,} rows",
        f"{len(encoding.columns) - n_text:,} numeric and {n_text} categorical features",
    ]
    if n_missing := int(features.size - features.count().sum()):
        facts.append(f"{n_missing:,} missing values")
    if n_unlabelled := len(y) - y.count():
        facts.append(f"{n_unlabelled:,} rows without a label")
    if table.is_regression:
        task = f"regression, from {y.min():g} to {y.max():g}"
    else:
        task = f"{y.nunique()} classes ({listed(sorted(y.dropna().unique()))})"
    tell([f"Read {path}: {', '.join(facts)}.", f"Target {y.name!r}: {task}.", *table.notes])
    used = {column.name for column in encoding.columns}
    if unused := [name for name in features.columns if name not in used]:
        tell([f"Leaving out {listed(map(repr, unused))}: no text recurs, as in a column of IDs."])
    return table


def read_options(given: dict[str, Any]) -> Any:
    from dbn.data.raw_table import ReadOptions

    return ReadOptions(**{name: given.get(name) for name in _READING})


def is_name(source: str) -> bool:
    from dbn.data.catalogue import catalogue

    path = Path(source)
    return source.lower() in catalogue() or not (path.exists() or path.suffix or path.parent.name)


def open_data(
    source: str, test: str | None, data_dir: Path | None, given: dict[str, Any]
) -> "Dataset":
    """A named data set, or else a file."""
    from dbn.data.named import load_dataset

    path = Path(source)
    if is_name(source):
        if given or (test and test.lower() != "official"):
            raise click.UsageError(
                f"Options about columns and test files go with a file, and {source} is a name. "
                "Its own test set is --test official."
            )
        return load_dataset(source, data_dir)

    from dbn.data.encoding import Encoding
    from dbn.data.user_dataset import as_dataset
    from dbn.data.user_tables import read_matching_table

    table, separate = read_training_file(FILE.convert(path, None, None), given), None
    assert table.target is not None
    if test:
        separate = read_matching_table(
            FILE.convert(test, None, None),
            Encoding.fit(table.features).columns,
            str(table.target.name),
            table.columns,
            None if table.is_regression else table.target.dropna().unique(),
            read_options(given),
            None if table.groups is None else str(table.groups.name),
        )
        table.features = table.features[separate.features.columns]
        tell_of_new_rows(Path(test), separate)
        if path.samefile(test):
            tell(["Warning: --test is the training file, so the scores say nothing of new rows."])
    return as_dataset(path.name, table, separate, Path(test).name if test else None)


def tell_of_new_rows(path: Path, table: "UserTable") -> None:
    from dbn.data.user_tables import listed

    lines, counts = table.features.index, table.features.count()
    facts = [f"{len(lines):,} rows"]
    if n_missing := int(table.features.size - counts.sum()):
        facts.append(f"{n_missing:,} missing values")
    if n_empty := lines[-1] - lines[0] + 1 - len(lines):
        facts.append(f"{n_empty:,} empty rows passed over")
    tell([f"Read {path}: {', '.join(facts)}.", *table.notes])
    if len(empty := counts.index[counts == 0]):
        tell([f"Warning: {listed(map(repr, empty))}: no row has a value."])


def tell(lines: Iterable[str]) -> None:
    from dbn.data.labels import printable

    for line in lines:
        click.echo(printable(line), err=True)
