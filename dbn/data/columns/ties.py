"""What ties a table's rows to each other, so that no test or choice may part them at random."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .copies import Codes, joined, originals
from .order import Order


class TableTies(NamedTuple):
    """At most one of the three, which then also keeps copies together."""

    groups: Codes | None = None
    order: Order | None = None
    originals: Codes | None = None  # for each row, the first that it is a copy of
    n_copies: int = 0

    @classmethod
    def of(
        cls, features: pd.DataFrame, y: pd.Series | None, groups: Any, order: Order | None
    ) -> Self:
        """Whole groups are tested in place of later rows. A copy has its original's time."""
        if order and order.column:
            features = features.assign(**{str(order.column.name): order.times})
        copies = originals(features, y)
        n_copies = 0 if copies is None else int(np.sum(copies != np.arange(len(copies))))
        if groups is not None:
            return cls(groups=joined(pd.factorize(groups)[0], copies), n_copies=n_copies)
        if order:
            times = order.times if copies is None else order.times[copies]
            return cls(order=order._replace(times=times), n_copies=n_copies)
        return cls(originals=copies, n_copies=n_copies)

    @property
    def for_fit(self) -> dict[str, Any]:
        groups = self.originals if self.groups is None else self.groups
        return {"groups": groups, "times": self.order and self.order.times}

    def notes(self) -> list[str]:
        notes = [f"Rows that are copies of others, and stay with them: {self.n_copies:,}."]
        notes *= bool(self.n_copies)
        if self.order:
            column = self.order.column
            cause = f"are ordered in time by {column.name!r}" if column else "drift as a log's do"
            notes.append(f"The rows {cause}, so later ones are held out. --shuffle draws any.")
        return notes
