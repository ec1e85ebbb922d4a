"""Split codes such as S25-U75-T25, and their rows. See docs/reference/protocol.md."""

import re
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from functools import cached_property
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from dbn.data.dataset import Dataset
from dbn.errors import InputError

from .folds import Fold, first_times, latest

_PART = re.compile(r"[SULT][0-9]*\.?[0-9]+|N[0-9]+")


class Sizes(NamedTuple):
    supervised: int
    unsupervised: int
    test: int


class Split(NamedTuple):
    supervised: NDArray[np.intp]
    unsupervised: NDArray[np.intp]
    test: NDArray[np.intp]

    @property
    def for_preprocessing(self) -> NDArray[np.intp]:
        """Not S where there is U, so that a pretrained layer never depends on S."""
        return self.unsupervised if len(self.unsupervised) else self.supervised

    @property
    def for_self_training(self) -> NDArray[np.intp]:
        """S, and then the rest of U."""
        rest = self.unsupervised[~np.isin(self.unsupervised, self.supervised)]
        return np.concatenate([self.supervised, rest])


@dataclass(frozen=True)
class SplitCode:
    """Percentages of the data set or, in a code without T, of its training rows."""

    supervised: Decimal
    unsupervised: Decimal
    test: Decimal  # 0 stands for the separate test set, or a fold
    first_layer_only: bool = False  # L instead of U
    is_count: bool = False  # N instead of S: `supervised` is a number of rows

    @classmethod
    def parse(
        cls, text: str, separate_test: bool = False, n_labels: int | None = None,
        has_folds: bool = False,
    ) -> "SplitCode":  # fmt: skip
        """Read a code. `n_labels` takes the place of its S."""
        in_place_of_t = "--folds" if has_folds else "--test" if separate_test else None

        def refuse(cause: str) -> NoReturn:
            example = "S25-U100" if in_place_of_t else "S25-U75-T25"
            raise InputError(f"Split code {text!r} {cause}. A valid one is {example}.")

        parts: dict[str, Decimal] = {}
        # Codes copied from a typeset table have en dashes or minus signs.
        for part in map(str.strip, re.split("[-–−]", text.upper())):
            if not _PART.fullmatch(part):
                refuse(f"has the part {part!r}, which is not S, U, L or T and a percentage")
            if part[0] in parts:
                refuse(f"has {part[0]} twice")
            parts[part[0]] = Decimal(part[1:])
        if n_labels is not None:
            parts.pop("S", None)
            parts["N"] = Decimal(n_labels)

        labelled, unlabelled = "N" if "N" in parts else "S", "L" if "L" in parts else "U"
        test = parts.get("T", Decimal(0))
        if "U" in parts and "L" in parts:
            refuse("has both U (pretrain every layer) and L (pretrain the first)")
        if "S" in parts and "N" in parts:
            refuse("has both S (labels as a percentage) and N (as a count)")
        if not parts.get(labelled):
            refuse(f"has no labelled rows: {labelled} must be above 0")
        if in_place_of_t and "T" in parts:
            refuse(f"has a T, but {in_place_of_t} gives the test rows")
        if not in_place_of_t and not test:
            refuse("has no test rows: T must be above 0")
        if parts.get(unlabelled) == 0:
            refuse(f"has {unlabelled}0; leave that part out for no pretraining")
        for letter in ("S", unlabelled):
            if (total := parts.get(letter, 0) + test) > 100:
                refuse(f"needs {total}% of the rows: {letter} and T may add up to 100 at most")
        unsupervised = parts.get(unlabelled, Decimal(0))
        return cls(parts[labelled], unsupervised, test, "L" in parts, "N" in parts)

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        parts = {
            "N" if self.is_count else "S": self.supervised,
            "L" if self.first_layer_only else "U": self.unsupervised,
            "T": self.test,
        }
        return "-".join(f"{key}{value.normalize():02f}" for key, value in parts.items() if value)

    def pretrained_layers(self, depth: int, override: int | None = None) -> int:
        if not self.unsupervised:
            return 0
        if override is not None:
            return min(override, depth)
        return 1 if self.first_layer_only else depth

    def sizes(self, dataset: Dataset, n_in_fold: int = 0) -> Sizes:
        """Among the labelled rows, and before whole groups move the boundary."""
        n_apart = n_in_fold or dataset.n_separate_test
        if not self.test and not n_apart:
            raise InputError(
                f"{dataset.name} has no official test set. Leave out --test and give the code a "
                "T, as in S25-U75-T25."
            )
        n_rows = len(dataset.y) - (0 if self.test else n_apart)
        shares = (self.supervised, self.unsupervised, self.test)
        s, u, t = (int((share * n_rows / 100).to_integral(ROUND_HALF_UP)) for share in shares)
        pool = n_rows - t  # one row short when two halves round up
        if self.is_count and (s := int(self.supervised)) > pool:
            raise InputError(
                f"{self} asks for more labels than the {pool:,} training rows have. "
                "Ask for fewer with --labels."
            )
        sizes = Sizes(min(s, pool), min(u, pool), t if self.test else n_apart)
        for name, share, size in zip(Sizes._fields, shares, sizes, strict=True):
            if share and not size:
                raise InputError(
                    f"{self} leaves no {name} rows of the {n_rows:,}. "
                    "Use a larger percentage, as in S25-U75-T25."
                )
        return sizes

    def rows(
        self, dataset: Dataset, seed: int, stratify: bool = False, fold: Fold | None = None
    ) -> Split:
        """S and U are both the start of the pool, so one seed gives nested, paired splits."""
        if stratify and dataset.is_regression:
            raise InputError("--stratify keeps the shares of classes, and a regression has none.")
        rng, n_rows = np.random.default_rng([seed, fold.number] if fold else seed), len(dataset.y)
        is_test = fold.members(dataset, seed) if fold else None
        n_apart = 0 if is_test is None else int(is_test[:n_rows].sum())
        if is_test is not None and dataset.times is not None:
            n_apart = n_rows - int(
                _before(dataset, np.flatnonzero(is_test[:n_rows]))[:n_rows].sum()
            )
        sizes = self.sizes(dataset, n_apart)
        if self.test and dataset.times is not None:
            is_test = latest(dataset, sizes.test / n_rows)
        elif self.test and dataset.groups is not None:
            is_test = _test_groups(dataset.groups, n_rows, sizes.test, rng)
        elif self.test and dataset.originals is not None:
            is_test = _test_originals(dataset, sizes.test, stratify, rng)
        unlabelled = np.arange(n_rows, dataset.X.shape[0])
        if is_test is not None:
            test = np.flatnonzero(is_test[:n_rows])
            may_train = ~is_test if dataset.times is None else _before(dataset, test)
            pool = rng.permutation(np.flatnonzero(may_train[:n_rows]))
            unlabelled = unlabelled[may_train[n_rows:]]
        elif self.test:
            order = rng.permutation(n_rows)
            order = _interleave_classes(order, dataset.y) if stratify else order
            test, pool = order[: sizes.test], order[sizes.test :]
        else:
            test = np.arange(n_rows - sizes.test, n_rows)
            pool = rng.permutation(n_rows - sizes.test)
        pool = _interleave_classes(pool, dataset.y) if stratify else pool
        unsupervised = np.concatenate([pool[: sizes.unsupervised], unlabelled])
        return Split(
            pool[: sizes.supervised], unsupervised if self.unsupervised else pool[:0], test
        )


def _before(dataset: Dataset, test: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Mark the rows whose targets are known when the first test row is predicted."""
    assert dataset.times is not None
    is_known = dataset.times <= first_times(dataset, test) - dataset.horizon
    if not len(test) or is_known[: len(dataset.y)].sum() < 2:
        raise InputError(
            "Too few rows lie before and among the latest ones, which test. Use another T, fewer "
            "--folds or a shorter --horizon, or for a random split --shuffle."
        )
    return is_known


def _test_originals(
    dataset: Dataset, n_wanted: int, stratify: bool, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Mark random rows with their copies, as many as come closest to the wanted test rows."""
    assert dataset.originals is not None
    counts = np.bincount(dataset.originals[: len(dataset.y)])
    order = rng.permutation(np.flatnonzero(counts))
    order = _interleave_classes(order, dataset.y) if stratify else order
    return np.isin(dataset.originals, _closest_start(order, counts[order], n_wanted))


def _closest_start(order: NDArray[np.intp], counts: NDArray[np.intp], n: int) -> NDArray[np.intp]:
    return order[: 1 + np.argmin(np.abs(np.cumsum(counts)[:-1] - n))]


def _test_groups(
    groups: NDArray[np.intp], n_labelled: int, n_wanted: int, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Mark the rows of as many random groups as come closest to the wanted test rows."""
    names, counts = np.unique(groups[:n_labelled], return_counts=True)
    if len(names) < 2:
        raise InputError("All labelled rows are in one group. Name another column with --group.")
    order = rng.permutation(len(names))
    return np.isin(groups, _closest_start(names[order], counts[order], n_wanted))


def _interleave_classes(rows: NDArray[np.intp], y: NDArray[np.integer]) -> NDArray[np.intp]:
    """Space each class's rows evenly, so that every start of the order has the classes' shares."""
    labels, place = y[rows], np.empty(len(rows))
    for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
        place[labels == label] = (np.arange(count) + 0.5) / count
    return rows[np.argsort(place, kind="stable")]
