"""What is done to any table, whatever its target: empty rows, totals, old indices, blocks."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dbn.data.columns.cells import is_number, place, to_numbers
from dbn.errors import DataWarning

from .blocks import SPARSE, image_shape_of, is_block, is_sparse_block, unpack, warn_if_shifted
from .raw_table import UNNAMED, RawTable, check_size

_TOTAL = re.compile(
    r"((grand|sub|overall)[- ]?)?(total[est]?|totaal|total général|sums?|summ?[ae]|somme"
    r"|(ins)?gesamt(summe|ergebnis)?|zusammen|итого|всего|合计|合計|总计"
    r"|mean|average|avg|mittelwert|durchschnitt|moyenne)"
    r"( *\(.*\))?:?",
    re.IGNORECASE,
)
# What pandas, R and Spark call a saved index when they read it back.
_OLD_INDEX = re.compile(r"Unnamed: \d+(\.\d+)*|\.\.\.1|__index_level_\d+__")
_DASHES = "-–=:[]() "
_INDEX_WORD = re.compile(r"index|level_0|row\.?names|_c0")


def tidy(raw: RawTable, is_first_piece: bool = True) -> RawTable:
    """Drop empty rows, empty columns without a name and totals, and mark an index as `ignored`."""
    is_filled, frame, empty = np.zeros(len(raw.frame), bool), raw.frame, []
    is_filled |= raw.n_known_columns > 0  # each new row is owed an answer
    # A separator at the end of each line makes a last column, unless training had that many.
    may_be_trailing = not raw.has_header and frame.shape[1] != raw.n_known_columns
    for name, column in frame.items():
        has_value = column.notna()
        is_nameless = name.startswith(UNNAMED) or (may_be_trailing and name == frame.columns[-1])
        is_text = not (pd.api.types.is_numeric_dtype(column) or is_block(column))
        if is_text and (is_nameless or not is_filled.all()):
            has_value &= column.astype("string").str.strip().ne("").fillna(False)
        is_filled |= has_value.to_numpy(bool)
        if is_nameless and is_first_piece and not has_value.any():
            empty.append(name)
    raw.frame = frame.drop(columns=empty) if empty else frame
    if raw.as_text and not is_filled.all():
        # A row of nothing but "NA" is still a row.
        first = raw.as_text(list(frame.columns[:1])).iloc[:, 0].reindex(frame.index)
        is_filled |= first.astype("string").fillna("").str.strip().ne("").to_numpy(bool)
    raw.frame = raw.frame if is_filled.all() else raw.frame[is_filled]
    for name, written in raw.written_names.items():
        if (plain := " ".join(written.split())) not in ("", name):
            raw.notes.append(f"The name {plain!r} is repeated, so a later column is {name!r}.")
    if raw.frame.size and not any(is_block(column) for _, column in raw.frame.items()):
        if is_first_piece and raw.has_header:
            _drop_dashes(raw)
        _drop_totals(raw)
        indices = [name for name in raw.frame.columns if _is_index(raw, name)]
        raw.ignored = dict.fromkeys(indices, "a saved row index") | raw.ignored
    return raw


def is_worth_keeping_sparse(raw: RawTable) -> bool:
    """A small or nearly full matrix does better as ordinary columns, and so does one with NaN."""
    matrix = unpack(raw.frame[SPARSE])
    n_rows, width = matrix.shape
    is_large = n_rows * width > 2**20 or width > 2000
    return is_large and 4 * matrix.nnz < n_rows * width and not np.isnan(matrix.data).any()


def spread(raw: RawTable, known: Sequence[str] = (), channels_last: bool = False) -> RawTable:
    """Give each number of a block a column. A sparse file may not reach all that are `known`."""
    name = next((name for name, column in raw.frame.items() if is_block(column)), None)
    if name is None:
        return raw
    block, rest = raw.frame[name], raw.frame.drop(columns=name)
    matrix = unpack(block, 1 + len(raw.sparse_names or ()))
    if shape := image_shape_of(block):
        images = np.moveaxis(matrix.reshape(-1, *shape), 1, 3 if channels_last else 1)
        matrix, raw.sides = images.reshape(matrix.shape), images.shape[1:]
        indices = {f"x{index + 1}": index for index in range(matrix.shape[1])}
    elif raw.sparse_names:
        indices = {n: index for index, n in enumerate(raw.sparse_names, 1) if n not in rest}
    elif not (indices := {n: int(n[1:]) for n in known if re.fullmatch("x[0-9]{1,7}", n)}):
        check_size(*matrix.shape)
        indices = {f"x{i}": i for i in range(matrix.indices.min(initial=1), matrix.shape[1])}
    else:
        warn_if_shifted(matrix, min(indices.values()), max(indices.values()) + 1)
    check_size(len(block), len(indices))
    if is_sparse_block(block):
        chosen = list(indices.values())
        matrix = unpack(block, 1 + max(chosen, default=0))[:, chosen].toarray()
    frame = pd.concat([pd.DataFrame(matrix, block.index, list(indices)), rest], axis=1)
    raw.frame = frame[raw.sparse_names] if raw.sparse_names else frame
    return raw


def _is_index(raw: RawTable, name: str) -> bool:
    is_first = name == raw.frame.columns[0]
    is_nameless = (is_first and name.startswith(UNNAMED)) or _OLD_INDEX.fullmatch(name)
    if not (is_nameless or _INDEX_WORD.fullmatch(name)):
        return False
    column = raw.frame[name]
    if is_nameless and is_first and column.is_unique:
        return True
    numbers = to_numbers(column, raw.decimal)[0]
    # Tables that were joined repeat their row numbers.
    fewest = max(10, len(column) / 5 if is_nameless else len(column))
    return bool(((numbers % 1 == 0) & (numbers >= 0)).all() and numbers.nunique() >= fewest)


def _drop_dashes(raw: RawTable) -> None:
    """A first row of nothing else underlines the header, or says that there are no units."""

    def text(row: pd.DataFrame) -> str:
        return "".join(str(c) for c in row.to_numpy(object)[0] if not pd.isna(c)).strip()

    if len(raw.frame) > 1 and not text(row := raw.frame.iloc[:1]).strip(_DASHES):
        written = text(raw.written(row.columns[:20]).iloc[:1])
        if written and not written.strip(_DASHES):  # neither "NA" nor empty cells
            raw.notes.append(f"Leaving out {place(row).lower()}, which has only dashes.")
            raw.frame = raw.frame.iloc[1:]


def _drop_totals(raw: RawTable) -> None:
    """They are among the last rows, or the first."""
    if len(frame := raw.frame) < 4:
        return
    ends = frame.iloc[[-1, -2, -3, 0]]
    words = [
        next((c.strip() for c in row if isinstance(c, str) and _TOTAL.fullmatch(c.strip())), None)
        for row in ends.to_numpy(object)
    ]
    # A word that recurs is a category.
    words = [word if word and frame.isin([word]).sum().sum() == 1 else None for word in words]
    named = [label for label, word in zip(ends.index, words, strict=True) if word]
    for position, word in enumerate(words):
        if word or position == 0:
            row = ends.iloc[[position]]
            if _sums_up(row, frame, [*named, *row.index], raw.decimal, bool(word)):
                raw.frame = raw.frame.drop(row.index)
                raw.notes.append(f"Leaving out {place(row).lower()}, which sums up the others.")
            elif word and not raw.n_known_columns:  # among few new rows, any category is rare
                remedy = f"If it is no row of data, pass --skip-lines {row.index[0]}."
                warnings.warn(f"{place(row)} has {word!r}. {remedy}", DataWarning, stacklevel=2)


def _sums_up(
    row: pd.DataFrame, frame: pd.DataFrame, apart: list[int], decimal: str, is_named: bool
) -> bool:
    """Most of its numbers are sums or means. Without a word such as Total, some must be sums."""
    cells = row.to_numpy(object)[0]
    names = [
        name for name, c in zip(frame.columns, cells, strict=True) if is_number(str(c).strip())
    ]
    is_other, n_sums, n_means = ~frame.index.isin(apart), 0, 0
    for name in names:
        numbers = to_numbers(frame[name], decimal)[0]
        value, others = numbers.loc[row.index[0]], numbers.to_numpy()[is_other]
        if not len(others := others[np.abs(others) < 1e100]) or not abs(value) < 1e100:
            continue
        is_sum = abs(others.sum() - value) < 0.002 * abs(value)  # it may be rounded
        if is_sum and (
            is_named or (np.count_nonzero(others) >= 5 and abs(value) > abs(others).max())
        ):
            n_sums += 1
        else:
            n_means += abs(others.mean() - value) < 0.02 * others.std()
    if is_named:
        return 2 * (n_sums + n_means) >= max(1, len(names))
    return 2 * n_sums > len(names) or (n_sums > 1 and 2 * (n_sums + n_means) >= len(names))
