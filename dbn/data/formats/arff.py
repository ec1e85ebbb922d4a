"""Reading Weka's ARFF, and KEEL's dialect of it. Dense rows become CSV, line for line."""

import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import chain, islice

import numpy as np
import pandas as pd
from scipy import sparse

from dbn.data.columns.cells import MISSING, place, to_text
from dbn.errors import InputError

from .arff_header import Attribute, Header, between_commas, read_header, tokens, unquoted
from .blocks import SPARSE, pack_sparse
from .headers import Layout
from .raw_table import RawTable, check_size
from .table_file import TableFile
from .text_files import read_rows

_UNLABELLED = "unlabeled"
_NOT_PLAIN = re.compile(rf"""['"{{%\t]|{_UNLABELLED}""")


def read_arff(file: TableFile) -> Iterator[RawTable]:
    header = read_header(file.lines())
    names = [attribute.name for attribute in header.attributes]
    rows = _Rows(header, is_keel=bool(header.outputs) or file.suffix == ".dat")

    def body() -> Iterator[tuple[int, str]]:
        return islice(enumerate(file.lines(), 1), header.n_lines, None)

    first_word = next((words[0] for _, line in body() if (words := tokens(line))), None)
    if first_word is None:
        raise InputError("It has no rows of data.")
    if first_word == "{" and not (header.inputs or header.outputs):
        pieces: Iterable[RawTable] = [_read_sparse(rows, body())]
    else:
        lines = chain(["\n"] * header.n_lines, (rows.as_csv(*line) for line in body()))
        layout = Layout(header.n_lines, names, len(names))
        pieces = read_rows(file.rewritten(lines), layout, ",", ".")
    inputs = {SPARSE, *(header.inputs or set(names) - set(header.outputs))}
    for raw in pieces:
        raw.frame = raw.frame[sorted(raw.frame.columns, key=set(header.outputs).__contains__)]
        nominal = [a for a in header.attributes if a.kind == "nominal" and a.name in raw.frame]
        raw.nominal = {attribute.name for attribute in nominal}
        others = [name for name in raw.frame.columns[:-1] if name not in inputs]
        raw.ignored = dict.fromkeys(others, "not among the file's @inputs")
        raw.notes += ["Ignoring the rows' weights."] * rows.has_weights
        raw.written_names = header.written_names
        if not rows.is_keel:  # KEEL's own files stray from their declarations
            _check_values(raw.written(raw.nominal), nominal)
        yield raw


@dataclass
class _Rows:
    header: Header
    is_keel: bool
    has_weights: bool = field(default=False, init=False)

    @cached_property
    def _keeps_percent(self) -> bool:
        return self.is_keel or any("%" in v for a in self.header.attributes for v in a.values)

    @cached_property
    def _dates(self) -> dict[int, str]:
        return {i: a.date_format for i, a in enumerate(self.header.attributes) if a.date_format}

    @cached_property
    def _labels(self) -> list[int]:
        names = [attribute.name for attribute in self.header.attributes]
        return [names.index(name) for name in self.header.outputs or names[-1:]]

    def as_csv(self, number: int, line: str) -> str:
        attributes = self.header.attributes
        if line.count(",") == len(attributes) - 1 and not (self._dates or _NOT_PLAIN.search(line)):
            return line
        if (cells := self.cells(number, line)) is None:
            return "\n"
        texts = (cells.get(i, attribute.zero) for i, attribute in enumerate(attributes))
        return ",".join('"' + text.replace('"', '""') + '"' for text in texts) + "\n"

    def cells(self, number: int, line: str) -> dict[int, str] | None:
        """Those that the line gives, by position. None if it has no row."""
        if not (words := tokens(line, self._keeps_percent)):
            return None
        if len(words) > 3 and words[-3] == "{" and words[-1] == "}":
            words, self.has_weights = words[: -4 if words[-4] == "," else -3], True
        cells = (self._sparse if words[:1] == ["{"] else self._dense)(number, words)
        for position in self._labels:
            if cells.get(position) == _UNLABELLED:
                cells[position] = "?"
        for position, date_format in self._dates.items():
            if (text := cells.get(position, "?")) not in MISSING:
                try:
                    cells[position] = str(datetime.strptime(text, date_format))
                except (ValueError, re.error):
                    raise InputError(
                        f"Line {number} has {text[:40]!r}, which is no date in the declared format."
                    ) from None
        return cells

    def _dense(self, number: int, words: list[str]) -> dict[int, str]:
        width, groups = len(self.header.attributes), between_commas(words)
        spaced = [[word] for word in words if word != ","]
        for cells in (groups, spaced, groups if groups[-1] else groups[:-1]):
            if len(cells) == width:
                return dict(enumerate(map(unquoted, cells)))
        raise InputError(
            f"Line {number} has {len(groups if len(groups) > 1 else spaced)} values for {width} "
            "attributes. Complete or remove the line, and quote text that holds a comma."
        )

    def _sparse(self, number: int, words: list[str]) -> dict[int, str]:
        items, width = [word for word in words[1:-1] if word != ","], len(self.header.attributes)
        positions = [int(w) if w.isdecimal() and len(w) < 10 else width for w in items[::2]]
        if words[-1] != "}" or len(items) % 2 or max(positions, default=0) >= width:
            raise InputError(
                f"Line {number} is no sparse row. Write pairs of a position from 0 to {width - 1} "
                "and a value, as in {0 1.5, 2 yes}."
            )
        return {p: unquoted([value]) for p, value in zip(positions, items[1::2], strict=True)}


def _read_sparse(rows: _Rows, lines: Iterable[tuple[int, str]]) -> RawTable:
    """Numbers and bits go into one block. The other attributes, and the last, get columns."""
    attributes = rows.header.attributes
    apart: dict[int, list[str]] = {
        position: []
        for position, a in enumerate(attributes)
        if (a.kind != "numeric" and a.values != ["0", "1"]) or a is attributes[-1]
    }
    numbers, starts, indices, values = array("q"), array("q", [0]), array("i"), array("d")
    for number, line in lines:
        if (cells := rows.cells(number, line)) is None:
            continue
        check_size(len(numbers), len(apart))
        for position, column in apart.items():
            column.append(cells.pop(position, attributes[position].zero))
        try:
            values.extend(np.nan if text in MISSING else float(text) for text in cells.values())
        except ValueError:
            raise InputError(f"Line {number} has text where a number is declared.") from None
        indices.extend(cells)
        starts.append(len(values))
        numbers.append(number)
    matrix = sparse.csr_array((values, indices, starts), (len(numbers), len(attributes)))
    columns = {attributes[position].name: column for position, column in apart.items()}
    frame = pd.DataFrame({SPARSE: pack_sparse(matrix), **columns})
    frame = frame.set_axis(pd.Index(numbers, dtype=int, name="line"))
    return RawTable(frame, sparse_names=[attribute.name for attribute in attributes])


def _check_values(frame: pd.DataFrame, attributes: list[Attribute]) -> None:
    for attribute in attributes:
        given = to_text(frame[attribute.name]).dropna()
        if len(strays := given[~given.isin(to_text(pd.Series(attribute.values, dtype=object)))]):
            raise InputError(
                f"{place(strays)} has {strays.iloc[0][:40]!r}, which {attribute.name!r} does not "
                "declare. Correct it, or add it to the @attribute."
            )
