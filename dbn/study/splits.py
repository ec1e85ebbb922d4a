"""Split codes such as S25-U75-T25, and the rows that they select. See docs/protocol.md."""

import re
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError

_PART = re.compile(r"([SULT])([0-9]*\.?[0-9]+)")


class Sizes(NamedTuple):
    supervised: int
    unsupervised: int
    test: int


class Split(NamedTuple):
    supervised: NDArray[np.intp]
    unsupervised: NDArray[np.intp]
    test: NDArray[np.intp]


@dataclass(frozen=True)
class SplitCode:
    """Percentages of the whole data set."""

    supervised: Decimal
    unsupervised: Decimal
    test: Decimal
    first_layer_only: bool = False  # L instead of U

    @classmethod
    def parse(cls, text: str) -> "SplitCode":
        def refuse(cause: str) -> NoReturn:
            raise InputError(f"Split code {text!r} {cause}. A valid one is S25-U75-T25.")

        parts: dict[str, Decimal] = {}
        # Codes copied from a typeset table have en dashes or minus signs.
        for part in re.split("[-–−]", text.upper()):
            if not (match := _PART.fullmatch(part.strip())):
                refuse(f"has the part {part!r}, which is not S, U, L or T and a percentage")
            if match[1] in parts:
                refuse(f"has {match[1]} twice")
            parts[match[1]] = Decimal(match[2])

        unlabelled = "L" if "L" in parts else "U"
        if "U" in parts and "L" in parts:
            refuse("has both U (pretrain every layer) and L (pretrain the first)")
        if not parts.get("S"):
            refuse("has no labelled rows: S must be above 0")
        if not parts.get("T"):
            refuse("has no test rows: T must be above 0")
        if parts.get(unlabelled) == 0:
            refuse(f"has {unlabelled}0; leave that part out for no pretraining")
        for letter in ("S", unlabelled):
            if (total := parts.get(letter, 0) + parts["T"]) > 100:
                refuse(f"needs {total}% of the rows: {letter} and T may add up to 100 at most")
        return cls(parts["S"], parts.get(unlabelled, Decimal(0)), parts["T"], "L" in parts)

    def __str__(self) -> str:
        unlabelled = "L" if self.first_layer_only else "U"
        parts = {"S": self.supervised, unlabelled: self.unsupervised, "T": self.test}
        return "-".join(f"{key}{value.normalize():02f}" for key, value in parts.items() if value)

    def pretrained_layers(self, depth: int, override: int | None = None) -> int:
        if not self.unsupervised:
            return 0
        if override is not None:
            return min(override, depth)
        return 1 if self.first_layer_only else depth

    def sizes(self, n_rows: int) -> Sizes:
        shares = (self.supervised, self.unsupervised, self.test)
        s, u, t = (int((share * n_rows / 100).to_integral(ROUND_HALF_UP)) for share in shares)
        # When both round up, the training pool is one row short.
        sizes = Sizes(min(s, n_rows - t), min(u, n_rows - t), t)
        for name, share, size in zip(Sizes._fields, shares, sizes, strict=True):
            if share and not size:
                raise InputError(
                    f"{self} leaves no {name} rows of the {n_rows:,}. "
                    "Use a larger percentage, as in S25-U75-T25."
                )
        return sizes


def split_rows(n_rows: int, sizes: Sizes, seed: int) -> Split:
    """S and U are both the start of the pool, so one seed gives nested, paired splits."""
    order = np.random.default_rng(seed).permutation(n_rows)
    test, pool = order[: sizes.test], order[sizes.test :]
    return Split(pool[: sizes.supervised], pool[: sizes.unsupervised], test)
