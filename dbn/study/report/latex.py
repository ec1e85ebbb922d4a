"""A table as LaTeX that fits the page of an `article`. It needs only the package booktabs."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import zip_longest

from dbn.text import printable

from .typesetting import Content, Fitted, fitted, with_minus_signs

# Characters in a line of 330 points (345, less an indent), at the half em of a digit.
_NORMAL_WIDTH, _FOOTNOTE_WIDTH = 64, 76
_MOST_LINES = 36  # of a table, beside its caption and notes

_GREEK = "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi"
_SYMBOLS = {chr(ord("α") + n): rf"$\{name}$" for n, name in enumerate(_GREEK.split())}
_SYMBOLS |= {"σ": r"$\sigma$", "±": r"$\pm$", "×": r"$\times$", "²": "$^2$", "‖": r"$\|$"}
_SYMBOLS |= {"−": "$-$", "–": "--", "°": r"$^\circ$", "µ": r"$\mu$", '"': "''", "`": "{}`"}
_SYMBOLS |= {character: f"\\{character}" for character in "#$%&_{}"}
_SYMBOLS |= {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
_SYMBOLS |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]|[ßæÆøØœŒłŁ]")


def as_latex(table: Content, label: str | None = None) -> str:
    """With a label it is a float. Without, its caption and notes are comments."""
    cells = [[_plain(text) for text in row] for row in [table.header, *table.rows]]
    normal, small = (fitted(cells, table.n_keys, n) for n in (_NORMAL_WIDTH, _FOOTNOTE_WIDTH))
    size, layout = ("", normal) if normal.flaws <= small.flaws else (r"\footnotesize", small)
    setup = size + r"\setlength{\tabcolsep}{0.4em}"
    pages = ["\n\n\\medskip\n".join(page) for page in _pages(table, layout)]
    if label is None:
        comments = [
            f"% {printable(line)}" for line in (table.caption, *table.notes_with_bold) if line
        ]
        return "\n".join([*comments, "{" + setup, "\n\n\\medskip\n".join(pages), "}"])
    # Advice on flags is for the author, and stays out of the paper.
    sentences = [s for note in table.notes_with_bold for s in re.split(r"(?<=\.) ", note)]
    notes = " ".join(_escaped(_plain(s)) for s in sentences if " --" not in s)
    advice, floats = [f"% {printable(s)}" for s in sentences if " --" in s], []
    for number, page in enumerate(pages):
        caption = _escaped(_showable(table.caption)) + " (continued)" * bool(number)
        lines = [r"\begin{table}[htbp]", r"\centering"]
        lines += [r"\addtocounter{table}{-1}"] * bool(number) + [rf"\caption{{{caption}}}"]
        lines += [rf"\label{{{label}}}"] * (not number) + [rf"\smallskip{setup}", page]
        if notes and number == len(pages) - 1:
            lines += [
                "",
                r"\smallskip",
                rf"\parbox{{\linewidth}}{{\footnotesize\raggedright {notes}}}",
            ]
        floats.append("\n".join([*lines, r"\end{table}"]))
    return "\n".join(["\n\n".join(floats), *advice])


def _pages(table: Content, layout: Fitted) -> list[list[str]]:
    """Each page's tabulars."""
    pages: list[list[str]] = [[]]
    for columns in layout.blocks:
        titles = [layout.header[c] for c in columns]
        titles = [[""] * (max(map(len, titles)) - len(title)) + title for title in titles]
        head = list(_lines(titles, [False] * len(columns)))
        kinds = "l" + table.align[0] * (len(columns) - 1)
        for body in _bodies(table, layout, columns):
            lines = [rf"\begin{{tabular}}{{@{{}}{kinds}@{{}}}}", r"\toprule", *head, r"\midrule"]
            tabular = "\n".join([*lines, *body, r"\bottomrule", r"\end{tabular}"])
            if pages[-1] and "".join([*pages[-1], tabular]).count("\\\\\n") > _MOST_LINES:
                pages.append([])
            pages[-1].append(tabular)
    return pages


def _bodies(table: Content, layout: Fitted, columns: list[int]) -> Iterator[list[str]]:
    """A block's lines, cut where a page is full: before a group of rows, if it can be."""
    body: list[str] = []
    group_start = 0
    for number, row in enumerate(layout.rows):
        group_start = len(body) if any(row[0]) else group_start
        lines = list(
            _lines([row[c] for c in columns], [(number, c) in table.best for c in columns])
        )
        if body and len(body) + len(lines) > _MOST_LINES:
            cut, group_start = group_start or len(body), 0
            yield body[:cut]
            body = body[cut:]
        body += lines
    yield body


def _lines(cells: list[list[str]], are_bold: list[bool]) -> Iterator[str]:
    for line in zip_longest(*cells, fillvalue=""):
        texts = [
            rf"\textbf{{{_escaped(text)}}}" if is_bold and text else _escaped(text)
            for text, is_bold in zip(line, are_bold, strict=True)
        ]
        # The command before a line would take a leading [ or * for its argument.
        yield "{}" * texts[0].startswith(("[", "*")) + " & ".join(texts) + r" \\"


def _plain(text: str) -> str:
    return _showable(with_minus_signs(text))


def _showable(text: str) -> str:
    """pdfLaTeX stops at a character that it has no glyph for."""

    def has_glyph(character: str) -> bool:
        is_latin = character < "\u0180" and _ACCENTED.fullmatch(
            unicodedata.normalize("NFD", character)
        )
        return character.isascii() or character in _SYMBOLS or bool(is_latin)

    composed = unicodedata.normalize("NFC", printable(text))
    return "".join(c if has_glyph(c) else f"[U+{ord(c):04X}]" for c in composed)


def _escaped(text: str) -> str:
    apart = re.split("(?<=-)(?=-)", text)  # or --seed would get a dash
    return "{}".join("".join(_SYMBOLS.get(c, c) for c in part) for part in apart)
