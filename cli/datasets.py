"""dbn datasets"""

import click

from . import options

_COLUMNS = ["name", "rows", "features", "classes", "source", "title", "credit"]


@click.command()
@options.output_format
def datasets(style: str) -> None:
    """List the named data sets, with their credits."""
    from dbn.data.catalogue import catalogue
    from dbn.study.rendering import Table, to_json

    entries = [{key: getattr(entry, key) for key in _COLUMNS} for entry in catalogue().values()]
    if style == "json":
        click.echo(to_json(entries))
    else:
        rows = [list(map(str, entry.values())) for entry in entries]
        click.echo(Table(_COLUMNS, rows, align="left").render(style))
