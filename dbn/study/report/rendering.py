"""A table of text in each output format."""

import csv
import html
import io
import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from tabulate import tabulate

from dbn.text import printable

from .latex import as_latex
from .typesetting import Content, fitted, with_minus_signs

_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_PHONE = r"\+[0-9][0-9 ().-]{6,}"
_COLUMNS = 100
# Beside CommonMark's own: | of tables, ~ of strikethrough, $ of formulas and ^ of footnotes.
_MARKDOWN = re.compile(r"[\\`*_<&|~$^]|(?<=\])[(\[:]|^[#>]|^[-+](?= )")


class Table(Content):
    def render(self, style: str) -> str:
        """`float` is LaTeX with a caption. `markup` is unescaped markdown, for the docs."""
        match style:
            case "csv":
                return self._as_csv()
            case "html":
                return self._as_html()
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

    def _as_html(self) -> str:
        def cell(row: int, column: int) -> str:
            text = html_text(self.rows[row][column])
            return f"<td><b>{text}</b></td>" if (row, column) in self.best else f"<td>{text}</td>"

        lines = ["".join(f"<th>{html_text(title)}</th>" for title in self.header)]
        lines += ["".join(cell(r, c) for c in range(len(row))) for r, row in enumerate(self.rows)]
        body = "\n".join(f"<tr>{line}</tr>" for line in lines)
        return (
            f'<h3>{html_text(self.caption)}</h3><div class="scrolls">'
            f'<table class="{self.align}">{body}</table></div>'
        ) + "".join(f'<p class="note">{html_text(note)}</p>' for note in self.notes_with_bold)

    def _as_csv(self) -> str:
        """It has no place for the caption and the notes."""
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            map(inert, row) for row in [self.header, *self.rows]
        )
        return text.getvalue().rstrip("\n")

    def _for_a_terminal(self, header: list[str], rows: list[list[str]]) -> list[str]:
        # tabulate makes a column two characters wider than its header.
        table, bodies = fitted([header, *rows], self.n_keys, _COLUMNS, header_margin=2), []
        for columns in table.blocks:
            head, *body = (["\n".join(r[c]) for c in columns] for r in [table.header, *table.rows])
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
    is_harmless = re.fullmatch(rf"{_NUMBER}( ± {_NUMBER})?|[-+]+|[-+]\d[\d.,]*|{_PHONE}", text)
    return f"'{text}" if may_run and not is_harmless else text


def html_text(text: str) -> str:
    return html.escape(with_minus_signs(printable(text)))


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _COLUMNS, break_on_hyphens=False)


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def to_json(records: Iterable[Mapping[str, Any]]) -> str:
    return json.dumps(list(records), indent=1, allow_nan=False)
