"""Showing views, whichever tracks they belong to."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from dbn.errors import InputError
from dbn.study.metrics import metric_named
from dbn.study.run import Record
from dbn.study.store import Store, View
from dbn.study.track import Track

from .rendering import Table


def tables_of(view: View) -> list[Table]:
    tables = Track(view.track).tables_of(view)
    return [replace(table, subject=view.records[0]["dataset"]) for table in tables]


def stored_views(
    store: Store, metric: str | None = None, columns: str | None = None, compare: bool = False
) -> list[View]:
    """A folder's tables, with those joined that differ only in settings."""
    views = store.views()
    if metric:
        metric = metric_named(metric)
        if not any(view.can_show(metric) for view in views):
            raise InputError(f"No table in {store.folder} can show {metric}. Leave out --metric.")
        views = [view._replace(metric=metric) if view.can_show(metric) else view for view in views]
    tracks = list(dict.fromkeys(view.track for view in views))
    by_track = groupby(sorted(views, key=lambda view: tracks.index(view.track)), lambda v: v.track)
    return [
        view._replace(columns=columns or view.columns, compare=compare or view.compare)
        for name, group in by_track
        for view in Track(name).joined(list(group))
    ]


def json_records(views: Sequence[View]) -> list[Record]:
    """Each grid's runs, with their cell's gain and published accuracy, from 0 to 1."""
    return [
        run | {"grid": number, "track": view.track, "metric": view.metric}
        for number, view in enumerate(views, 1)
        for run in Track(view.track).annotated(view)
    ]


def long_table(views: Sequence[View]) -> Table:
    """A row per cell and a number per column, so that any tables fit one CSV file."""
    cells = [
        ({"grid": number, "track": view.track, "table": view.paper_table, **settings}, scores)
        for number, view in enumerate(views, 1)
        for settings, scores in Track(view.track).long_rows(view)
    ]
    header = list(
        dict.fromkeys(n for part in zip(*cells, strict=True) for row in part for n in row)
    )
    rows = [[(settings | scores).get(name) for name in header] for settings, scores in cells]
    return Table(header, [["" if value is None else str(value) for value in row] for row in rows])
