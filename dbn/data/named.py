"""Loading a named data set."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .catalogue import Entry, catalogue, find
from .formats import READERS, Part, blaming
from .sources import candidates


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    X: NDArray[np.number]
    y: NDArray[np.integer]
    largest: float  # features run from 0 to this
    pixels: NDArray[np.bool_] | None = None  # for images: where in the picture the features lie
    n_official_test: int = 0  # the last rows are the data set's own test set
    is_imitation: bool = False

    def within_unit_range(self, rows: NDArray[np.intp]) -> NDArray[np.number]:
        return self.X[rows] / np.float32(self.largest)

    @cached_property
    def n_classes(self) -> int:
        return len(np.unique(self.y))

    @cached_property
    def digest(self) -> str:
        content = hashlib.sha256(repr((self.X.shape, self.largest, self.n_official_test)).encode())
        for array in (self.X, self.y):
            content.update(np.ascontiguousarray(array).data)
        return content.hexdigest()[:16]


def load_dataset(name: str, data_dir: Path | None = None, download: bool = True) -> Dataset:
    entry = find(name)
    for files in candidates(entry, data_dir, download):
        parts = READERS[entry.format](files)
        if not _is_another(entry, parts):
            with blaming(" or ".join(map(str, files))):
                return _assemble(entry, parts)
    raise InputError(f"{files[0]} and the files beside it are not {entry.name}. Remove them.")


def load_or_imitate(name: str, data_dir: Path | None = None) -> Dataset:
    """For planning without a download: a data set that is not here is noise of its shape."""
    try:
        return load_dataset(name, data_dir, download=False)
    except FileNotFoundError:
        entry, rng = find(name), np.random.default_rng(0)
        X = entry.largest * (rng.random((entry.rows, entry.features), np.float32) < 0.25)
        y = rng.integers(entry.classes, size=entry.rows)
        return Dataset(entry.name, X, y, entry.largest, is_imitation=True)


def _is_another(entry: Entry, parts: list[Part]) -> bool:
    """MNIST and Fashion-MNIST have the same file names and the same structure."""
    others = [other.first_labels for other in catalogue().values() if other is not entry]
    return any(first and parts[0][1][: len(first)].tolist() == first for first in others)


def _assemble(entry: Entry, parts: list[Part]) -> Dataset:
    X, y = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    kept = np.ptp(X, axis=0) > 0 if entry.drop_constant else np.ones(X.shape[1], bool)
    if kept.sum() != entry.features or X.max() > entry.largest or y.max() >= entry.classes:
        raise ValueError(
            f"{entry.name} has {entry.features} features from 0 to {entry.largest}, "
            f"and {entry.classes} classes"
        )
    pixels = kept.reshape(entry.image) if entry.image else None
    n_official_test = sum(len(labels) for _, labels in parts[1:])
    return Dataset(entry.name, X.compress(kept, axis=1), y, entry.largest, pixels, n_official_test)
