"""A table of text in each output format."""

import csv
import html
import io
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tabulate import tabulate

_STYLES = {"table": "simple", "markdown": "pipe", "latex": "latex_booktabs", "html": "html"}
_LATEX_SYMBOLS = str.maketrans(
    {"±": r"$\pm$", "α": r"$\alpha$", "×": r"$\times$", "λ": r"$\lambda$", "²": "$^2$"}
)


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    notes: list[str] = field(default_factory=list)
    align: str = "right"  # of all columns but the first

    def render(self, style: str) -> str:
        """CSV has no place for the caption and the notes."""
        if style == "csv":
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(
                map(inert, row) for row in [self.header, *self.rows]
            )
            return text.getvalue().rstrip("\n")
        body = tabulate(
            self.rows,
            self.header,
            _STYLES[style],
            disable_numparse=True,
            colalign=["left", *[self.align] * (len(self.header) - 1)],
        )
        if style == "latex":
            comments = [
                f"% {' '.join(line.split())}" for line in (self.caption, *self.notes) if line
            ]
            return "\n".join([*comments, body.translate(_LATEX_SYMBOLS)])
        if style == "html":
            notes = "".join(f'<p class="note">{html.escape(note)}</p>' for note in self.notes)
            return f'<h3>{html.escape(self.caption)}</h3><div class="wide">{body}</div>{notes}'
        caption = (
            re.sub(r"([\\`*_<\[])", r"\\\1", self.caption) if style == "markdown" else self.caption
        )
        return "\n\n".join(filter(None, [caption, body, *self.notes]))


def inert(text: str) -> str:
    """Keep a spreadsheet from taking a user's text for a formula. Numbers stay as they are."""
    is_formula = re.match(r"[=@]|[-+].*[^-+\d.eE ±]|[-+][\d.]+[-+]", text, re.DOTALL)
    return f"'{text}" if is_formula else text


def to_json(records: Iterable[Mapping[str, Any]]) -> str:
    return json.dumps(list(records), indent=1, allow_nan=False)
