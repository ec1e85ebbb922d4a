"""Fitting a table to a width: first by breaking its cells into lines, then into several blocks."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

# Characters in a line of a cell. The last two cut into numbers, and are for want of any other way.
_LIMITS = (None, 40, 28, 20, 14, 10, 7)
_LEAST_READABLE = 14
_GAIN = re.compile(r"(\S+) (\[\S+, \S+\]) (\w+)")

Lines = list[str]


class Room(NamedTuple):
    width: float
    gap: float  # between columns
    measure: Callable[[str], float] = len
    header_margin: float = 0


class Layout(NamedTuple):
    header: list[Lines]
    rows: list[list[Lines]]
    blocks: list[list[int]]  # each one's columns
    room: Room
    flaws: tuple[bool, bool, int, int]  # the worst first


def fitted(header: Lines, rows: Sequence[Lines], n_keys: int, *rooms: Room) -> Layout:
    """The first `n_keys` columns recur in each block. Earlier rooms are preferred."""
    layouts = (_layout(header, rows, n_keys, room, limit) for room in rooms for limit in _LIMITS)
    return min(layouts, key=lambda layout: layout.flaws)


def _layout(
    header: Lines, rows: Sequence[Lines], n_keys: int, room: Room, limit: int | None
) -> Layout:
    head, *body = ([_broken(text, limit) for text in row] for row in [header, *rows])
    widths = [
        room.gap + max(
            max(map(room.measure, head[column])) + room.header_margin,
            max((room.measure(line) for row in body for line in row[column]), default=0),
        )
        for column in range(len(header))
    ]  # fmt: skip

    def width_of(block: list[int]) -> float:
        return sum(widths[column] for column in block) - room.gap

    keys, others = list(range(n_keys)), list(range(n_keys, len(header)))
    for n_blocks in range(1, len(others) + 2):
        size = -(-len(others) // n_blocks) or 1
        blocks = [keys + others[start : start + size] for start in range(0, len(others) or 1, size)]
        if not (overflows := max(map(width_of, blocks)) > room.width):
            break
    is_cramped = limit is not None and limit < _LEAST_READABLE
    n_lines = sum(max(map(len, row)) for row in [head, *body])
    return Layout(head, body, blocks, room, (overflows, is_cramped, len(blocks), n_lines))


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
