"""Finding the header and the first row of data, at the top of a text file or a sheet."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from dbn.data.columns.cells import is_missing, is_number
from dbn.errors import InputError

from .dialect import COMMENT, Row

_MOST_SUBHEADERS = 3
_ROWS_TO_JUDGE_BY = 100


class Layout(NamedTuple):
    first_data_row: int  # counted from 0
    header: Row | None
    width: int
    notes: tuple[str, ...] = ()

    def repeats_header(self, row: Sequence[object]) -> bool:
        """As where files were joined. A header of numbers, or of one word, could be data."""
        if self.header is None or self.width < 2:
            return False
        cells = [str(cell).strip('\ufeff" ') for cell in row]
        return cells == self.header and not all(is_number(name) for name in self.header if name)


def find_layout(
    rows: Sequence[Row],
    has_header: bool | None,
    known: Sequence[str] = (),
    numbers: Sequence[int] | None = None,
) -> Layout:
    """Pass over titles and empty rows, and decide whether the table's first row names it.

    `known` are the columns that are expected. `numbers` are the rows', if some were left out.
    """
    lines = range(1, len(rows) + 1) if numbers is None else numbers
    filled = [(index, [cell.strip() for cell in row]) for index, row in enumerate(rows)]
    filled = [(index, row) for index, row in filled if any(row)]
    # New rows may be nothing but missing values.
    empty = [(i, row) for i, row in enumerate(rows) if known and len(row) > 1 and not any(row)]
    if not filled:
        if empty:
            return Layout(empty[0][0], None, len(empty[0][1]))
        raise InputError("It is empty.")
    filled = _uncommented(filled)
    typical = max(_n_filled(row) for _, row in filled[-max(1, len(filled) // 2) :])
    titles, notes = [], []
    while len(filled) > 1 and _is_title(filled[0][1], filled[1][1], typical):
        titles.append(filled.pop(0))
    if has_header is not False and _stands_above_header([row for _, row in filled]):
        notes.append(f"Leaving out line {lines[filled.pop(0)[0]]}, which is above the header.")
    (index, first), below = filled[0], [row for _, row in filled[1:]]
    if has_header is not False and _lacks_first_name(first, below, bool(has_header)):
        note = "The header is one cell short, so the first column has no name."
        return Layout(index + 1, ["", *first], len(first) + 1, (note,))
    may_ask = has_header is None and not known
    if has_header is None:
        is_known = len(set(first)) == len(first) > 1 and set(first) <= set(known)
        has_header = is_known or _is_header(lines[index], first, below)
    if not has_header:  # a full-width "title" is then a row of data with many missing values
        above = [*((i, row) for i, row in titles if _n_filled(row) > 1), *empty]
        index = min([index, *(i for i, row in above if len(row) == len(first))])
        return Layout(index, None, len(first))
    lines_below = [lines[i] for i, _ in filled[1:]]
    n_more = _n_subheaders(below, lines_below, may_ask)
    notes += [f"Leaving out line {n}, which belongs to the header." for n in lines_below[:n_more]]
    return Layout(filled[n_more][0] + 1, first, len(first), tuple(notes))


def _columns(rows: Sequence[Row], width: int) -> list[Row]:
    """Without their missing values."""
    return [
        [row[index] for row in rows if index < len(row) and not is_missing(row[index])]
        for index in range(width)
    ]


def _is_numeric(column: Row) -> bool:
    return 2 * sum(map(is_number, column)) > len(column)


def _stands_above_header(rows: Sequence[Row]) -> bool:
    """Numbers of columns or names of groups of them, over a row that names every column."""
    if len(rows) < 3 or len(rows[0]) != len(names := rows[1]):
        return False
    is_complete = all(names) and len(set(names)) == len(names)
    if not is_complete or any(is_number(name) or is_missing(name) for name in names):
        return False
    is_poorer = not all(rows[0][1:]) or any(map(is_number, rows[0]))
    return is_poorer and _count_strangers(names, rows[2:])[0] >= 2


def _n_subheaders(below: Sequence[Row], lines: Sequence[int], may_ask: bool) -> int:
    """Rows of units, questions or codes under the names."""
    for count, row in enumerate(below[:_MOST_SUBHEADERS], 1):
        if all(cell.startswith('{"ImportId"') for cell in row):  # Qualtrics ends its header so
            return count
    n_certain = n_likely = 0
    for count, row in enumerate(below[:_MOST_SUBHEADERS], 1):
        if any(map(is_number, row)):
            break
        over_numbers, over_categories = _count_strangers(row, below[count:])
        if over_numbers >= 2 and n_certain == count - 1:
            n_certain = count
        elif not over_numbers and over_categories < 2:
            break
        n_likely = count
    if may_ask and n_likely > n_certain:
        raise InputError(
            f"Line {lines[n_certain]} ({', '.join(below[n_certain])[:60]}) is unlike the rows "
            "below it. If it belongs to the header, pass --skip-lines "
            f"{','.join(map(str, lines[n_certain:n_likely]))}; if it is data, pass --header."
        )
    return n_certain


def _count_strangers(words: Row, below: Sequence[Row]) -> tuple[int, int]:
    """How many stand over numbers, and how many over a few categories. None, if one recurs."""
    over_numbers = over_categories = 0
    for word, column in zip(words, _columns(below[:_ROWS_TO_JUDGE_BY], len(words)), strict=True):
        if word in column:
            return 0, 0
        if column and not is_missing(word):
            over_numbers += (is_numeric := _is_numeric(column))
            over_categories += not is_numeric and 5 * len(set(column)) <= len(column)
    return over_numbers, over_categories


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
    columns = _columns(below, len(first))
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
        if _is_numeric(column):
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
        n_outside = sum(map(_lies_outside, first, columns))
        if len(set(counting)) == len(counting) > 1 and 4 * n_outside > 3 * len(counting):
            raise _question(line, first, "has numbers unlike those below it")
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


def _lies_outside(cell: str, column: Row) -> bool:
    """Further from the column's numbers than those are from each other."""
    with suppress(ValueError):
        value, *values = (float(text.replace(",", ".")) for text in (cell, *column))
        low, high = min(values), max(values)
        return len(values) >= 10 and not 2 * low - high <= value <= 2 * high - low
    return False


def _question(line: int, first: Row, reason: str) -> InputError:
    return InputError(
        f"Line {line} ({', '.join(first)[:60]}) {reason}, so it may be a header or data. Say "
        "which, with --header or --no-header."
    )
