"""Show what Rprop's largest step does to Table 4's one-layer column, in docs/reproduction.md.

python benchmarks/rprop_steps.py
"""

import statistics
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from pages import fill

from dbn.data.dataset import Dataset
from dbn.data.named import load_dataset
from dbn.models.recipes import RECIPES
from dbn.study.dbn_runs import DBNRun
from dbn.study.rendering import Table
from dbn.study.splits import SplitCode
from dbn.study.summaries import summarise

SPLIT, LAYERS, SEEDS = SplitCode.parse("S25-U25-T25"), (1000,), range(3)


def measure(data: Dataset, max_step: float, seed: int) -> dict[str, float]:
    run = DBNRun(dataset="optdigits", seed=seed, split=SPLIT, layers=LAYERS, recipe="paper")
    with patch.dict(RECIPES, paper=replace(RECIPES["paper"], max_step=max_step)):
        scaled = run.pretrain(0, data, None, 1)
        model = run.fine_tune(data, run.pretrain(1, data, scaled, 1), 1).model
    test = run.rows(data).test
    return {
        "accuracy": model.score(run.features(data, test), data.y[test]),
        "weights": float(np.sqrt(np.mean(model.coefs_[-1] ** 2))),
    }


if __name__ == "__main__":
    optdigits, rows = load_dataset("optdigits"), []
    for recipe in ("paper", "standard"):
        max_step = RECIPES[recipe].max_step
        runs = [measure(optdigits, max_step, seed) for seed in SEEDS]
        weights = statistics.mean(run["weights"] for run in runs)
        rows.append([f"{max_step:g}", summarise(runs, "accuracy"), f"{weights:.1f}"])
    header = ["largest step", "accuracy (%)", "output weights (root mean square)"]
    fill("reproduction.md", "steps", Table(header, rows).render("markdown"))
