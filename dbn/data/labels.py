"""What a class label may have been meant as, and how a name is shown."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np


def loosely(label: object) -> str:
    """Without what files differ in: case, a full stop, and the zeros that a spreadsheet drops."""
    return re.sub("^0+(?=[0-9]+$)", "", str(label).casefold().removesuffix("."))


def looks_like_a_marker(classes: list[Any]) -> bool:
    """-1 first among sorted classes. The pair {-1, 1} is a common way to name two."""
    if classes[0] == "-1":
        return not all(label.lstrip("+-").isdigit() for label in classes)
    return classes[0] == -1 and classes not in ([-1], [-1, 1])


def is_one_hot(labels: Any) -> bool:
    return bool(np.isin(labels, (0, 1)).all() and (np.count_nonzero(labels, axis=1) == 1).all())


def listed(values: Iterable[object], most: int = 8) -> str:
    texts = [str(value)[:30] for value in values]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def printable(text: str) -> str:
    """On one line, with escapes for control characters and for a file name's undecodable bytes."""
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)
