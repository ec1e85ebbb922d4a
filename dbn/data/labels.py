"""What a class label may have been meant as."""

import re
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
