"""dbn datasets"""

import click

from dbn.data.named.catalogue import catalogue
from dbn.study.report.rendering import Table, to_json

_COLUMNS = ["name", "rows", "features", "classes", "source", "title", "credit"]


def datasets(style: str) -> None:
    entries = [{key: getattr(entry, key) for key in _COLUMNS} for entry in catalogue().values()]
    if style == "json":
        click.echo(to_json(entries))
    else:
        rows = [list(map(str, entry.values())) for entry in entries]
        click.echo(Table(_COLUMNS, rows, align="left").render(style))
