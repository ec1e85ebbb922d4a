"""One self-contained HTML page of a result folder, with its figures as PNG and PDF beside it."""

import base64
import html
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dbn.errors import StorageError
from dbn.storage.atomic import write_atomically
from dbn.study.store import Store, View
from dbn.study.track import Track

from .departures import departures
from .output import tables_of

_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>dbn report</title>
<style>
body {{ font: 16px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem;
       color: #1a1a1a; background: white }}
h2 {{ margin-top: 3rem; border-bottom: 2px solid }}
h3 {{ font-size: 1rem; margin: 2rem 0 .5rem }}
table {{ border-collapse: collapse; font-size: .85rem; font-variant-numeric: tabular-nums }}
th, td {{ padding: .15rem .6rem; white-space: nowrap; border-bottom: 1px solid #e3e3e3 }}
th {{ border-bottom: 1px solid }}
img {{ max-width: 100%; height: auto }}
nav a {{ margin-right: 1.2rem }}
.wide {{ overflow-x: auto }}
.note {{ color: #555; font-size: .85rem; margin: .4rem 0 }}
</style>
<h1>dbn report</h1>
<nav>{links}</nav>
{sections}
</html>
"""


def write_report(store: Store, views: Sequence[View]) -> Path:
    page, links, sections = store.folder / "report.html", [], []
    try:
        (store.folder / "figures").mkdir(exist_ok=True)
        for number, view in enumerate(views, 1):
            heading = html.escape(f"{number}. {view.title}: {', '.join(_facts(view))}")
            links.append(f'<a href="#part-{number}">{heading}</a>')
            sections.append(f'<h2 id="part-{number}">{heading}</h2>')
            sections += [table.render("html") for table in tables_of(view)]
            sections += _failures(view)
            for stem, title, figure in Track(view.track).figures_of(view, store):
                if figure:
                    sections.append(_embed(figure, title, store.folder / "figures", number, stem))
        content = _PAGE.format(links=" ".join(links), sections="\n".join(sections))
        write_atomically(page, content.encode())
    except OSError as error:
        raise StorageError(f"Cannot write the report in {store.folder}: {error}.") from error
    return page


def _facts(view: View) -> list[str]:
    names = [run["dataset"] for run in view.records]
    names += [run.get("track") or run["recipe"] for run in view.records]
    facts = list(filter(None, dict.fromkeys(names)))
    return facts + departures(view.records)


def _failures(view: View) -> list[str]:
    causes = dict.fromkeys(run["error"] for run in view.records if "error" in run)
    return [f'<p class="note">Failed: {html.escape(cause)}</p>' for cause in causes]


def _embed(figure: Any, title: str, folder: Path, number: int, stem: str) -> str:
    encoded = {}
    for kind in ("png", "pdf"):
        figure.savefig(buffer := io.BytesIO(), format=kind, dpi=130)
        write_atomically(folder / f"{number}-{stem}.{kind}", buffer.getvalue())
        encoded[kind] = buffer.getvalue()
    source = "data:image/png;base64," + base64.b64encode(encoded["png"]).decode()
    width = round(100 * figure.get_figwidth())
    return f'<h3>{title}</h3><img alt="{title}" width="{width}" src="{source}">'
