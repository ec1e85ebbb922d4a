"""The encoding of a table's columns, in ONNX operators."""

import math
import re
import unicodedata
from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np

from dbn.data.columns.cells import MISSING
from dbn.data.columns.column_kinds import DAY, THURSDAY, BlockColumn, Column, TimeColumn
from dbn.data.columns.encoding import Encoding

from .graph import DOUBLE, FLOAT, INTEGER, STRING, Graph

_MOST_NAMED_NUMBERS = 100  # more, as of pixels, are easier to pass as one matrix
_SPACE = r"[\s\p{Z}]"


def inputs_of(model: Any, encoding: Encoding | None) -> tuple[Graph, str, list[str]]:
    """A new graph, its features as doubles, and the names of the columns."""
    if encoding:
        graph = Graph(["X", *(names := [column.name for column in encoding.columns])])
        return graph, _encoded(graph, encoding), names
    graph, names = Graph(["X"]), list(getattr(model, "feature_names_in_", []))
    values = graph.input("X", DOUBLE, [model.n_features_in_])
    if hasattr(model, "medians_"):
        values = graph.apply("Where", graph.apply("IsNaN", values), model.medians_, values)
    return graph, values, names


def _encoded(graph: Graph, encoding: Encoding) -> str:
    """Declare the inputs, and give the features as doubles."""
    columns = encoding.columns
    are_numbers = all(type(column) is Column and column.categories is None for column in columns)
    if are_numbers and len(columns) > _MOST_NAMED_NUMBERS:
        return _numbers(graph, graph.input("X", DOUBLE, [len(columns)]), columns)
    return graph.apply("Concat", *(_features(graph, column) for column in columns), axis=1)


def _features(graph: Graph, column: Column) -> str:
    if isinstance(column, BlockColumn):
        block = graph.input(column.name, FLOAT, column.shape)
        return graph.cast(graph.apply("Flatten", block), DOUBLE)
    kind = DOUBLE if column.categories is None else STRING
    cells = graph.apply("Unsqueeze", graph.input(column.name, kind), [1])
    if isinstance(column, TimeColumn):
        return _times(graph, cells, column)
    if column.categories is None:
        return _numbers(graph, cells, [column])
    patterns = [_spellings(category, column.keeps_case) for category in column.categories]
    patterns += ["|".join(map(_literal, MISSING))] * column.flags_missing
    matches = (
        graph.apply("RegexFullMatch", cells, pattern=f"{_SPACE}*(?:{pattern}){_SPACE}*")
        for pattern in patterns
    )
    return graph.cast(graph.apply("Concat", *matches, axis=1), DOUBLE)


def _numbers(graph: Graph, cells: str, columns: list[Column]) -> str:
    is_gap = graph.apply("IsNaN", cells)
    filled = graph.apply("Where", is_gap, [float(column.fill) for column in columns], cells)
    shifted = graph.apply("Sub", filled, [float(column.offset) for column in columns])
    both = graph.apply("Concat", shifted, graph.cast(is_gap, DOUBLE), axis=1)
    # Each number is followed by the mark of its gaps, if it has one.
    order = [
        place + len(columns) * mark
        for place, column in enumerate(columns)
        for mark in range(1 + column.flags_missing)
    ]
    return graph.apply("Gather", both, order, axis=1)


def _times(graph: Graph, seconds: str, column: TimeColumn) -> str:
    is_gap = graph.apply("IsNaN", seconds)
    filled = graph.apply("Where", is_gap, column.fill, seconds)
    days = graph.apply("Div", filled, float(DAY))
    midnight = graph.apply("Floor", days)
    weekday = graph.apply("Mod", graph.apply("Add", graph.cast(midnight, INTEGER), THURSDAY), 7)
    cycles = [graph.cast(graph.apply("Equal", weekday, np.arange(7)), DOUBLE)]
    if column.has_clock:
        angle = graph.cast(graph.apply("Mul", graph.apply("Sub", days, midnight), math.tau), FLOAT)
        cycles += [graph.cast(graph.apply(wave, angle), DOUBLE) for wave in ("Sin", "Cos")]
    parts = [
        graph.apply("Sub", filled, column.offset),
        *(graph.apply("Where", is_gap, 0.0, cycle) for cycle in cycles),
        *[graph.cast(is_gap, DOUBLE)] * column.flags_missing,
    ]
    return graph.apply("Concat", *parts, axis=1)


def _spellings(category: str, keeps_case: bool) -> str:
    """A pattern for the cells that `to_text` and case folding make this category.

    ONNX has no case folding that works without a locale, and RE2 has.
    """
    if re.fullmatch(r"-?\d+", category):
        is_short = re.fullmatch(r"-?[1-9]\d{0,2}", category)  # then 1.000 may be a thousand
        return _literal(category) + ("(?:[.,](?:00?|0000+))?" if is_short else "(?:[.,]0+)?")
    sources = _sources(keeps_case)

    def spell(text: str) -> str:
        """The longest start that one character can stand for, in all its forms, and the rest."""
        pattern = ""
        while text:
            size = next((n for n in (4, 3, 2) if len(text) >= n and text[:n] in sources), 1)
            start, text = text[:size], text[size:]
            forms = {start, unicodedata.normalize("NFD", start), *sources.get(start, "")}
            choices = [*map(_literal, sorted(forms))]
            if size > 1:
                choices.append("".join(map(spell, start)))
            pattern += f"{_SPACE}+" if start == " " else f"(?:{'|'.join(choices)})"
        return pattern

    return ("" if keeps_case else "(?i)") + spell(category)


@cache
def _sources(keeps_case: bool) -> dict[str, str]:
    """For each text, the characters that are folded to it, such as ß, ², µ and wide letters."""
    sources = defaultdict[str, str](str)
    for character in map(chr, range(2**16)):
        plain = unicodedata.normalize("NFKC", character)
        plain = plain if keeps_case else plain.casefold()
        if plain != character and " " not in plain:
            sources[plain] += character
    return dict(sources)


def _literal(text: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)
