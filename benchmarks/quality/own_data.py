"""The defaults on raw tables beside a standardised MLP, written to docs/results/accuracy.md.

python -m benchmarks.quality.own_data
"""

import warnings

import numpy as np
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.pages import fill
from dbn import DBNClassifier, DBNRegressor
from dbn.study.report.rendering import Table


def compare(tables: dict, ours: type, peer: type, folds: type) -> dict[str, list[float]]:
    models = [ours(random_state=0), make_pipeline(StandardScaler(), peer(random_state=0))]
    splitter = folds(5, shuffle=True, random_state=0)
    return {
        name: [cross_val_score(m, X, y, cv=splitter, error_score="raise").mean() for m in models]
        for name, (X, y) in tables.items()
    }


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    names = ("wine", "breast_cancer", "digits")
    classes = {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in names}
    accuracies = compare(classes, DBNClassifier, MLPClassifier, StratifiedKFold)
    accuracies["mean of the three"] = list(np.mean(list(accuracies.values()), axis=0))
    quantities = {
        "diabetes": datasets.load_diabetes(return_X_y=True, scaled=False),
        "make_friedman1()": datasets.make_friedman1(random_state=0),
        "make_friedman1(1000, noise=1)": datasets.make_friedman1(1000, noise=1, random_state=0),
    }
    r2 = compare(quantities, DBNRegressor, MLPRegressor, KFold)
    rows = [[k, "accuracy (%)", *(f"{100 * x:.2f}" for x in v)] for k, v in accuracies.items()]
    rows += [[k, "R²", *(f"{x:.3f}" for x in v)] for k, v in r2.items()]
    print(text := Table(["data", "score", "dbn", "MLP"], rows).render("markup"))
    fill("accuracy.md", "own_data", text)


if __name__ == "__main__":
    main()
