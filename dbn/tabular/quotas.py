"""Samples that, as a table, have each column's shares more nearly than independent rows would."""

import numpy as np

from dbn.backends.interface import Backend, Doubles

from .calibrated import CalibratedModel
from .completion import Completion

_CANDIDATES = 4  # for each row
_FEWEST_ROWS, _MOST_ROWS = 20, 20_000  # fewer have no shares, and more have them by themselves


def representative_rows(
    backend: Backend, fitted: CalibratedModel, n_rows: int, rng: np.random.Generator
) -> Doubles:
    """By herding (Welling 2009): each row is the candidate whose bins are furthest behind."""
    n_candidates = _CANDIDATES if _FEWEST_ROWS <= n_rows <= _MOST_ROWS else 1
    width = len(fitted.model.columns) - len(fitted.rules.close_orders)
    blank = np.full((n_rows * n_candidates, width), np.nan)
    drawn = Completion.of(backend, fitted, blank, are_rows=False).draw(rng)
    if n_candidates == 1:
        return drawn
    layout = fitted.model.layout
    codes = layout.encode(fitted.rules.with_differences(drawn))
    shares = np.concatenate([c.counts / max(1, c.counts.sum()) for c in layout.columns])
    behind, chosen = np.zeros(len(shares)), []
    for rows in np.arange(len(drawn)).reshape(n_rows, n_candidates):
        units, is_present = layout.starts + codes[rows], codes[rows] >= 0
        best = ((behind[units] + shares[units] - 0.5) * is_present).sum(axis=1).argmax()
        behind += shares * np.repeat(is_present[best], layout.widths)
        behind[units[best, is_present[best]]] -= 1
        chosen.append(rows[best])
    return drawn[rng.permutation(chosen)]
