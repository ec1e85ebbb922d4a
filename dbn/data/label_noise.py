"""Corrupting labels on purpose, as in sym-50 and pair-45."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dbn.errors import InputError, SettingWarning

from .dataset import Dataset

_KINDS = {"sym": "sym", "symmetric": "sym", "pair": "pair", "pairflip": "pair", "pair-flip": "pair"}
_CORRUPTING = 1  # a branch of the seed


@dataclass(frozen=True)
class Noise:
    kind: str = "none"
    percent: float = 0

    @classmethod
    def parse(cls, text: str) -> "Noise":
        if (plain := text.strip().lower()) in ("none", "clean", "0"):
            return cls()
        match = re.fullmatch(r"([a-z-]*[a-z])[-–_: ]?(-?[0-9]*\.?[0-9]+)%?", plain)
        if not match or match[1] not in _KINDS:
            raise InputError(f"{text!r} is not a kind of noise. Use none, sym-50 or pair-45.")
        if not 0 <= (percent := float(match[2])) <= 100:
            raise InputError(f"A noise rate is from 0 to 100 percent, as in sym-50; got {text!r}.")
        return cls(_KINDS[match[1]], percent) if percent else cls()

    def __str__(self) -> str:
        return f"{self.kind}-{self.percent:g}" if self.percent else "none"

    def labels(self, data: Dataset, seed: int) -> NDArray[np.int64]:
        """A label for each row. It is the same for every model, whichever rows that trains on."""
        order = np.array(data.sorted_classes or range(max(2, data.y.max() + 1)))
        rng = np.random.default_rng([_CORRUPTING, seed])
        return order[self.apply(np.argsort(order)[data.y], len(order), rng)]

    def apply(
        self, labels: NDArray[np.integer], n_classes: int, rng: np.random.Generator
    ) -> NDArray[np.int64]:
        """Symmetric noise picks any other class. Pair-flip picks the next one."""
        is_changed = rng.random(len(labels)) < self.percent / 100
        shifts = rng.integers(1, n_classes, len(labels)) if self.kind == "sym" else 1
        return (labels.astype(np.int64) + is_changed * shifts) % n_classes


def warn_of_shares(noises: Iterable[Noise]) -> None:
    for noise in dict.fromkeys(noises):
        if 0 < noise.percent < 1:
            meant = Noise(noise.kind, 100 * noise.percent)
            message = f"{noise} changes under 1% of the labels. For a share, write {meant}."
            warnings.warn(message, SettingWarning, stacklevel=3)
