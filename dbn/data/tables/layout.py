"""Finding the table among the first rows of a text file or a sheet."""

import csv
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from dbn.errors import InputError

from .cells import is_missing, is_number

Row = list[str]


class Layout(NamedTuple):
    first_data_row: int  # counted from 0
    header: Row | None
    width: int


def find_layout(rows: Sequence[Row], has_header: bool | None) -> Layout:
    """Pass over titles and empty rows, and decide whether the table's first row names it."""
    filled = [(index, [cell.strip() for cell in row]) for index, row in enumerate(rows)]
    filled = [(index, row) for index, row in filled if any(row)]
    if not filled:
        raise InputError("It is empty.")
    typical = max(_n_filled(row) for _, row in filled[-max(1, len(filled) // 2) :])
    titles = []
    while len(filled) > 1 and _is_title(filled[0][1], filled[1][1], typical):
        titles.append(filled.pop(0))
    (index, first), below = filled[0], [row for _, row in filled[1:]]
    if has_header is None:
        has_header = _is_header(index + 1, first, below)
    if not has_header:  # a full-width "title" is then a row of data with many gaps
        rows_of_data = (i for i, row in titles if len(row) == len(first) and _n_filled(row) > 1)
        index = next(rows_of_data, index)
    return Layout(index + has_header, first if has_header else None, len(first))


def split_lines(lines: Sequence[str]) -> tuple[str | None, list[Row]]:
    """Find the separator that cuts the most lines into equally many cells. None is white space."""

    def split(separator: str | None, lines: Sequence[str]) -> list[Row]:
        if separator is None:
            return [line.split() for line in lines]
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))

    def agreement(separator: str | None) -> int:
        widths = Counter(len(row) for row in split(separator, sample) if len(row) > 1)
        return max(widths.values(), default=0)

    sample = [line for line in lines if line.strip()]
    # Commas come late: in a file that also has semicolons or tabs in every line, they are decimal.
    best: str | None = max(["\t", ";", "|", ","], key=agreement)
    for separator in ("\t", ";"):
        if agreement(separator) >= 0.8 * agreement(best) > 0:
            best = separator
    if 2 * agreement(best) < len(sample) and agreement(None) > max(
        agreement(best), len(sample) / 2
    ):
        best = None
    best = best if agreement(best) else ","
    return best, split(best, lines)


def _n_filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_title(row: Row, following: Row, typical: int) -> bool:
    """Short, and unlike a first row of data with missing values, not starting with a number."""
    first = next(cell for cell in row if cell)
    if first.startswith("#") and first.strip("#") and len(row) != len(following):
        return True
    if is_number(first) or (len(row) > 1 and not row[0]):
        return False
    is_narrower = len(row) < len(following) and _n_filled(row) < _n_filled(following)
    has_words_below = not any(map(is_number, following))
    return 2 * _n_filled(row) <= typical > 1 or (is_narrower and has_words_below)


def _is_header(line: int, first: Row, below: Sequence[Row]) -> bool:
    if not below:
        return not any(map(is_number, first))
    counting = [cell for cell in first if is_number(cell)]
    if len(counting) > 3 and counting == [str(number) for number in range(len(counting))]:
        return True  # what pandas writes for unnamed columns
    words_over_numbers = numbers_over_numbers = n_new = n_recurring = 0
    for index, cell in enumerate(first):
        column = [row[index] for row in below if index < len(row) and not is_missing(row[index])]
        if is_missing(cell) or not column:
            continue
        if 2 * sum(map(is_number, column)) > len(column):
            words_over_numbers += not is_number(cell)
            numbers_over_numbers += is_number(cell)
        elif cell in column:
            n_recurring += 1
        elif 2 * len(set(column)) <= len(column):
            n_new += 1
    if not words_over_numbers and not numbers_over_numbers:
        return n_recurring <= n_new
    if not numbers_over_numbers or words_over_numbers > numbers_over_numbers:
        return True
    if not words_over_numbers and n_new <= n_recurring:
        return False
    raise InputError(
        f"Line {line} ({', '.join(first)[:60]}) has both words and numbers, so it may be a header "
        "or data. Say which, with --header or --no-header."
    )
