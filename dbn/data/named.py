"""Loading a named data set."""

import gzip
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from .catalogue import find
from .formats import READERS


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    X: NDArray[np.number]
    y: NDArray[np.integer]
    largest: float  # features run from 0 to this
    pixels: NDArray[np.bool_] | None = None  # for images: where in the picture the features lie


def load_dataset(name: str) -> Dataset:
    entry = find(name)
    bundle = files("dbn_datasets")
    X, y = READERS[entry.format](*(gzip.decompress((bundle / f).read_bytes()) for f in entry.files))
    kept = np.ptp(X, axis=0) > 0 if entry.drop_constant else np.ones(X.shape[1], bool)
    pixels = kept.reshape(entry.image) if entry.image else None
    return Dataset(entry.name, X.compress(kept, axis=1), y, entry.largest, pixels)
