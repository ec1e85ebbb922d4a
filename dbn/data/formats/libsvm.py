"""Reading LIBSVM's and SVMlight's lines of a target and pairs index:value."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import pandas as pd

from dbn.errors import InputError

from .blocks import SPARSE, pack_sparse
from .raw_table import RawTable, numbered
from .table_file import TableFile

_LINE = re.compile(r"(?:[^\s:,;]+|[0-9,]+)((?:\s+(?:qid|[0-9]+):[^\s,;]+)*+)")
_CLOCK = re.compile(r"[0-2]?[0-9]:[0-5][0-9](:[0-5][0-9].*)?")


def is_libsvm(head: Sequence[str]) -> bool:
    """Dialects that cannot be read count too, so that they do not pass for categories."""
    lines = [text for line in head if (text := line.partition("#")[0].strip())]
    found = [match[1].split() for line in lines if (match := _LINE.fullmatch(line))]
    are_times = all(_CLOCK.fullmatch(pair) for pairs in found for pair in pairs)
    return 2 * len(found) > len(lines) and not are_times


def read_libsvm(file: TableFile) -> Iterator[RawTable]:
    lines, parts, n_rows = file.lines(), [], 0
    while text := "".join(islice(lines, file.piece_rows(1))):
        parts.append(numbered(_parse(text), n_rows + 1))
        n_rows += len(parts[-1])
        if file.in_pieces:
            yield RawTable(parts.pop())
    if parts:
        yield RawTable(pd.concat(parts))


def _parse(text: str) -> pd.DataFrame:
    from sklearn.datasets import load_svmlight_file

    try:
        # Indices are kept as they are written. A guess could differ between two files.
        X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"It cannot be read as LIBSVM: {str(error)[:90].rstrip('.')}. Each line needs one "
            "number as its target, then pairs index:value with rising indices."
        ) from None
    return pd.DataFrame({SPARSE: pack_sparse(X, first=0), "target": y})
