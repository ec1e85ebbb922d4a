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

from dbn.data.labels import printable

_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_STYLES = {"table": "simple", "markdown": "pipe", "latex": "latex_booktabs", "html": "html"}
_STYLES["markup"] = "pipe"  # markdown whose cells are not escaped, for the docs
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
        escape = _markdown if style == "markdown" else printable
        caption, notes = escape(self.caption), list(map(escape, self.notes))
        body = tabulate(
            [list(map(escape, row)) for row in self.rows],
            list(map(escape, self.header)),
            _STYLES[style],
            disable_numparse=True,
            colalign=["left", *[self.align] * (len(self.header) - 1)],
        )
        if style == "latex":
            comments = [f"% {line}" for line in (caption, *notes) if line]
            return "\n".join([*comments, body.translate(_LATEX_SYMBOLS)])
        if style == "html":
            footer = "".join(f'<p class="note">{html.escape(note)}</p>' for note in notes)
            return f'<h3>{html.escape(caption)}</h3><div class="wide">{body}</div>{footer}'
        return "\n\n".join(filter(None, [caption, body, *notes]))


def inert(text: str) -> str:
    """Keep a spreadsheet from taking a user's text for a formula. Numbers stay as they are."""
    may_run = text.lstrip().startswith(("=", "+", "-", "@"))
    is_harmless = re.fullmatch(rf"{_NUMBER}( ± {_NUMBER})?|[-+]+", text)
    return f"'{text}" if may_run and not is_harmless else text


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_<|~]|(?<=\])[(\[:]|^[#>]|^[-+](?= )", r"\\\g<0>", printable(text))


def to_json(records: Iterable[Mapping[str, Any]]) -> str:
    return json.dumps(list(records), indent=1, allow_nan=False)
