"""Showing a view, whichever kind of run it holds."""

from collections.abc import Sequence
from typing import Any

from . import csm_tables, diagnosis_tables, tables
from .metrics import METRICS
from .rendering import Table
from .runs import Record
from .store import View

_TABLES = {"dbn": tables, "csm": csm_tables, "diagnosis": diagnosis_tables}


def tables_of(view: View) -> list[Table]:
    return _TABLES[view.track].tables_of(view)


def annotated(view: View) -> list[Record]:
    """The records for JSON, each with its cell's gain and published accuracy, from 0 to 1."""
    return _TABLES[view.track].annotated(view)


def long_table(views: Sequence[View]) -> Table:
    """A row per cell and a number per column, so that several tables fit one CSV file."""
    rows = [
        {name: _text(value, METRICS[view.metric].number_format) for name, value in row.items()}
        for view in views
        for row in _TABLES[view.track].long_rows(view)
    ]
    header = list(dict.fromkeys(name for row in rows for name in row))
    return Table(header, [[row.get(name, "") for name in header] for row in rows])


def _text(value: Any, number_format: str) -> str:
    if value is None:
        return ""
    return format(value, number_format) if isinstance(value, float) else str(value)
