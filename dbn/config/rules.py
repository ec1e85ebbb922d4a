"""What a value may be. A rule checks it, reads it from a flag and names its type for the docs."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import takewhile
from numbers import Integral, Real
from typing import Any

from dbn.errors import InputError

from .shapes import CONVOLUTION

MOST_REPETITIONS = 100_000_000
MOST_LAYERS = 100


@dataclass(frozen=True)
class Rule:
    is_valid: Callable[[Any], bool]
    expected: str
    type_name: str
    parse: Callable[[str], Any] = str
    choices: tuple[str, ...] = ()
    switch: tuple[Any, Any] | None = None  # the values of a flag that is on and off

    def check(self, name: str, value: Any) -> None:
        if not self.is_valid(value):
            raise InputError(f"{name} must be {self.expected}; got {value!r}.")

    def or_auto(self) -> "Rule":
        return replace(
            self,
            is_valid=lambda value: _is_one_of(value, ["auto"]) or self.is_valid(value),
            expected=f"auto or {self.expected}",
            type_name=f'{self.type_name} or "auto"',
            parse=lambda text: "auto" if text.lower() == "auto" else self.parse(text),
        )


def whole(least: int, example: int) -> Rule:
    expected = f"a whole number of at least {least}, such as {example}"
    return Rule(lambda value: _is_number(value, Integral) and value >= least, expected, "int", int)


def repetitions(least: int, example: int) -> Rule:
    expected = f"a whole number from {least} to {MOST_REPETITIONS:,}, such as {example}"
    return Rule(
        lambda value: _is_number(value, Integral) and least <= value <= MOST_REPETITIONS,
        expected,
        "int",
        int,
    )


def number(is_within: Callable[[Any], bool], expected: str) -> Rule:
    return Rule(lambda value: _is_number(value) and is_within(value), expected, "float", float)


def positive(example: float) -> Rule:
    return number(lambda value: value > 0, f"above 0, such as {example}")


def not_negative(example: float) -> Rule:
    return number(lambda value: value >= 0, f"0 or more, such as {example}")


def share(example: float) -> Rule:
    return number(lambda value: 0 <= value < 1, f"from 0 to below 1, such as {example}")


def fraction(example: float) -> Rule:
    return number(lambda value: 0 < value < 1, f"between 0 and 1, such as {example}")


def one_of(*names: str, hint: str = "") -> Rule:
    return Rule(
        lambda value: _is_one_of(value, names),
        f"{', '.join(names[:-1])} or {names[-1]}{hint}",
        "{" + ", ".join(f'"{name}"' for name in names) + "}",
        lambda text: text.lower().replace("-", "_"),
        names,
    )


FLAG = Rule(
    lambda value: isinstance(value, bool) or getattr(value, "dtype", None) == "bool",
    "True or False",
    "bool",
    switch=(True, False),
)
CLASS_WEIGHTS = Rule(
    lambda value: isinstance(value, dict) or _is_one_of(value, ["balanced"]),
    '"balanced" or a weight for each label, such as {0: 1, 1: 5}',
    'dict or "balanced"',
    switch=("balanced", None),
)


def check_layers(sizes: Any) -> tuple[Any, ...]:
    """Numbers of units, above convolutions such as "c32" or objects of `dbn.layers.Layer`."""
    if isinstance(sizes, str):
        return parse_layers(sizes)
    layers = tuple(sizes) if isinstance(sizes, Iterable) else (sizes,)
    fixed = tuple(takewhile(lambda s: isinstance(s, str) and CONVOLUTION.fullmatch(s), layers))
    fixed = fixed or tuple(takewhile(lambda layer: hasattr(layer, "pretrain"), layers))
    if not all(_is_number(size, Integral) and size >= 1 for size in layers[len(fixed) :]):
        raise InputError(
            f"Every hidden layer needs a whole number of units, at least 1; got {sizes!r}. "
            'For example: (60, 45, 30). Convolutions such as "c32", or layers of your own, come '
            "first."
        )
    return fixed + tuple(map(int, layers[len(fixed) :]))


def parse_layers(given: Any) -> tuple[Any, ...]:
    """A study's network, from its sizes or from text such as 60-45-30 or c32-c128-500."""
    if isinstance(given, str):
        parts = re.split("[-–]", given.lower())
        if not all(re.fullmatch("[0-9]+", part) or CONVOLUTION.fullmatch(part) for part in parts):
            hint = " To compare networks, use dbn sweep." if "," in given else ""
            raise InputError(
                f"{given!r} is not layer sizes joined by hyphens, as in 60-45-30 or "
                f"c32-c128k5-500.{hint}"
            )
        if 0 in (sizes := tuple(int(part) if part.isdecimal() else part for part in parts)):
            raise InputError(f"{given!r} has a layer of size 0. Each needs a unit, as in 60-45-30.")
        given = sizes
    if not 0 < len(layers := check_layers(given)) <= MOST_LAYERS:
        raise InputError(f"A network has from 1 to {MOST_LAYERS} hidden layers.")
    return layers


def _is_number(value: Any, kind: Any = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and abs(value) < 1e38


def _is_one_of(value: Any, names: Iterable[str]) -> bool:
    return isinstance(value, str) and value in names
