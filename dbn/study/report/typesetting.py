"""A table's text, and setting it: true minus signs, and a width for a terminal or LaTeX."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

# Characters in a line of a cell. Those under 14 cut into numbers, and are the last resort.
_LIMITS = (None, 40, 28, 20, 14, 10, 7)
_LEAST_READABLE = 14
_GAP = 2  # between columns
_GAIN = re.compile(r"(\S+) (\[\S+, \S+\]) (\w+)")

Lines = list[str]


@dataclass
class Content:
    """What a table holds, whatever its format."""

    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    notes: list[str] = field(default_factory=list)
    align: str = "right"  # of all columns but the first
    n_keys: int = 1  # leading columns that name a row
    best: Collection[tuple[int, int]] = ()  # by row and column
    best_note: str = ""  # for the formats that have bold type
    subject: str = ""  # such as the data set, to keep LaTeX's labels apart

    @property
    def notes_with_bold(self) -> list[str]:
        return [self.best_note] * bool(self.best and self.best_note) + self.notes


class Fitted(NamedTuple):
    header: list[Lines]
    rows: list[list[Lines]]
    blocks: list[list[int]]  # each one's columns
    flaws: tuple[bool, bool, int, int]  # the worst first


def with_minus_signs(text: str) -> str:
    """In place of the hyphen before a negative number or exponent, but not within 60-45."""
    return re.sub(r"(?:(?<![^\s\[(=])|(?<=[0-9]e))-(?=[0-9])", "−", text)


def fitted(cells: Sequence[Lines], n_keys: int, width: int, header_margin: int = 0) -> Fitted:
    """Break the cells, of which the first row is the header, into lines and then into blocks.

    The first `n_keys` columns recur in each block.
    """
    trials = (_trial(cells, n_keys, width, header_margin, limit) for limit in _LIMITS)
    return min(trials, key=lambda trial: trial.flaws)


def _trial(
    cells: Sequence[Lines], n_keys: int, width: int, header_margin: int, limit: int | None
) -> Fitted:
    head, *body = ([_broken(text, limit) for text in row] for row in cells)
    widths = [
        max([len(line) + header_margin for line in title] + [len(x) for c in rest for x in c])
        for title, *rest in zip(head, *body, strict=True)
    ]
    keys, others = list(range(n_keys)), list(range(n_keys, len(head)))
    for n_blocks in range(1, len(others) + 2):
        size = -(-len(others) // n_blocks) or 1
        blocks = [keys + others[start : start + size] for start in range(0, len(others) or 1, size)]
        widest = max(sum(widths[column] + _GAP for column in block) - _GAP for block in blocks)
        if widest <= width:
            break
    is_cramped = limit is not None and limit < _LEAST_READABLE
    n_lines = sum(max(map(len, row)) for row in [head, *body])
    return Fitted(head, body, blocks, (widest > width, is_cramped, len(blocks), n_lines))


def _broken(text: str, limit: int | None) -> Lines:
    if limit and (gain := _GAIN.fullmatch(text)):
        return [f"{gain[1]} {gain[3]}", gain[2]]
    if not limit or len(text) <= limit:
        return [text]
    lines = [""]
    for word in re.split(r"(?<=[ =])|(?<=[^\We]-)", text):  # not within 1e-05
        for part in re.findall(f".{{1,{max(limit, _LEAST_READABLE)}}} ?", word):
            if lines[-1] and len(lines[-1] + part.rstrip()) > limit:
                lines.append("")
            lines[-1] += part
    return [line.rstrip() for line in lines]
