"""Which rows an epoch of Rprop visits. Those that it has learned add little to the gradient."""

import numpy as np

from dbn.backends.rows import Floats

_LONGEST_WAIT = 10  # epochs
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Visits:
    """A row whose loss is a k-th of `easy_loss` comes in every k-th epoch, and counts k times.

    So the gradient stays right on average, also where many easy rows balance a few hard ones.
    """

    def __init__(self, n_rows: int, easy_loss: float) -> None:
        self._easy_loss, self._losses, self._shares = easy_loss, np.zeros(n_rows), np.ones(n_rows)
        self._credits = np.arange(n_rows) * _GOLDEN_RATIO % 1  # so that the rows take turns

    def factors(self) -> Floats:
        """For the next epoch. They are 0 for the rows that it skips, which are never all."""
        self._credits += self._shares
        self._is_due = self._credits >= min(1, self._credits.max())
        self._credits[self._is_due] -= 1
        return (self._is_due / self._shares).astype(np.float32)

    def record(self, losses: Floats) -> None:
        """Of the rows that it visited. Under dropout one small loss may be luck."""
        self._losses[self._is_due] = np.fmax(losses, self._losses[self._is_due] / 2)
        self._shares = np.clip(self._losses / self._easy_loss, 1 / _LONGEST_WAIT, 1)
