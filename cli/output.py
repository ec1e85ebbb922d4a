"""Printing results. It imports nothing that trains, so that `dbn report` starts quickly."""

from collections.abc import Sequence

import click

from dbn.study.report.output import json_records, long_table, tables_of
from dbn.study.report.page import write_report
from dbn.study.report.rendering import render_all, to_json
from dbn.study.store import Store, View
from dbn.study.track import Track
from dbn.text import printable

from .messages import tell


def show(views: Sequence[View], style: str, is_one_grid: bool = False) -> None:
    """JSON and CSV stay readable by programs: what they have no place for goes to stderr."""
    tables = [table for view in views for table in tables_of(view)]
    aside = list(dict.fromkeys(note for table in tables for note in table.notes))
    if style == "json":
        click.echo(to_json(json_records(views)))
    elif style != "csv":
        click.echo(render_all(tables, style))
        aside = []
    elif is_one_grid and (wide := Track(views[0].track).wide_table(views[0])):
        first, *others = tables
        click.echo(wide.render("csv"))
        aside = [printable(first.caption), *first.notes, *(t.render("table") for t in others)]
    else:
        click.echo(long_table(views).render("csv"))
    for text in aside:
        click.echo(text, err=True)


def show_report(store: Store, views: list[View], pdf: bool = False) -> None:
    page = write_report(store, views, pdf)
    tell(f"Wrote {page}, and its figures in {store.folder / 'figures'}.")
