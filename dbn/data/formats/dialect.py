"""Finding the table among the first rows of a text file or a sheet."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from dbn.data.columns.cells import is_missing, is_number
from dbn.errors import InputError

Row = list[str]

COMMENT = re.compile(r"\s*#+(\s|$)")


class Layout(NamedTuple):
    first_data_row: int  # counted from 0
    header: Row | None
    width: int
    notes: tuple[str, ...] = ()


def find_layout(
    rows: Sequence[Row],
    has_header: bool | None,
    known: Sequence[str] = (),
    numbers: Sequence[int] | None = None,
) -> Layout:
    """Pass over titles and empty rows, and decide whether the table's first row names it.

    `known` are the columns that are expected. `numbers` are the rows', if some were left out.
    """
    filled = [(index, [cell.strip() for cell in row]) for index, row in enumerate(rows)]
    filled = [(index, row) for index, row in filled if any(row)]
    if not filled:
        raise InputError("It is empty.")
    filled = _uncommented(filled)
    typical = max(_n_filled(row) for _, row in filled[-max(1, len(filled) // 2) :])
    titles = []
    while len(filled) > 1 and _is_title(filled[0][1], filled[1][1], typical):
        titles.append(filled.pop(0))
    (index, first), below = filled[0], [row for _, row in filled[1:]]
    if has_header is not False and _lacks_first_name(first, below, bool(has_header)):
        note = "The header is one cell short, so the first column has no name."
        return Layout(index + 1, ["", *first], len(first) + 1, (note,))
    if has_header is None:
        line = index + 1 if numbers is None else numbers[index]
        is_known = len(set(first)) == len(first) > 1 and set(first) <= set(known)
        has_header = is_known or _is_header(line, first, below)
    if not has_header:  # a full-width "title" is then a row of data with many gaps
        rows_of_data = (i for i, row in titles if len(row) == len(first) and _n_filled(row) > 1)
        index = next(rows_of_data, index)
    return Layout(index + has_header, first if has_header else None, len(first))


def with_csv_quotes(line: str) -> str:
    """R puts a backslash before a quote within quotes."""
    return line.replace('\\"', '""')


def records(lines: Iterable[str], separator: str | None) -> Iterator[Row]:
    """The separator None is white space."""
    if separator is None:
        lines = (with_csv_quotes(line).replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator or " ", skipinitialspace=True)


def split_lines(lines: Sequence[str]) -> tuple[str | None, list[Row]]:
    """Find the separator that cuts the most lines into equally many cells. None is white space."""

    def agreement(separator: str | None) -> int:
        widths = Counter(len(row) for row in records(sample, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    sample = [line for line in lines if line.strip()]
    sample = [line for line in sample if not COMMENT.match(line)] or sample
    # Commas come late: in a file that also has semicolons or tabs in every line, they are decimal.
    best: str | None = max(["\t", ";", "|", ","], key=agreement)
    for separator in ("\t", ";"):
        if agreement(separator) >= 0.8 * agreement(best) > 0:
            best = separator
    if 2 * agreement(best) < len(sample) and agreement(None) > max(
        agreement(best), len(sample) / 2
    ):
        best = None
    if best == "\t" and agreement(None) + _has_spaced_numbers(sample) > agreement(best):
        best = None
    if sample and re.match(r'"[^"]+" +"', sample[0]):  # R's header, whatever the cells hold
        best = None
    best = best if agreement(best) else ","
    return best, list(records(lines, best))


def _has_spaced_numbers(lines: Sequence[str]) -> bool:
    """Between two tabs, where a file mixes them with spaces."""
    cells = (cell.strip() for line in lines for cell in line.split("\t"))
    return any(
        " " in cell and not is_number(cell) and all(map(is_number, cell.split()[:-1]))
        for cell in cells
    )


def _uncommented(filled: list[tuple[int, Row]]) -> list[tuple[int, Row]]:
    """Without the comments on top. As in np.savetxt, the last of them may name the columns."""
    start = next((i for i, (_, row) in enumerate(filled) if not COMMENT.match(row[0])), 0)
    if not start:
        return filled
    (index, last), below = filled[start - 1], filled[start][1]
    if len(last) == len(below) and (last[0] == "#" or not all(map(is_number, below))):
        return filled[start - 1 :] if any(map(is_number, below)) or start == 1 else filled[start:]
    names = [last[0].lstrip("# "), *last[1:]][last[0].strip("#") == "" :]
    for header in (names, re.split(r"[,;\s]+", " ".join(names))):
        are_words = all(header) and not any(map(is_number, header))
        if are_words and len(header) == len(below) and any(map(is_number, below)):
            return [(index, [name.rstrip(",") for name in header]), *filled[start:]]
    return filled[start:]


def _lacks_first_name(first: Row, below: Sequence[Row], is_header: bool) -> bool:
    """As R writes its row names."""
    return (
        {len(row) for row in below} == {len(first) + 1}
        and any(row[-1] for row in below)
        and (is_header or (all(first) and not any(map(is_number, first))))
    )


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
    columns = [
        [row[index] for row in below if index < len(row) and not is_missing(row[index])]
        for index in range(len(first))
    ]
    if len(below) >= 5 and _counts_up(counting):
        pairs = list(zip(first, columns, strict=True))
        if 2 * sum(_stands_out(*pair) for pair in pairs) > len(first):
            return True
        if len(counting) > 2 and not all(cell in column for cell, column in pairs):
            raise _question(line, first, "counts up")
    words_over_numbers = numbers_over_numbers = n_new = n_recurring = 0
    for cell, column in zip(first, columns, strict=True):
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
    raise _question(line, first, "has both words and numbers")


def _counts_up(cells: Row) -> bool:
    """As numbered columns do, or years."""
    if len(cells) < 2 or not re.fullmatch("[0-9]{1,4}", cells[0]):
        return False
    return cells == [str(int(cells[0]) + step) for step in range(len(cells))]


def _stands_out(cell: str, column: Row) -> bool:
    """A whole number above fractions, or a new value above few."""
    n_fractions = sum(bool(re.search("[.,][0-9]", value)) for value in column)
    return cell not in column and (
        2 * len(set(column)) <= len(column) or 2 * n_fractions > len(column)
    )


def _question(line: int, first: Row, reason: str) -> InputError:
    return InputError(
        f"Line {line} ({', '.join(first)[:60]}) {reason}, so it may be a header or data. Say "
        "which, with --header or --no-header."
    )
