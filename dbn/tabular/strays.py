"""A table without its codes for missing values and its wild cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dbn.backends.interface import Doubles
from dbn.data.columns.kinds import CategoryColumn, Column, NumberColumn
from dbn.data.columns.schema import Note
from dbn.data.columns.strays import are_wild, codes_among
from dbn.data.columns.time_kinds import TimeColumn

from .rules.rule import spelt


@dataclass(frozen=True)
class Strays:
    cleaned: Doubles  # in which they are missing
    codes: dict[int, Doubles]
    notes: list[Note]

    @classmethod
    def find(cls, values: Doubles, schema: Sequence[Column]) -> Self:
        found = cls(values.copy(), {}, [])
        for i, (column, own) in enumerate(zip(schema, found.cleaned.T, strict=True)):
            is_date = isinstance(column, TimeColumn)
            is_plain = isinstance(column, NumberColumn) and not column.origin
            if (is_date or is_plain) and len(codes := codes_among(own, is_date)):
                own[np.isin(own, codes)], found.codes[i] = np.nan, codes
                named = ",".join(spelt(column, [code]) for code in codes)
                text = f"has {named}, which is taken for a code and not learnt. To have such cells "
                found.notes.append(Note(column.name, f"{text}filled, pass --missing {named}"))
            if not isinstance(column, CategoryColumn) and (is_wild := are_wild(own)).any():
                text = f"has {spelt(column, np.unique(own[is_wild]))}, far from its other values"
                found.notes.append(Note(column.name, f"{text}, which is not learnt"))
                own[is_wild] = np.nan
        return found
