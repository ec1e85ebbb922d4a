"""A table of text in each output format."""

import csv
import io
import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from tabulate import tabulate

from dbn.text import printable

from .html_tables import as_html
from .latex import as_latex
from .layout import Room, fitted
from .table import Content

_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_COLUMNS = 100
_TERMINAL = Room(_COLUMNS, gap=2, header_margin=2)  # as tabulate sets a table


class Table(Content):
    def render(self, style: str) -> str:
        """`float` is LaTeX with a caption. `markup` is unescaped markdown, for the docs."""
        match style:
            case "csv":
                return self._as_csv()
            case "html":
                return as_html(self)
            case "latex" | "float":
                return as_latex(self, self.label if style == "float" else None)
        escape = _markdown if style == "markdown" else printable
        header, *rows = ([*map(escape, row)] for row in [self.header, *self.rows])
        prose = [escape(text) for text in (self.caption, *self.notes)]
        if style == "table":
            bodies, prose = self._for_a_terminal(header, rows), list(map(_wrapped, prose))
        else:
            bodies = [self._tabulated(header, rows, "pipe")]
        return "\n\n".join(filter(None, [prose[0], *bodies, *prose[1:]]))

    @property
    def label(self) -> str:
        opening = re.split("[:,;]", self.caption)[0]
        words = re.findall("[a-z0-9]+", f"{self.subject} {opening}".lower())
        return f"tab:{'-'.join(words) or 'table'}"

    def _as_csv(self) -> str:
        """It has no place for the caption and the notes."""
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            map(inert, row) for row in [self.header, *self.rows]
        )
        return text.getvalue().rstrip("\n")

    def _for_a_terminal(self, header: list[str], rows: list[list[str]]) -> list[str]:
        layout, bodies = fitted(header, rows, self.n_keys, _TERMINAL), []
        for columns in layout.blocks:
            head, *body = (
                ["\n".join(r[c]) for c in columns] for r in [layout.header, *layout.rows]
            )
            bodies.append(self._tabulated(head, body, "simple"))
        return bodies

    def _tabulated(self, header: list[str], rows: list[list[str]], style: str) -> str:
        aligns = ["left", *[self.align] * (len(header) - 1)]
        return tabulate(rows, header, style, disable_numparse=True, colalign=aligns)


def render_all(tables: Iterable[Table], style: str) -> str:
    """No two floats get the same label."""
    texts, labels = [], Counter[str]()
    for table in tables:
        labels[table.label] += 1
        if style == "float" and labels[table.label] > 1:
            texts.append(as_latex(table, f"{table.label}-{labels[table.label]}"))
        else:
            texts.append(table.render(style))
    return "\n\n".join(texts)


def inert(text: str) -> str:
    """Keep a spreadsheet from taking a user's text for a formula. Numbers stay as they are."""
    may_run = text.lstrip().startswith(("=", "+", "-", "@"))
    is_harmless = re.fullmatch(rf"{_NUMBER}( ± {_NUMBER})?|[-+]+|[-+]\d[\d.,]*", text)
    return f"'{text}" if may_run and not is_harmless else text


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _COLUMNS, break_on_hyphens=False)


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_<|~]|(?<=\])[(\[:]|^[#>]|^[-+](?= )", r"\\\g<0>", printable(text))


def to_json(records: Iterable[Mapping[str, Any]]) -> str:
    return json.dumps(list(records), indent=1, allow_nan=False)
