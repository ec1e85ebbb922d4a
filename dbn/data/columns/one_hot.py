"""A target that is spread over several columns of 0s and 1s, one for each class."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.formats.blocks import is_block
from dbn.errors import InputError

from .cells import place, to_text

_BITS = {"0": False, "1": True, "false": False, "true": True, None: False}


def joined_name(names: Sequence[str]) -> str:
    return ",".join(names)


def parts_of(target: str, known: Sequence[str]) -> list[str]:
    """The training file's columns that made this target."""
    return [target] if target in known else [n for n in known if f",{n}," in f",{target},"]


def labels_from(block: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """The name of each row's marked column. A row with none has no label."""
    columns = [_bits(column) for _, column in block.items()]
    for name, bits in zip(names, columns, strict=True):
        if bits is None:
            raise InputError(f"A target of several columns has only 0 and 1, unlike {name!r}.")
    marks = np.array(columns).T
    if len(several := block[marks.sum(axis=1) > 1]):
        raise InputError(f"{place(several)} marks several classes. Give one --target for a model.")
    labels = np.where(marks.any(axis=1), np.array(names, object)[marks.argmax(axis=1)], None)
    return pd.Series(labels, block.index, object, joined_name(names))


def block_around(frame: pd.DataFrame, target: str, features: Iterable[str]) -> list[str]:
    """The target and those features that, with it, mark each row once, if there are such."""
    if (marked := _bits(frame[target])) is None:
        return []
    has_label, block = frame[target].notna().to_numpy(), {target}
    position = frame.columns.get_loc
    for name in sorted(features, key=lambda name: abs(position(name) - position(target))):
        if (bits := _bits(frame[name])) is not None and bits.any() and not (bits & marked).any():
            marked = marked | bits
            block.add(name)
    is_complete = len(block) > 1 and has_label.sum() >= 10 and marked[has_label].mean() > 0.95
    return [name for name in frame.columns if name in block] if is_complete else []


def _bits(column: pd.Series) -> NDArray[np.bool_] | None:
    if is_block(column) or column.iloc[:100].nunique() > 4:
        return None
    codes, values = pd.factorize(column)
    spelt = (
        [text and text.lower() for text in to_text(pd.Series(values))] if len(values) < 9 else ["?"]
    )
    if not set(spelt) <= _BITS.keys():
        return None
    return np.array([*(_BITS[text] for text in spelt), False])[codes]
