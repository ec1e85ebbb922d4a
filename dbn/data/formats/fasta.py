"""Reading aligned sequences in FASTA, with a column of categories for each position."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from dbn.errors import InputError

from .raw_table import RawTable, check_size, column_names
from .table_file import TableFile


def is_fasta(head: Sequence[str]) -> bool:
    lines = [text for line in head if (text := line.strip()) and not text.startswith(";")]
    return len(lines) > 1 and lines[0][0] == ">" and bool(re.fullmatch("[-A-Za-z.*? ]+", lines[1]))


def read_fasta(file: TableFile) -> Iterator[RawTable]:
    names, parts = dict[int, str](), list[list[str]]()
    for number, line in enumerate(map(str.strip, file.lines()), 1):
        if line.startswith(">"):
            names[number] = line[1:].strip()
            parts.append([])
        elif line and not line.startswith(";"):
            parts[-1] += line.upper().split()
    sequences = ["".join(part) for part in parts]
    check_size(len(sequences), width := len(sequences[0]))
    for number, sequence in zip(names, sequences, strict=True):
        if len(sequence) != width:
            raise InputError(
                f"The sequence of line {number} has {len(sequence):,} letters, and the first has "
                f"{width:,}. Align them, so that all are equally long."
            )
    positions = column_names(None, width)
    frame = pd.DataFrame(map(list, sequences), pd.Index(list(names), name="line"), positions)
    frame.insert(0, "name", list(names.values()))
    ignored = {"name": "the sequences' names"}
    yield RawTable(frame, nominal=set(positions), ignored=ignored, has_target=False)
