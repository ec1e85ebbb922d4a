"""A table as HTML, laid out once for a desk and once for a phone."""

import html

from dbn.text import printable

from .layout import Layout, Room, fitted
from .table import Content, with_minus_signs

# In digits of the tables' font, as page.py's style sets it.
_WIDE, _NARROW = Room(104, 2), Room(48, 1)


def as_html(table: Content) -> str:
    header, *rows = ([*map(printable, row)] for row in [table.header, *table.rows])
    wide, narrow = (
        _blocks(table, fitted(header, rows, table.n_keys, room)) for room in (_WIDE, _NARROW)
    )
    kinds = {"tables": wide} if wide == narrow else {"tables wide": wide, "tables narrow": narrow}
    parts = [f"<h3>{html.escape(printable(table.caption))}</h3>"]
    parts += [f'<div class="{kind} {table.align}">{blocks}</div>' for kind, blocks in kinds.items()]
    parts += [f'<p class="note">{text_as_html(note)}</p>' for note in table.notes_with_bold]
    return "".join(parts)


def text_as_html(text: str) -> str:
    return html.escape(with_minus_signs(printable(text)))


def _blocks(table: Content, layout: Layout) -> str:
    def cell(tag: str, lines: list[str], is_best: bool = False) -> str:
        text = "<br>".join(map(text_as_html, lines))
        return f"<{tag}>{f'<b>{text}</b>' if is_best else text}</{tag}>"

    blocks = []
    for columns in layout.blocks:
        lines = ["".join(cell("th", layout.header[c]) for c in columns)]
        lines += [
            "".join(cell("td", row[c], (number, c) in table.best) for c in columns)
            for number, row in enumerate(layout.rows)
        ]
        blocks.append("<table>" + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table>")
    return "\n".join(blocks)
