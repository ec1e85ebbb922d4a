"""`TableRBM` beside its peers, for docs/results/tables.md. None of these tables shaped its design.

    python -m benchmarks.quality.tables FOLDER [gaps samples outliers times]

The folder has tables/penguins.csv and mpg.csv from seaborn-data, and outliers/*.npz from ODDS, with
X and y. The other tables are KEEL's: see keel.py.
"""

import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from benchmarks.inputs import mixed_table
from benchmarks.keel import keel_table
from benchmarks.pages import fill
from benchmarks.peers.imputers import as_numbers, copula_samples, imputed_by, imputers
from dbn import TableRBM
from dbn.study.report.rendering import Table

KEEL = "contraceptive", "german", "heart", "magic", "marketing", "saheart", "vowel", "wdbc"
SEEDS, HIDDEN = (0, 1, 2), 0.2


def tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """Text, two-valued columns and KEEL's labels are categories, for every method."""
    frames = {name: pd.read_csv(folder / "tables" / f"{name}.csv") for name in ("penguins", "mpg")}
    del frames["mpg"]["name"]
    for name, frame in (frames | {name: keel_table(name) for name in KEEL}).items():
        kinds = {
            n: "category" if c.dtype.kind == "O" or c.nunique() == 2 else float
            for n, c in frame.items()
        }
        yield name, frame.astype(kinds | ({frame.columns[-1]: "category"} if name in KEEL else {}))


def with_gaps(frame: pd.DataFrame, seed: int) -> pd.DataFrame:
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < HIDDEN)


def error(filled: pd.DataFrame, truth: pd.DataFrame, is_hidden: pd.DataFrame) -> float:
    errors = []
    for name, column in truth.items():
        guess, real = filled[name][is_hidden[name]], column[is_hidden[name]]
        if column.dtype == "category":
            errors.append((guess != real).mean())
        else:
            errors.append(np.sqrt(np.mean((guess - real) ** 2)) / column.std())
    return float(np.mean(errors))


def of_gaps(truth: pd.DataFrame, seed: int) -> dict[str, float]:
    frame = with_gaps(truth, seed)
    is_hidden, model = frame.isna() & truth.notna(), TableRBM(random_state=seed).fit(frame)
    fills = {"dbn": model.impute(frame)}
    fills |= {name: imputed_by(imputer, frame) for name, imputer in imputers(seed).items()}
    whole = [n for n, c in truth.items() if c.dtype == float and not (c.dropna() % 1).any()]
    fills["iterative, rounded"] = fills["iterative"].round(dict.fromkeys(whole, 0))
    low, high = model.impute_interval(frame)
    is_covered = ((low <= truth[low.columns]) & (truth[low.columns] <= high)).to_numpy()
    errors = {name: error(filled, truth, is_hidden) for name, filled in fills.items()}
    return errors | {"coverage of 90%": is_covered[is_hidden[low.columns].to_numpy()].mean()}


def of_samples(frame: pd.DataFrame, seed: int) -> dict[str, float]:
    train, real = train_test_split(frame.dropna(), test_size=0.3, random_state=seed)
    ours = TableRBM(random_state=seed).fit(train).sample(len(real)).astype(train.dtypes)
    copula = copula_samples(train, len(real), np.random.default_rng(seed))

    def points(rows: pd.DataFrame) -> np.ndarray:
        return np.hstack(list(as_numbers(rows, train).values()))

    def told_apart(samples: pd.DataFrame) -> float:
        X, y = np.vstack([points(real), points(samples)]), np.repeat([0, 1], len(real))
        judge = HistGradientBoostingClassifier(random_state=seed)
        return cross_val_score(judge, X, y, scoring="roc_auc").mean()

    nearest = NearestNeighbors(n_neighbors=1).fit(points(train))
    of_ours, of_real = (nearest.kneighbors(points(rows))[0] for rows in (ours, real))
    return {
        "AUC: dbn": told_apart(ours),
        "copula": told_apart(copula),
        "relative distance": of_ours.mean() / of_real.mean(),
        "copies: samples": np.mean(of_ours < 1e-5),
        "held-out rows": np.mean(of_real < 1e-5),
    }


def of_outliers(data: dict, seed: int) -> dict[str, float]:
    X, y, found = data["X"], data["y"].ravel(), {}
    train, test = train_test_split(np.arange(len(y)), test_size=0.4, stratify=y, random_state=seed)
    for kind, rows in [("clean", train[y[train] == 0]), ("contaminated", train)]:
        ours, forest = (m(random_state=seed).fit(X[rows]) for m in (TableRBM, IsolationForest))
        for name, model in [(f"{kind}: dbn", ours), (f"{kind}: forest", forest)]:
            found[name] = roc_auc_score(y[test], -model.score_samples(X[test]))
        if kind == "clean":
            found["false alarms"] = np.mean(ours.predict(X[test[y[test] == 0]]) == -1)
    return found


def publish(marker: str, cases: Iterator[tuple], measure: Callable[..., dict[str, float]]) -> None:
    means = {}
    for name, case in cases:
        means[name] = pd.DataFrame([measure(case, seed) for seed in SEEDS]).mean()
        print(name, means[name].round(3).to_dict(), flush=True)
    frame = pd.DataFrame(means | {"**mean**": pd.DataFrame(means).mean(axis=1)}).T
    rows = [[name, *(f"{value:.3f}" for value in row)] for name, row in frame.iterrows()]
    fill("tables.md", marker, Table(["table", *frame], rows).render("markup"))


def timed(n_rows: int, method: str) -> list[str]:
    """In a process of its own, for its peak memory."""
    frame = with_gaps(mixed_table(n_rows), 0)
    TableRBM(n_updates=2).fit(frame[:50]).impute(frame[:5])  # compiles
    with threadpool_limits(1):
        start = time.perf_counter()
        if method == "dbn":
            TableRBM(random_state=0, n_threads=1).fit(frame).impute(frame)
        else:
            imputed_by(imputers(0)[method], frame)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return [f"{n_rows:,}", method, f"{time.perf_counter() - start:.1f}", f"{peak:.0f}"]


def times() -> None:
    cases = [(3000, "dbn"), (3000, "extra trees"), (300_000, "dbn")]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        print(rows := [pool.submit(timed, *case).result() for case in cases])
    fill(
        "tables.md", "times", Table(["rows", "method", "seconds", "peak MB"], rows).render("markup")
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    odds = ((path.stem, dict(np.load(path))) for path in sorted(folder.glob("outliers/*.npz")))
    parts = {
        "gaps": lambda: publish("gaps", tables(folder), of_gaps),
        "samples": lambda: publish("samples", tables(folder), of_samples),
        "outliers": lambda: publish("outliers", odds, of_outliers),
        "times": times,
    }
    for part in sys.argv[2:] or parts:
        parts[part]()
