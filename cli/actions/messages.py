"""Progress and warnings, which go to stderr."""

import click

from dbn.data.labels import printable


def tell(*lines: str) -> None:
    for line in lines:
        click.echo(printable(line), err=True)
