"""dbn report"""

from pathlib import Path

import click

from . import options


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.metric
@options.output_format
def report(folder: Path, metric: str | None, style: str) -> None:
    """Print the tables in FOLDER, and write report.html and figures/ there."""
    from dbn.study.store import Store

    store = Store(folder)
    views = store.views()
    if metric:
        if not any(view.can_show(metric) for view in views):
            raise click.UsageError(f"No table in {folder} can show {metric}. Leave out --metric.")
        views = [view._replace(metric=metric) if view.can_show(metric) else view for view in views]

    from dbn.study.report import write_report

    from .execute import show, warn_of_damage

    show(views, style)
    page = write_report(store, views)
    warn_of_damage(store)
    click.echo(f"Wrote {page}, and its figures in {folder / 'figures'}.", err=True)
