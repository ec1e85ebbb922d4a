"""One self-contained HTML page of a result folder, with its figures as PNG and PDF beside it."""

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
from .html_tables import text_as_html
from .output import tables_of
from .style import ONE_COLUMN, TWO_COLUMNS, for_print

_DOTS_PER_INCH, _PIXELS_PER_INCH = 200, 125  # of a PNG file, and of its place on the page

_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>dbn report</title>
<style>
body {{ font: 16px/1.45 system-ui, sans-serif; max-width: 58rem; margin: 2rem auto; padding: 0 1rem;
       color: #1a1a1a; background: white; overflow-wrap: anywhere }}
h2 {{ font-size: 1.25rem; margin-top: 3rem; border-bottom: 2px solid }}
h3 {{ font-size: 1rem; margin: 2rem 0 .5rem }}
ul {{ padding-left: 1.2rem }}
pre {{ background: #f3f3f3; padding: .6rem; white-space: pre-wrap; font-size: .85rem }}
table {{ border-collapse: collapse; font-size: .85rem; font-variant-numeric: tabular-nums }}
th, td {{ padding: .15rem 1ch; white-space: nowrap; border-bottom: 1px solid #e3e3e3;
         text-align: left; vertical-align: top }}
th {{ border-bottom: 1px solid; font-weight: normal; color: #555; vertical-align: bottom }}
img {{ max-width: 100%; height: auto }}
.tables {{ display: flex; flex-wrap: wrap; gap: 1rem 2rem; align-items: start; overflow-x: auto }}
.right :is(th, td):not(:first-child) {{ text-align: right }}
.narrow {{ display: none }}
.note {{ color: #555; font-size: .85rem; margin: .4rem 0 }}
@media (max-width: 60rem) {{ .wide {{ display: none }} .narrow {{ display: flex }} }}
@media (max-width: 34rem) {{ table {{ font-size: .72rem }} th, td {{ padding: .15rem .5ch }} }}
</style>
<h1>What was found</h1>
{findings}
{sections}
<p class="note">Error bars and bands are standard deviations over the seeds and folds. The figures
are in figures/ and figures/one-column/, as PDF and PNG.</p>
</html>
"""


def write_report(store: Store, views: Sequence[View]) -> Path:
    page, findings, sections = store.folder / "report.html", [], []
    try:
        (store.folder / "figures" / "one-column").mkdir(parents=True, exist_ok=True)
        for number, view in enumerate(views, 1):
            heading = text_as_html(f"{number}. {view.title}: {', '.join(_facts(view))}")
            findings += [f'<h3><a href="#part-{number}">{heading}</a></h3>', *_findings(view)]
            sections.append(f'<h2 id="part-{number}">{heading}</h2>')
            sections += [table.render("html") for table in tables_of(view)]
            sections += [*_failures(view), *_figures(view, store, number)]
            sections += [table.render("html") for table in Track(view.track).details_of(view)]
        content = _PAGE.format(findings="\n".join(findings), sections="\n".join(sections))
        write_atomically(page, content.encode())
    except OSError as error:
        raise StorageError(f"Cannot write the report in {store.folder}: {error}.") from error
    return page


def _facts(view: View) -> list[str]:
    """What varies is in the tables."""
    names = [run["dataset"] for run in view.records]
    names += [run.get("track") or run["recipe"] for run in view.records]
    trained = [run for run in view.records if run.get("track") or run["recipe"]]
    each = [departures([run]) for run in trained]
    common = [fact for fact in each[0] if all(fact in facts for facts in each)]
    return list(filter(None, dict.fromkeys(names))) + common


def _findings(view: View) -> Iterator[str]:
    sentences = Track(view.track).findings_of(view)
    if n_lacking := sum(run.get("seconds") is None for run in view.records):
        sentences.append(f"{n_lacking} of {len(view.records)} runs failed or are unfinished.")
    yield "<ul>" + "".join(f"<li>{text_as_html(sentence)}</li>" for sentence in sentences) + "</ul>"
    if view.commands:
        lines = "\n".join(html.escape(printable(line)) for line in view.commands)
        yield f'<p class="note">To reproduce it:</p><pre>{lines}</pre>'
    else:
        yield '<p class="note">The folder does not record a command for these runs.</p>'


def _failures(view: View) -> list[str]:
    causes = dict.fromkeys(run["error"] for run in view.records if "error" in run)
    return [f'<p class="note">Failed: {text_as_html(cause)}</p>' for cause in causes]


def _figures(view: View, store: Store, number: int) -> Iterator[str]:
    """A phone gets the one-column version."""
    track, folder = Track(view.track), store.folder / "figures"
    with for_print():
        both = [track.figures_of(view, store, width) for width in (TWO_COLUMNS, ONE_COLUMN)]
        for (stem, title, wide), (_, _, narrow) in zip(*both, strict=True):
            if wide:
                source = _save(wide, folder, f"{number}-{stem}")
                small = _save(narrow, folder / "one-column", f"{number}-{stem}")
                title, width = text_as_html(title), round(_PIXELS_PER_INCH * TWO_COLUMNS)
                yield (
                    f'<h3>{title}</h3><picture><source media="(max-width: 34rem)" '
                    f'srcset="{small}"><img alt="{title}" width="{width}" src="{source}"></picture>'
                )


def _save(figure: Any, folder: Path, name: str) -> str:
    """Returns the PNG as an address for the page."""
    for kind in ("pdf", "png"):
        figure.savefig(buffer := io.BytesIO(), format=kind, dpi=_DOTS_PER_INCH)
        write_atomically(folder / f"{name}.{kind}", buffer.getvalue())
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
