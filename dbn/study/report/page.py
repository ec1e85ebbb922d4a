"""One self-contained HTML page of a result folder, with its figures as files beside it."""

import base64
import html
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from dbn.errors import StorageError
from dbn.io.atomic import write_atomically
from dbn.study.store import Store, View
from dbn.study.track import Track
from dbn.text import printable

from .departures import departures
from .output import tables_of
from .rendering import html_text

_DOTS_PER_INCH, _PIXELS_PER_INCH = 200, 125  # of a PNG file, and of its place on the page

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>dbn report</title>
<style>
body { font: 16px/1.45 system-ui, sans-serif; max-width: 58rem; margin: 2rem auto; padding: 0 1rem;
       color: #1a1a1a; background: white; overflow-wrap: anywhere }
h2 { font-size: 1.25rem; margin-top: 2rem; border-bottom: 2px solid }
h3 { font-size: 1rem; margin: 2rem 0 .5rem }
ul { padding-left: 1.2rem }
li:first-child { font-weight: 600 }
summary { color: #0072b2; cursor: pointer }
pre { background: #f3f3f3; padding: .6rem; white-space: pre-wrap; font-size: .85rem }
table { border-collapse: collapse; font-size: .85rem; font-variant-numeric: tabular-nums }
th, td { padding: .15rem 1ch; white-space: nowrap; border-bottom: 1px solid #e3e3e3;
         text-align: left }
th { border-bottom: 1px solid; font-weight: normal; color: #555 }
img { max-width: 100%; min-width: 34rem; height: auto }
.scrolls { overflow-x: auto }
.right :is(th, td):not(:first-child) { text-align: right }
.note { color: #555; font-size: .85rem; margin: .4rem 0 }
@media (max-width: 34rem) { table { font-size: .72rem } th, td { padding: .15rem .5ch } }
</style>
<h1>What was found</h1>
"""


def write_report(store: Store, views: Sequence[View], pdf: bool = False) -> Path:
    """A folder that has had PDFs keeps getting them, so that none is left out of date."""
    page, narrow = store.folder / "report.html", store.folder / "figures" / "one-column"
    parts, pdf = [_HEAD], pdf or narrow.exists()
    try:
        (narrow if pdf else narrow.parent).mkdir(parents=True, exist_ok=True)
        for number, (view, title) in enumerate(zip(views, _titles(views), strict=True), 1):
            parts += [f"<h2>{html_text(title)}</h2>", _findings(view)]
            # Of several grids, all the findings fit the first screen.
            parts += [
                f"<details{' open' * (len(views) == 1)}><summary>Tables and figures</summary>"
            ]
            parts += [table.render("html") for table in tables_of(view)]
            parts += [*_failures(view), *_figures(view, store, number, pdf)]
            parts += [table.render("html") for table in Track(view.track).details_of(view)]
            parts += [_commands(view), "</details>"]
        write_atomically(page, "\n".join([*parts, "</html>\n"]).encode())
    except OSError as error:
        raise StorageError(f"Cannot write the report in {store.folder}: {error}.") from error
    return page


def _titles(views: Sequence[View]) -> Iterator[str]:
    """Each grid's data, and what sets it apart from the others. Its captions have the rest."""
    facts = list(map(_facts, views))
    for number, (view, own) in enumerate(zip(views, facts, strict=True), 1):
        names = [view.title] * bool(view.paper_table) + [run["dataset"] for run in view.records]
        names += [fact for fact in own if not all(fact in others for others in facts)]
        yield f"{number}. " * (len(views) > 1) + ", ".join(dict.fromkeys(names))


def _facts(view: View) -> list[str]:
    """Those that hold for all of its networks."""
    kinds = [(run.get("track") or run["recipe"], run) for run in view.records]
    each = [[kind, *departures([run])] for kind, run in kinds if kind]
    return [fact for fact in each[0] if all(fact in facts for facts in each)]


def _findings(view: View) -> str:
    sentences = Track(view.track).findings_of(view)
    if n_lacking := sum(run.get("seconds") is None for run in view.records):
        sentences.append(f"{n_lacking} of {len(view.records)} runs failed or are unfinished.")
    return "<ul>" + "".join(f"<li>{html_text(sentence)}</li>" for sentence in sentences) + "</ul>"


def _commands(view: View) -> str:
    if not view.commands:
        return '<p class="note">The folder does not record a command for these runs.</p>'
    lines = "\n".join(html.escape(printable(line)) for line in view.commands)
    return f"<h3>To reproduce it</h3><pre>{lines}</pre>"


def _failures(view: View) -> list[str]:
    causes = dict.fromkeys(run["error"] for run in view.records if "error" in run)
    return [f'<p class="note">Failed: {html_text(cause)}</p>' for cause in causes]


def _figures(view: View, store: Store, number: int, pdf: bool) -> list[str]:
    from .style import ONE_COLUMN, TWO_COLUMNS, for_print  # spares other commands matplotlib

    track, folder, parts = Track(view.track), store.folder / "figures", []
    with for_print():
        for stem, title, figure in track.figures_of(view, store, TWO_COLUMNS):
            if figure:
                png = base64.b64encode(_save(figure, folder, f"{number}-{stem}", pdf)).decode()
                title, width = html_text(title), round(_PIXELS_PER_INCH * TWO_COLUMNS)
                parts.append(
                    f'<h3>{title}</h3><div class="scrolls"><img alt="{title}" width="{width}" '
                    f'src="data:image/png;base64,{png}"></div>'
                )
        for stem, _, figure in track.figures_of(view, store, ONE_COLUMN) if pdf else ():
            if figure:
                _save(figure, folder / "one-column", f"{number}-{stem}", pdf)
    note = "Error bars and bands are standard deviations over the seeds and folds."
    return parts + [f'<p class="note">{note}</p>'] * (len({r.trial for r in view.records}) > 1)


def _save(figure: Any, folder: Path, name: str, pdf: bool) -> bytes:
    """Returns the PNG."""
    for kind in ("pdf", "png") if pdf else ("png",):
        figure.savefig(buffer := io.BytesIO(), format=kind, dpi=_DOTS_PER_INCH)
        write_atomically(folder / f"{name}.{kind}", buffer.getvalue())
    return buffer.getvalue()
