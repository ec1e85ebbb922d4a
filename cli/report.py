"""dbn report"""

from pathlib import Path

import click

from . import options


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.output_format
def report(folder: Path, style: str) -> None:
    """Print the tables in FOLDER, and write report.html and figures/ there."""
    from dbn.study.store import Store

    store = Store(folder)
    views = store.views()

    from dbn.study.report import write_report

    from .execute import show, warn_of_damage

    show(views, style, is_one_grid=len(views) == 1 and not views[0].paper_table)
    page = write_report(store, views)
    warn_of_damage(store)
    click.echo(f"Wrote {page}, and its figures in {folder / 'figures'}.", err=True)
