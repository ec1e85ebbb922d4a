"""How a text file spells its table: the separator and the decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import median

from dbn.data.columns.cells import LONGEST_NUMBER, is_number
from dbn.errors import InputError

from .table_file import LONGEST_LINE

Row = list[str]

COMMENT = re.compile(r"\s*#+(\s|$)")

_DATE = re.compile(r"\d+\.\d\d?\.\d+( .*)?")
_FRACTION = re.compile(r"[-+−]?[\d., ']*\d([.,])\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")
_LINES_AT_A_TIME = 200


def with_csv_quotes(line: str) -> str:
    """R puts a backslash before a quote within quotes."""
    return line.replace('\\"', '""')


def records(lines: Iterable[str], separator: str | None) -> Iterator[Row]:
    """The separator None is white space."""
    if separator is None:
        lines = (with_csv_quotes(line).replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator or " ", skipinitialspace=True)
    while True:
        callers_limit = csv.field_size_limit(LONGEST_LINE)  # it holds for the whole process
        try:
            row = next(reader, None)
        finally:
            csv.field_size_limit(callers_limit)
        if row is None:
            return
        yield row


def find_separator(lines: Sequence[str]) -> str | None:
    """The one that cuts the most lines into equally many cells. None is white space."""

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
    return best if agreement(best) else ","


def _has_spaced_numbers(lines: Sequence[str]) -> bool:
    """Between two tabs, where a file mixes them with spaces."""
    cells = (cell.strip() for line in lines for cell in line.split("\t"))
    return any(
        " " in cell and not is_number(cell) and all(map(is_number, cell.split()[:-1]))
        for cell in cells
    )


def decimal_mark(
    read: Callable[[], Iterable[str]], separator: str | None, known: str | None
) -> str:
    """`read` the lines until numbers show it. If none does, it is `known`, the training file's."""
    # Splitting lines is slow, so only those are split that may have a mark within a number.
    may_show = re.compile(r'\.\d|"[-+−]?\d[\d. \']*,\d' if separator == "," else r"[.,]\d")
    lines, unclear = filter(may_show.search, read()), dict[str, tuple[int, str]]()
    while batch := list(islice(lines, _LINES_AT_A_TIME)):
        votes = Counter[str]()
        rows = (map(str.strip, next(records([line], separator))) for line in batch)
        for column, cell in chain.from_iterable(map(enumerate, rows)):
            if len(cell) > LONGEST_NUMBER or _DATE.fullmatch(cell):
                continue
            if grouped := _THOUSANDS.fullmatch(cell):
                if not grouped[2]:
                    unclear.setdefault(grouped[1], (column, cell))
            elif fraction := _FRACTION.fullmatch(cell):
                votes[fraction[1]] += 1
        if votes:
            return "," if votes[","] > votes["."] else "."
    # Semicolons suggest decimal commas, and commas as separators suggest decimal points.
    if known is None:
        doubtful = ",." if separator == ";" else ","
    else:
        doubtful = {(";", "."): ",", (",", ","): ",."}.get((separator or "", known), "")
    if mark := next((mark for mark in doubtful if mark in unclear), None):
        column, example = unclear[mark]
        rows_again = (row for row in records(read(), separator) if column < len(row))
        if _are_fractions(row[column].strip() for row in rows_again):
            return mark
        raise InputError(
            f"{example!r} may be a fraction or over a thousand. Give the decimal mark, with "
            "--decimal , or --decimal ."
        )
    return known or "."


def _are_fractions(column: Iterable[str]) -> bool:
    """Many cells like 6,949 among many like 7. Were they thousands, some would be like 500."""
    wholes, leads = list[int](), list[int]()
    for cell in column:
        if match := re.fullmatch(r"[-+−]?([0-9]{1,9})([.,][0-9]{3})?", cell):
            (leads if match[2] else wholes).append(int(match[1]))
    return min(len(wholes), len(leads)) >= 10 and median(leads) <= max(wholes) < 100
