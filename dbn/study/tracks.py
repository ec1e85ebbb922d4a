"""Showing a view, whichever kind of run it holds."""

from collections.abc import Sequence

from . import csm_tables, diagnosis_tables, tables
from .rendering import Table
from .runs import Record
from .store import View

_TABLES = {"dbn": tables, "csm": csm_tables, "diagnosis": diagnosis_tables}


def tables_of(view: View) -> list[Table]:
    return _TABLES[view.track].tables_of(view)


def json_records(views: Sequence[View]) -> list[Record]:
    """Each grid's runs, with their cell's gain and published accuracy, from 0 to 1."""
    return [
        run | {"grid": number, "track": view.track, "metric": view.metric}
        for number, view in enumerate(views, 1)
        for run in _TABLES[view.track].annotated(view)
    ]


def long_table(views: Sequence[View]) -> Table:
    """A row per cell and a number per column, so that any tables fit one CSV file."""
    cells = [
        ({"grid": number, "track": view.track, "table": view.paper_table, **settings}, scores)
        for number, view in enumerate(views, 1)
        for settings, scores in _TABLES[view.track].long_rows(view)
    ]
    header = list(
        dict.fromkeys(n for part in zip(*cells, strict=True) for row in part for n in row)
    )
    rows = [[(settings | scores).get(name) for name in header] for settings, scores in cells]
    return Table(header, [["" if value is None else str(value) for value in row] for row in rows])
