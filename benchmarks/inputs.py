"""The benchmarks' data. Arrays are float32 within [0, 1]."""

from functools import cache

import numpy as np
import pandas as pd

from dbn import RBM
from dbn.data.named.loader import load_named

CD_1 = {"persistent": False, "momentum": 0.5, "weight_decay": 0.001}  # as in plain_torch.py


@cache
def named(name: str) -> tuple[np.ndarray, np.ndarray]:
    dataset = load_named(name)
    return dataset.X / np.float32(dataset.largest), dataset.y.astype(int)


def mnist_784(n_rows: int = 10_000) -> tuple[np.ndarray, np.ndarray]:
    """MNIST-10k with all its pixels, repeated as often as it takes."""
    (kept, y), pixels = named("mnist10k"), load_named("mnist10k").pixels
    X = np.zeros((len(y), 784), np.float32)
    X[:, pixels.ravel()] = kept
    rows = np.arange(n_rows) % len(y)
    return X[rows], y[rows]


def activations() -> np.ndarray:
    """What the second layer of a Penbased network trains on."""
    return RBM(100, batch_size=100, n_iter=30, random_state=0, **CD_1).fit_transform(
        named("penbased")[0]
    )


def uniform(n_rows: int, n_features: int) -> np.ndarray:
    return np.random.default_rng(0).random((n_rows, n_features), np.float32)


def mixed_table(n_rows: int) -> pd.DataFrame:
    """14 columns of numbers, some skewed or whole, and 6 of categories, from 5 common causes."""
    rng = np.random.default_rng(0)
    mixing = rng.standard_normal((5, 20)) / 2
    x = rng.standard_normal((n_rows, 5)) @ mixing + 0.4 * rng.standard_normal((n_rows, 20))
    x[:, :4], x[:, 4:8] = np.exp(x[:, :4]), (10 * x[:, 4:8]).round()
    frame = pd.DataFrame(x.round(3)).add_prefix("x")
    for n_categories, name in enumerate(frame.columns[14:], 2):
        frame[name] = pd.qcut(frame[name], n_categories, list("abcdefg")[:n_categories])
    return frame
