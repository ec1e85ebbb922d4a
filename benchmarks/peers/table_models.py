"""The published imputers, generators and outlier detectors, in an environment of their own.

    pip install missforest hyperimpute forestdiffusion arfpy pyod "numpy<2" "pandas<2.3" \
        "scikit-learn<1.6"
    OMP_NUM_THREADS=1 python -m benchmarks.peers.table_models FOLDER [PATTERN [PEER ...]]

The folder has a task in each TABLE.JOB.npz, from `benchmarks.quality.tables`. Each peer's
answer goes beside it, with its CPU seconds, and is never computed twice. Categories are codes.
"""

import os
import sys
import time
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

# Its defaults are 50 and 100, for seventeen times as many rows to learn.
FLOW_LEVELS, FLOW_COPIES = 15, 20
# Its default is up to 40 rounds, each with a new choice of models.
HYPERIMPUTE_ROUNDS = 4


def missforest(X: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    from missforest import MissForest

    frame = pd.DataFrame(X).add_prefix("x")
    model = MissForest(categorical=list(frame.columns[is_category]) or None, verbose=0)
    return model.fit_transform(frame).loc[frame.index, frame.columns].to_numpy(float)


def random_forests(X: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    """MissForest as published (Stekhoven & Bühlmann 2012). The package trains on its fills too."""
    is_missing, frame, changes = np.isnan(X), pd.DataFrame(X), np.full(2, np.inf)
    filled = np.where(is_missing, np.where(is_category, frame.mode().iloc[0], frame.mean()), X)
    for _ in range(10):
        before, last_changes = filled.copy(), changes
        for i in np.argsort(is_missing.sum(axis=0))[(~is_missing.any(axis=0)).sum() :]:
            kind = RandomForestClassifier if is_category[i] else RandomForestRegressor
            forest = kind(max_features="sqrt", min_samples_split=2 if is_category[i] else 6)
            others, rows = np.delete(filled, i, axis=1), is_missing[:, i]
            forest.set_params(random_state=0).fit(others[~rows], X[~rows, i])
            filled[rows, i] = forest.predict(others[rows])
        steps = filled - before
        changes = np.array(
            [np.sum(steps[:, ~is_category] ** 2), np.sum(steps[:, is_category] != 0)]
        )
        if (changes >= last_changes).all():
            return before
    return filled


def hyperimpute(X: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    """It has no list of categories, and takes columns with few values for them."""
    from hyperimpute.plugins.imputers import Imputers
    from xgboost.core import XGBoostError

    def filled(select_lazy: bool) -> np.ndarray:
        model = Imputers().get(
            "hyperimpute",
            class_threshold=max(5, int(np.nanmax(X[:, is_category], initial=0)) + 3),
            n_inner_iter=HYPERIMPUTE_ROUNDS,
            select_model_by_iteration=False,
            select_lazy=select_lazy,
        )
        with parallel_config("sequential"):
            return model.fit_transform(pd.DataFrame(X.copy()).add_prefix("x")).to_numpy(float)

    try:
        return filled(select_lazy=True)
    except XGBoostError:  # it took a model of many classes over for a column of two
        return filled(select_lazy=False)


def forest_flow(X: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    from ForestDiffusion import ForestDiffusionModel

    is_binary, is_whole = is_category & (X.max(axis=0) == 1), ~(X % 1).any(axis=0)
    model = ForestDiffusionModel(
        X,
        n_t=FLOW_LEVELS,
        duplicate_K=FLOW_COPIES,
        bin_indexes=np.flatnonzero(is_binary).tolist(),
        cat_indexes=np.flatnonzero(is_category & ~is_binary).tolist(),
        int_indexes=np.flatnonzero(is_whole & ~is_category).tolist(),
        n_jobs=1,
    )
    return model.generate(batch_size=3 * len(X))


def arf(X: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    from arfpy.arf import arf

    np.random.seed(0)  # it has no seed of its own
    frame = pd.DataFrame(X).add_prefix("x")
    model = arf(frame.astype(dict.fromkeys(frame.columns[is_category], "category")), verbose=False)
    model.forde()
    return model.forge(3 * len(X))[frame.columns].to_numpy(float)


def ecod(X: np.ndarray, new: np.ndarray) -> np.ndarray:
    from pyod.models.ecod import ECOD

    return ECOD().fit(X).decision_function(new)


IMPUTERS = {"MissForest": missforest, "forests": random_forests, "HyperImpute": hyperimpute}
GENERATORS = {"Forest-Flow": forest_flow, "ARF": arf}
PEERS = {"random": IMPUTERS, "dependent": IMPUTERS, "samples": GENERATORS}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, pattern, *chosen = *sys.argv[1:], *["*"] * (len(sys.argv) < 3)
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # which LightGBM takes for its threads
    for module in ("arfpy.arf", "ForestDiffusion", "hyperimpute.plugins.imputers", "missforest"):
        import_module(module)  # before any clock runs
    for task in sorted(Path(folder).glob(f"{pattern}.npz"), key=lambda path: path.stat().st_size):
        if len(task.suffixes) != 2:
            continue
        for name, peer in PEERS.get(task.suffixes[0][1:], {"ECOD": ecod}).items():
            if (out := task.with_suffix(f".{name}.npz")).exists() or name not in (chosen or [name]):
                continue
            start = time.process_time()
            answer = peer(**np.load(task))
            np.savez(out, answer=answer, seconds=(seconds := time.process_time() - start))
            print(out.stem, f"{seconds:.1f} s", flush=True)
