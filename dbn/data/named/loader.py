"""Loading a named data set."""

from pathlib import Path
from typing import Any

import numpy as np

from dbn.data.dataset import Dataset
from dbn.errors import InputError

from .catalogue import Entry, catalogue, find
from .originals import READERS, Part, blaming, read_cifar
from .sources import candidates


def load_named(name: str, data_dir: Path | None = None, download: bool = True) -> Dataset:
    entry = find(name)
    for files in candidates(entry, data_dir, download):
        parts = (
            read_cifar(files, entry) if entry.format == "cifar" else READERS[entry.format](files)
        )
        if not _is_another(entry, parts):
            with blaming(" or ".join(map(str, files))):
                return _assemble(entry, parts)
    raise InputError(f"{files[0]} and the files beside it are not {entry.name}. Remove them.")


def load_or_imitate(name: str, data_dir: Path | None = None) -> Dataset:
    """For planning without a download: a data set that is not here is noise of its shape."""
    try:
        return load_named(name, data_dir, download=False)
    except FileNotFoundError:
        entry, rng = find(name), np.random.default_rng(0)
        X = (rng.integers(4, size=(entry.rows, entry.features), dtype=np.uint8) == 0).view(np.uint8)
        y = rng.integers(entry.classes, size=entry.rows)
        pixels = np.ones(entry.image, bool) if entry.image else None
        sizes: dict[str, Any] = {"n_separate_test": entry.test_rows, "channels": entry.channels}
        sizes["is_convolved"] = entry.is_convolved
        return Dataset(
            entry.name,
            X * np.uint8(entry.largest),
            y,
            entry.largest,
            pixels,
            is_imitation=True,
            **sizes,
        )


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
    pixels = kept.reshape(-1, *entry.image)[0] if entry.image else None
    n_separate_test = sum(len(labels) for _, labels in parts[1:])
    X = X if kept.all() else X.compress(kept, axis=1)
    return Dataset(
        entry.name,
        X,
        y,
        entry.largest,
        pixels,
        n_separate_test,
        channels=entry.channels,
        is_convolved=entry.is_convolved,
    )
