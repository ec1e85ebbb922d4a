"""The encoding of a table's columns, in ONNX operators."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from dbn.data.columns.block_kinds import BlockColumn
from dbn.data.columns.cells import MISSING, to_keys, to_numbers
from dbn.data.columns.encoding import Encoding
from dbn.data.columns.kinds import BooleanColumn, CategoryColumn, Column, NumberColumn
from dbn.data.columns.time_kinds import DAY, THURSDAY, ClockColumn, TimeColumn
from dbn.errors import InputError

from .graph import DOUBLE, FLOAT, INTEGER, STRING, Graph

_MOST_NAMED_NUMBERS = 100  # more, as of pixels, are easier to pass as one matrix
_SPACE = r"[\s\p{Z}]"
_LONGEST_FOLD = 18  # characters, of the ligature U+FDFA


def inputs_of(model: Any, encoding: Encoding | None) -> tuple[Graph, str, list[str]]:
    """A new graph, its features as doubles, and the names of the columns."""
    if encoding:
        graph = Graph(["X", *encoding.names])
        return graph, _encoded(graph, encoding), encoding.names
    graph, names = Graph(["X"]), list(getattr(model, "feature_names_in_", []))
    values = graph.input("X", DOUBLE, [model.n_features_in_])
    if hasattr(model, "medians_"):
        values = graph.apply("Where", _is_missing(graph, values), model.medians_, values)
    return graph, values, names


def _encoded(graph: Graph, encoding: Encoding) -> str:
    """Declare the inputs, and give the features as doubles."""
    columns, codes = encoding.columns, pd.Series(encoding.missing, dtype=object)
    numbers = to_numbers(codes, encoding.decimal or ".")[0].dropna().tolist()
    are_numbers = all(isinstance(column, NumberColumn) and not column.origin for column in columns)
    if are_numbers and len(columns) > _MOST_NAMED_NUMBERS:
        return _numbers(graph, graph.input("X", DOUBLE, [len(columns)]), columns, numbers)
    if "" in encoding.names:
        raise InputError("ONNX needs a name for each column. Name the one that has none.")
    words = to_keys(codes).dropna().tolist()
    return graph.apply("Concat", *(_features(graph, c, numbers, words) for c in columns), axis=1)


def _features(graph: Graph, column: Column, codes: list[float], words: list[str]) -> str:
    """`codes` and `words` are the declared missing values."""
    if isinstance(column, BlockColumn):
        block = graph.input(column.name, FLOAT, column.shape)
        return graph.cast(graph.apply("Flatten", block), DOUBLE)
    is_long = isinstance(column, NumberColumn) and column.origin
    kind = STRING if is_long or isinstance(column, CategoryColumn) else DOUBLE
    cells = graph.apply("Unsqueeze", graph.input(column.name, kind), [1])
    if isinstance(column, CategoryColumn):
        return _categories(graph, cells, column, words)
    if isinstance(column, TimeColumn | ClockColumn):
        return _times(graph, cells, column)
    if isinstance(column, NumberColumn) and column.origin:
        cells, codes = _distances(graph, cells, column), [code - column.origin for code in codes]
    return _numbers(graph, cells, [column], codes if isinstance(column, NumberColumn) else [])


def _is_missing(graph: Graph, cells: str, codes: Iterable[float] = ()) -> str:
    found = graph.apply("Or", graph.apply("IsNaN", cells), graph.apply("IsInf", cells))
    for code in codes:
        found = graph.apply("Or", found, graph.apply("Equal", cells, code))
    return found


def _numbers(graph: Graph, cells: str, columns: Sequence[Column], codes: list[float]) -> str:
    is_missing = _is_missing(graph, cells, codes)
    filled = graph.apply("Where", is_missing, [float(column.fill) for column in columns], cells)
    shifted = graph.apply("Sub", filled, [float(column.offset) for column in columns])
    both = graph.apply("Concat", shifted, graph.cast(is_missing, DOUBLE), axis=1)
    # Each number is followed by the flag of its missing values, if it has one.
    order = [
        place + len(columns) * flag
        for place, column in enumerate(columns)
        for flag in range(1 + column.flags_missing)
    ]
    return graph.apply("Gather", both, order, axis=1)


def _distances(graph: Graph, texts: str, column: NumberColumn) -> str:
    """Whole numbers that are too long for doubles come as text."""
    if abs(column.origin) >= 2**63:
        raise InputError(f"ONNX has no integers as long as those of {column.name!r}. Drop it.")
    is_whole = graph.apply("RegexFullMatch", texts, pattern=r" *[-+]?\d+ *")
    whole = graph.cast(graph.apply("Where", is_whole, texts, np.array(["0"], object)), INTEGER)
    distances = graph.cast(graph.apply("Sub", whole, column.origin), DOUBLE)
    return graph.apply("Where", is_whole, distances, np.nan)


def _times(graph: Graph, seconds: str, column: TimeColumn | ClockColumn) -> str:
    is_missing, cycles = _is_missing(graph, seconds), []
    filled = graph.apply("Where", is_missing, column.fill, seconds)
    days = graph.apply("Div", filled, float(DAY))
    midnight = graph.apply("Floor", days)
    if isinstance(column, TimeColumn):
        weekday = graph.apply("Mod", graph.apply("Add", graph.cast(midnight, INTEGER), THURSDAY), 7)
        cycles.append(graph.cast(graph.apply("Equal", weekday, range(7)), DOUBLE))
    if isinstance(column, ClockColumn) or column.has_clock:
        angle = graph.cast(graph.apply("Mul", graph.apply("Sub", days, midnight), math.tau), FLOAT)
        cycles += [graph.cast(graph.apply(wave, angle), DOUBLE) for wave in ("Sin", "Cos")]
    parts = [
        graph.apply("Sub", filled, column.offset),
        *(graph.apply("Where", is_missing, 0.0, cycle) for cycle in cycles),
        *[graph.cast(is_missing, DOUBLE)] * column.flags_missing,
    ]
    return graph.apply("Concat", *parts, axis=1)


def _categories(graph: Graph, cells: str, column: CategoryColumn, missing: list[str]) -> str:
    def matches(key: str | None) -> str:
        keys = [alias for alias, meant in column.aliases.items() if meant == key]
        patterns = [_spellings(k, column.keeps_case) for k in ([key] if key else []) + keys]
        if key is None:
            patterns += [*map(_literal, MISSING), *(_spellings(word, False) for word in missing)]
        pattern = f"{_SPACE}*(?:{'|'.join(patterns)}){_SPACE}*"
        return graph.apply("RegexFullMatch", cells, pattern=pattern)

    if isinstance(column, BooleanColumn):
        bits = graph.apply("Where", matches("false"), 0.0, np.nan)
        return _numbers(graph, graph.apply("Where", matches("true"), 1.0, bits), [column], [])
    marks = map(matches, [*column.keys, *[None] * column.flags_missing])
    return graph.cast(graph.apply("Concat", *marks, axis=1), DOUBLE)


def _spellings(key: str, keeps_case: bool) -> str:
    """A pattern for the cells that `to_keys` makes this key.

    ONNX has neither normalisation nor a case folding that works without a locale, but has RE2.
    """
    sources = _sources(keeps_case)

    @cache
    def spell(text: str) -> str:
        """By halves. One character, such as ½, may also stand for a stretch across the middle."""
        if len(text) < 2:
            decomposed = _literal(unicodedata.normalize("NFD", text))
            alike = f"[{_literal(text + sources.get(text, ''))}]"
            return text and (f"{_SPACE}+" if text == " " else f"(?:{alike}|{decomposed})")
        middle = len(text) // 2
        choices = [spell(text[:middle]) + spell(text[middle:])]
        for start in range(max(0, middle - _LONGEST_FOLD), middle):
            for stop in range(middle + 1, min(len(text), start + _LONGEST_FOLD) + 1):
                if found := sources.get(text[start:stop]):
                    choices.append(f"{spell(text[:start])}[{_literal(found)}]{spell(text[stop:])}")
        return f"(?:{'|'.join(choices)})"

    zeros = "(?:[.,]0+)?" * bool(re.fullmatch(r"-?\d+", key))
    if re.fullmatch(r"-?[1-9]\d{0,2}", key):  # then 1.000 may be a thousand
        zeros = "(?:[.,](?:00?|0000+))?"
    return f"(?{'' if keeps_case else 'i'}:{spell(key)}{zeros})"


@cache
def _sources(keeps_case: bool) -> dict[str, str]:
    """For each text, the characters that are folded to it, such as ß, ², µ and wide letters."""
    sources = defaultdict[str, str](str)
    for character in map(chr, range(2**17)):
        plain = unicodedata.normalize("NFKC", character)
        plain = plain if keeps_case else plain.casefold()
        for text in {plain, plain.strip()} - {character, "", " "}:  # an accent alone gets a space
            sources[text] += character
    return dict(sources)


def _literal(text: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)
