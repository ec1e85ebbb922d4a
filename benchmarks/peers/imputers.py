"""scikit-learn's imputers and a Gaussian copula, on tables of numbers and categories."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer


def imputers(seed: int) -> dict:
    trees = ExtraTreesRegressor(30, random_state=seed)
    return {
        "KNN": KNNImputer(),
        "iterative": IterativeImputer(random_state=seed),
        "extra trees": IterativeImputer(trees, max_iter=5, random_state=seed),
    }


def as_numbers(frame: pd.DataFrame, like: pd.DataFrame) -> dict[str, np.ndarray]:
    """Each column standardised or one-hot, with its gaps."""
    blocks = {}
    for name, column in frame.items():
        if column.dtype == "category":
            one_hot = np.eye(len(column.cat.categories))[column.cat.codes]
            blocks[name] = np.where(column.isna().to_numpy()[:, None], np.nan, one_hot)
        else:
            blocks[name] = ((column - like[name].mean()) / like[name].std()).to_numpy()[:, None]
    return blocks


def imputed_by(imputer: KNNImputer | IterativeImputer, frame: pd.DataFrame) -> pd.DataFrame:
    blocks, result = as_numbers(frame, frame), {}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        filled = imputer.fit_transform(np.hstack(list(blocks.values())))
    ends = np.cumsum([block.shape[1] for block in blocks.values()])
    for (name, column), block in zip(frame.items(), np.split(filled, ends[:-1], 1), strict=True):
        if column.dtype == "category":
            result[name] = pd.Categorical.from_codes(block.argmax(axis=1), dtype=column.dtype)
        else:
            result[name] = block[:, 0] * column.std() + column.mean()
    return pd.DataFrame(result, frame.index)


def copula_samples(frame: pd.DataFrame, n_samples: int, rng: np.random.Generator) -> pd.DataFrame:
    """The columns keep their own values, and their ranks' correlations. Ties fall at random."""
    codes = frame.apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy(float)
    orders = [np.lexsort((rng.random(len(frame)), column)) for column in codes.T]
    scores = ndtri((np.argsort(orders) + 0.5) / len(frame))
    drawn = rng.multivariate_normal(np.zeros(len(scores)), np.corrcoef(scores), n_samples)
    ranks = (ndtr(drawn.T) * len(frame)).astype(int)
    return pd.DataFrame(
        {
            name: frame[name].array[order[rank]]
            for name, order, rank in zip(frame, orders, ranks, strict=True)
        }
    )
