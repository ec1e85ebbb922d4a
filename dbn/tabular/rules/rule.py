"""What every kind of rule can do. Rows are values: numbers, codes, and NaN where missing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import gammaln

from dbn.backends.interface import Doubles, Mask
from dbn.data.columns.kinds import Column
from dbn.text import listed

FEWEST_ROWS = 20  # that bear a rule out


class Rule:
    @property
    def columns(self) -> list[int]:
        raise NotImplementedError

    def is_broken(self, values: Doubles) -> Mask:
        raise NotImplementedError

    def deduce(self, values: Doubles, slack: Doubles, units: Sequence[Any]) -> None:
        """Fill in what follows, and in `slack` how far rounding may have put it off.

        `units` has each column's `Bins` or `Choices`.
        """

    def mend(self, values: Doubles, is_free: Mask, units: Sequence[Any], attempt: int) -> None:
        """Change free cells of rows that break it. Where rules conflict, attempts differ."""
        raise NotImplementedError

    def describe(self, schema: Sequence[Column]) -> str:
        raise NotImplementedError


def spelt(column: Column, values: Sequence[float] | Doubles) -> str:
    cells = column.cells(np.array(values, float) * column.unit)
    texts = [f"{c:.15g}" if isinstance(c, float) else str(c) for c in cells]
    texts = [text.removesuffix(" 00:00:00") for text in texts]
    return " or ".join(texts) if len(texts) < 3 else f"one of {listed(texts, 5)}"


def log_chance(n_drawn: Any, n_alike: Any, n_rows: Any) -> Any:
    """That rows drawn at random are all among the alike ones."""
    return (
        gammaln(n_alike + 1)
        - gammaln(n_alike - n_drawn + 1)
        - gammaln(n_rows + 1)
        + gammaln(n_rows - n_drawn + 1)
    )
